package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/wsdl"
)

// deployed is one version of a process. Its files are read when they are first needed.
type deployed struct {
	*Deployment
	program func() (*program, error)

	mu sync.Mutex
	// branches counts those that this home's agents have taken.
	branches map[engine.Branch]int64
}

type program struct {
	*engine.Program
	source     *workflow.Source
	deployment *deployed
	wsdl       func() (wsdl.Bundle, error)
}

func newDeployed(d *Deployment) *deployed {
	v := &deployed{Deployment: d, branches: map[engine.Branch]int64{}}
	v.program = sync.OnceValues(func() (*program, error) {
		source, err := workflow.Read(d.uploaded())
		if err != nil {
			return nil, fmt.Errorf("this node cannot run version %d of the process %s: %w", d.Version, d.Name, err)
		}
		return &program{source.Program(d.Plan, d.Version), source, v, sync.OnceValues(source.WSDL)}, nil
	})
	return v
}

func (x *Deployment) coordinator() Name { return Name{x.Name, "", x.Home} }

func (x *Deployment) uploaded() *workflow.Upload { return unpack[workflow.Upload](x.Upload) }

func (x *Deployment) graph() *plan.Outline { return unpack[plan.Outline](x.Explanation) }

func pack(document any) []byte {
	text, err := json.Marshal(document)
	store.Must(err)
	return buffers.Gzip(text)
}

func unpack[T any](packed []byte) *T {
	text, err := buffers.Gunzip(packed)
	document := new(T)
	store.Must(cmp.Or(err, json.Unmarshal(text, document)))
	return document
}

// directory has what all homes have deployed. Its zero value is ready.
type directory struct {
	mu sync.RWMutex
	// byName has the latest version first. No slice is ever changed.
	byName map[string][]*deployed
	terms  map[string]*SLA
	// residences has the latest that this home has heard of, for each agent that has moved.
	residences map[Name]*Residence
}

func (d *directory) put(record *Deployment) (undo func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byName == nil {
		d.byName = map[string][]*deployed{}
	}
	all := append(slices.Clone(d.byName[record.Name]), newDeployed(record))
	slices.SortFunc(all, func(a, b *deployed) int {
		return cmp.Or(cmp.Compare(b.Version, a.Version), cmp.Compare(a.Home, b.Home))
	})
	d.byName[record.Name] = all
	return func() { d.remove(record) }
}

func (d *directory) remove(record *Deployment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(d.byName[record.Name]), func(other *deployed) bool { return other.Deployment == record })
	if d.byName[record.Name] = rest; len(rest) == 0 {
		delete(d.byName, record.Name)
	}
}

// versions returns those of a process at one home, or with "" at any.
func (d *directory) versions(process, at string) []*deployed {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(d.byName[process]), func(v *deployed) bool { return at != "" && v.Home != at })
}

// latest returns the latest version of each process, in the order of their names.
func (d *directory) latest() (all []*deployed) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	for _, versions := range d.byName {
		all = append(all, versions[0])
	}
	slices.SortFunc(all, func(a, b *deployed) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// The kinds of notice.
const deploymentKind, termsKind, residenceKind = "process", "sla", "agent"

func (x *Deployment) noticeKey() string {
	return fmt.Sprint(deploymentKind, " ", x.Home, " ", x.Name, " ", x.Version)
}

func (x *Deployment) key() string { return fmt.Sprint(processPrefix, x.Name, "/", x.Version) }

func (a *Agents) post(d *Deployment) {
	a.directory.put(d)
	a.home.Exchange.Bulletin.Set(d.noticeKey(), store.Encode(d), true)
	a.changed.Raise()
}

func (a *Agents) takeDown(d *Deployment) {
	a.directory.remove(d)
	a.home.Exchange.Bulletin.Set(d.noticeKey(), nil, false)
}

// HomesOf returns those of a process.
func (a *Agents) HomesOf(process string) home.OfProcess {
	for _, d := range a.directory.versions(process, "") {
		return home.OfProcess{Door: d.Home, Coordinator: a.Where(d.coordinator()).Home}
	}
	return home.OfProcess{}
}

// programOf returns the one that an instance runs on, or says why this home does not have it.
func (a *Agents) programOf(process, instance string) (*program, error) {
	for _, d := range a.directory.versions(process, home.Of(instance)) {
		if d.Version == versionOf(instance) {
			return d.program()
		}
	}
	return nil, fmt.Errorf("this home does not know version %d of the process %s", versionOf(instance), process)
}
