package service

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/signal"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// directory has what all homes have posted. Its zero value is ready.
type directory struct {
	changed signal.Signal

	mu       sync.RWMutex
	listings map[string]*listing
}

// listing is all about one service.
type listing struct {
	records   map[string]*Service // by home
	instances map[string]*entry
	// contract is nil while there is no record.
	contract *contract
}

// entry is an instance. It never changes, but for its standing.
type entry struct {
	*Instance
	home     string
	tree     *xpath.Document
	price    float64
	standing *standing
}

var noDescription, _ = xpath.Parse([]byte("<description/>"))

// change has f change a listing, which is made and dropped as need be.
func (d *directory) change(name string, f func(*listing)) {
	defer d.changed.Raise()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listings == nil {
		d.listings = map[string]*listing{}
	}
	l := cmp.Or(d.listings[name], &listing{records: map[string]*Service{}, instances: map[string]*entry{}})
	d.listings[name] = l
	if f(l); len(l.records)+len(l.instances) == 0 {
		delete(d.listings, name)
	}
}

func (d *directory) putService(record *Service) {
	d.change(record.Name, func(l *listing) {
		l.records[record.Home] = record
		l.contract = contractOf(l.records)
	})
}

// removeService does nothing if a later record has taken the place of this one.
func (d *directory) removeService(record *Service) {
	d.change(record.Name, func(l *listing) {
		if l.records[record.Home] == record {
			delete(l.records, record.Home)
			l.contract = contractOf(l.records)
		}
	})
}

func (d *directory) putInstance(record *Instance) {
	e := &entry{Instance: record, home: home.Of(record.Id), price: xpath.Number(record.Attributes["price"]), standing: new(standing)}
	if math.IsNaN(e.price) {
		e.price = math.Inf(1)
	}
	if e.tree, _ = xpath.Parse(record.Description); e.tree == nil { // it has none
		e.tree = noDescription
	}
	d.change(record.Service, func(l *listing) {
		// One that has been down, or is advertised anew, starts afresh.
		if old := l.instances[record.Id]; old != nil && old.Health.GetFailure() == "" && old.AdvertisedAt == record.AdvertisedAt {
			e.standing = old.standing
		}
		l.instances[record.Id] = e
	})
}

// removeInstance is removeService for an instance.
func (d *directory) removeInstance(record *Instance) {
	d.change(record.Service, func(l *listing) {
		if e := l.instances[record.Id]; e != nil && e.Instance == record {
			delete(l.instances, record.Id)
		}
	})
}

// contract returns nil if the service is unknown.
func (d *directory) contract(service string) *contract {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if l := d.listings[service]; l != nil {
		return l.contract
	}
	return nil
}

func (d *directory) names() []string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Collect(maps.Keys(d.listings))
}

// instances returns those of a service, in no order.
func (d *directory) instances(service string) []*entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if l := d.listings[service]; l != nil {
		return slices.AppendSeq(make([]*entry, 0, len(l.instances)), maps.Values(l.instances))
	}
	return nil
}

func (d *directory) instance(service, id string) *entry {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if l := d.listings[service]; l != nil {
		return l.instances[id]
	}
	return nil
}

func (d *directory) record(service, home string) *Service {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if l := d.listings[service]; l != nil {
		return l.records[home]
	}
	return nil
}
