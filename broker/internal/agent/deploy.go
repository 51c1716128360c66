package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/units"
)

// maxDeploymentBytes bounds a log entry, and a notice.
const maxDeploymentBytes = 1 << 20

// ErrRunning is that of deleting a process that has instances.
var ErrRunning = errors.New("the process has instances, waiting requests or dead letters")

// Deploy makes a new version of a process at this home, unless the latest is the same. By then all homes that are up know of it.
func (a *Agents) Deploy(ctx context.Context, u *workflow.Upload, source *workflow.Source, base string) error {
	if err := a.check(ctx, source); err != nil {
		return wsn.Faultf("%v", err)
	}
	compiled, explanation := source.Compile(a.config.Services.ReadOnly)
	files := *u
	files.SLA = "" // which makes no version
	d := &Deployment{
		Name: source.Name, Home: a.config.Name, Version: 1, DeployedAt: a.home.Now().UnixMilli(), Upload: pack(files), Explanation: pack(explanation), Plan: compiled, Base: base,
		Origins: map[string]string{}, Services: map[string]string{},
	}
	for _, agent := range compiled.Agents {
		if p := cmp.Or(source.Partners[agent], new(workflow.Partner)); p.Service == "" {
			d.Origins[agent] = cmp.Or(a.config.Node.Roster().HomeAt(p.Node), d.Home)
		} else {
			d.Services[agent] = p.Service
		}
	}
	if proto.Size(d) > maxDeploymentBytes {
		return wsn.Faultf("the process, its imports and its plan are larger than the limit of %s in gzip", units.Bytes(maxDeploymentBytes))
	} else if err := a.door(d.Name).deploy(d, source, u.SLA); err != nil {
		return err
	}
	a.door(d.Name).spread(ctx)
	return nil
}

func (a *Agents) check(ctx context.Context, source *workflow.Source) error {
	if _, err := source.WSDL(); err != nil {
		return fmt.Errorf("the WSDL for its callers: %w", err)
	} else if err := source.CheckPartners(); err != nil {
		return err
	}
	for _, link := range source.Process.Partners {
		if p := source.Partners[link.Name]; p.Node != "" && a.config.Node.Roster().HomeAt(p.Node) == "" {
			return fmt.Errorf("the partner %s: there is no node %.80q with the role access", link.Name, p.Node)
		} else if err := a.config.Client.Allows(ctx, p.Address); err != nil && p.Address != "" && link.Invoked && !link.Assigned {
			return fmt.Errorf("the address of the partner %s cannot be used: %w", link.Name, err)
		}
	}
	return nil
}

func (w *worker) deploy(d *Deployment, source *workflow.Source, slaText string) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	terms, err := w.termsWith(d, slaText)
	if err != nil {
		return err
	}
	var before []topics.Expression
	old, _ := w.latest(d.Name) // or there is none that can run
	if old != nil {
		before = old.source.Topics
	}
	for _, other := range w.directory.versions(d.Name, "") {
		d.Version = max(d.Version, other.Version+1)
	}
	// What comes by a topic waits for the turn, and so for the version that takes it.
	if err := w.subscribe(source.Topics, d.Base); err != nil {
		return err
	}
	c, isNew := new(shard.Command), old == nil || !bytes.Equal(old.deployment.Upload, d.Upload) || !proto.Equal(old.Plan, d.Plan)
	if isNew {
		c.Put(d.key(), d)
	}
	if terms != nil {
		c.Put(termsPrefix+d.Name, terms)
	}
	if err := w.shard.Do(c); err != nil {
		return err
	}
	if terms != nil {
		w.postTerms(terms)
	}
	if isNew {
		w.post(d)
		w.retire()
	}
	return w.unsubscribe(slices.DeleteFunc(slices.Clone(before), func(e topics.Expression) bool {
		return slices.ContainsFunc(source.Topics, func(kept topics.Expression) bool { return kept.String() == e.String() })
	}))
}

func (w *worker) subscription(e topics.Expression) string {
	return fmt.Sprintf("process:%s:%.8x", w.Process, sha256.Sum256([]byte(e.String())))
}

func (w *worker) subscribe(expressions []topics.Expression, base string) error {
	id, err := w.home.OwnPullPoint(w.pullPoint(w.Origin), false)
	for i := 0; err == nil && i < len(expressions); i++ {
		_, err = w.home.Subscribe(home.AsBroker, home.Caller{Base: base, Version: soap.V11}, &soap.Subscribe{
			Consumer: wsn.Endpoint{Address: base + home.PullPointPath + id}, Topics: expressions[i : i+1], Name: w.subscription(expressions[i]),
		}, w.home.Now())
	}
	return err
}

func (w *worker) unsubscribe(expressions []topics.Expression) error {
	for _, e := range expressions {
		if err := w.home.Unsubscribe(home.AsBroker, w.home.NewID(home.AsBroker, "subscription", w.subscription(e))); err != nil && !errors.Is(err, wsn.ResourceUnknown) {
			return err
		}
	}
	return nil
}

func (a *Agents) remove(d *Deployment) error {
	c := new(shard.Command)
	c.Delete(d.key())
	err := a.shard.Do(c)
	if err == nil {
		a.takeDown(d)
	}
	return err
}
