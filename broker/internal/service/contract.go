package service

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/routing/balance"
)

// The defaults of the terms.
const (
	usualTimeout  = 30 * time.Second
	usualParallel = 1
)

// anyOperation stands for all in the terms.
const anyOperation = "*"

// contract is what holds for a service, by the records of all homes. It never changes.
type contract struct {
	name    string
	terms   *Terms
	termsAt int64
	// holders are the records that have a WSDL, the latest first.
	holders   []*Service
	byElement map[string][]*Operation
}

func contractOf(byHome map[string]*Service) *contract {
	if len(byHome) == 0 {
		return nil
	}
	records := slices.Collect(maps.Values(byHome))
	latest := slices.MaxFunc(records, func(a, b *Service) int { return cmp.Or(cmp.Compare(a.TermsAt, b.TermsAt), cmp.Compare(a.Home, b.Home)) })
	holders := slices.DeleteFunc(records, func(r *Service) bool { return r.Wsdl == nil })
	slices.SortFunc(holders, func(a, b *Service) int {
		return cmp.Or(cmp.Compare(b.Wsdl.StoredAt, a.Wsdl.StoredAt), cmp.Compare(a.Home, b.Home))
	})
	c := &contract{name: latest.Name, terms: latest.Terms, termsAt: latest.TermsAt, holders: holders, byElement: map[string][]*Operation{}}
	for _, o := range c.wsdl().GetOperations() {
		for _, element := range o.Elements {
			c.byElement[element] = append(c.byElement[element], o)
		}
	}
	return c
}

// wsdl returns nil if there is none, or no contract.
func (c *contract) wsdl() *Summary {
	if c == nil || len(c.holders) == 0 {
		return nil
	}
	return c.holders[0].Wsdl
}

func (c *contract) policy() balance.Policy {
	return cmp.Or(balance.Policy(c.terms.GetPolicy()), balance.Balanced)
}

func (c *contract) timeout() time.Duration {
	return cmp.Or(millis(c.terms.GetTimeoutMs()), usualTimeout)
}

func (c *contract) parallel() int { return cmp.Or(int(c.terms.GetParallel()), usualParallel) }

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// manner is how one operation is called.
type manner struct {
	idempotent, oneWay bool
	cacheFor           time.Duration
}

// mannerOf goes by the first element of a request's Body, and by its action only where that does not decide.
func (c *contract) mannerOf(element, action string) manner {
	operations := c.byElement[element]
	if element == "" {
		operations = c.wsdl().GetOperations()
	}
	operation, shared := (*Operation)(nil), len(operations) > 1 || element == ""
	if i := slices.IndexFunc(operations, func(o *Operation) bool { return !shared || action != "" && o.Action == action }); i >= 0 {
		operation = operations[i]
	}
	names := []string{operation.GetName(), element, anyOperation}
	if shared { // so the element's name must not pass for that of an operation
		names[1] = ""
	}
	among := func(list []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, name) })
	}
	m := manner{oneWay: operation.GetOneWay() || among(c.terms.GetOneWay())}
	for _, name := range names {
		m.cacheFor = cmp.Or(m.cacheFor, millis(c.terms.GetCacheMs()[name]))
	}
	if m.oneWay {
		m.cacheFor = 0
	}
	m.idempotent = m.cacheFor > 0 || among(c.terms.GetIdempotent()) || among(c.terms.GetReadOnly())
	return m
}
