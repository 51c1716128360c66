package home

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/routing"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// cTable is a routing.Table of routes. Those whose filters need some values in a payload are
// filed in groups, so that a message need not meet the ones that need other values.
type cTable struct {
	single  routing.Table[*route]
	grouped routing.Table[*group]
	groups  map[string]*group // by groupKey
	// version rises after each change to it, or to the end of a route.
	version atomic.Uint64
}

// group has the routes with the same topic expressions whose filters look at the same fields.
type group struct {
	index  *filter.Index[*route]
	owners map[access.Owner]map[*route]struct{}
	// barred spares a message from asking about every owner. A new owner resets it.
	barred atomic.Pointer[barredOwners]
}

// barredOwners are those of a group who may not read a topic.
type barredOwners struct {
	accounts *access.Directory
	topic    []wsn.Name
	owners   map[access.Owner]bool
}

// groupKey is empty for a route that belongs in no group.
func groupKey(filed []topics.Expression, r *route) string {
	key := r.filter.Fields()
	for i := 0; key != "" && i < len(filed); i++ {
		key += " " + strconv.Quote(filed[i].String())
	}
	return key
}

// Add takes a route that is not in the table.
func (t *cTable) Add(filed []topics.Expression, r *route) {
	defer t.version.Add(1)
	key := groupKey(filed, r)
	if key == "" {
		t.single.Add(filed, r)
		return
	}
	g := t.groups[key]
	if g == nil {
		if t.groups == nil {
			t.groups = map[string]*group{}
		}
		g = &group{index: filter.NewIndex[*route](r.filter), owners: map[access.Owner]map[*route]struct{}{}}
		t.groups[key] = g
		t.grouped.Add(filed, g)
	}
	if g.index.Add(r.filter, r); g.owners[r.owner] == nil {
		g.owners[r.owner] = map[*route]struct{}{}
		g.barred.Store(nil)
	}
	g.owners[r.owner][r] = struct{}{}
}

// Remove undoes an Add with equal expressions.
func (t *cTable) Remove(filed []topics.Expression, r *route) {
	defer t.version.Add(1)
	key := groupKey(filed, r)
	if key == "" {
		t.single.Remove(filed, r)
		return
	}
	g := t.groups[key]
	if delete(g.owners[r.owner], r); len(g.owners[r.owner]) == 0 {
		delete(g.owners, r.owner)
	}
	if g.index.Remove(r.filter, r); g.index.Len() == 0 {
		t.grouped.Remove(filed, g)
		delete(t.groups, key)
	}
}

// Match appends every route whose expressions select a topic.
func (t *cTable) Match(routes []*route, topic []wsn.Name) []*route {
	for _, g := range t.groupsOf(topic) {
		routes = g.index.All(routes)
	}
	return t.single.Match(routes, topic)
}

// Near returns the routes whose expressions may overlap e.
func (t *cTable) Near(e topics.Expression) []*route {
	routes := slices.Collect(t.single.Near(e))
	for g := range t.grouped.Near(e) {
		routes = g.index.All(routes)
	}
	return routes
}

func (t *cTable) groupsOf(topic []wsn.Name) []*group {
	if len(t.groups) == 0 {
		return nil
	}
	return t.grouped.Match(nil, topic)
}

// worthReading returns the indexes on a topic that are large enough to save time.
func (t *cTable) worthReading(topic []wsn.Name) (indexes []*filter.Index[*route]) {
	const least = 3
	for _, g := range t.groupsOf(topic) {
		if g.index.Len() >= least {
			indexes = append(indexes, g.index)
		}
	}
	return indexes
}

// concerned is Match, without the routes to which the indexes that have read a message
// show that it is nothing. One whose owner may not read it stays, to count it as withheld.
func (t *cTable) concerned(routes []*route, m *filter.Message, accounts *access.Directory) []*route {
	for _, g := range t.groupsOf(m.Topic) {
		barred := g.barredFrom(m.Topic, accounts)
		for _, r := range g.index.Candidates(nil, m) {
			if !barred[r.owner] {
				routes = append(routes, r)
			}
		}
		for owner := range barred {
			for r := range g.owners[owner] {
				routes = append(routes, r)
			}
		}
	}
	return t.single.Match(routes, m.Topic)
}

func (g *group) barredFrom(topic []wsn.Name, accounts *access.Directory) map[access.Owner]bool {
	if accounts == nil {
		return nil
	}
	b := g.barred.Load()
	if b == nil || b.accounts != accounts || !slices.Equal(b.topic, topic) {
		b = &barredOwners{accounts, topic, map[access.Owner]bool{}}
		for owner := range g.owners {
			if !accounts.Account(owner).MayRead(topic) {
				b.owners[owner] = true
			}
		}
		g.barred.Store(b)
	}
	return b.owners
}
