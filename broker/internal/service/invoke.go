package service

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn/services"
)

// These are for workflows.

// Choose returns the instance that a call from this home would go to, and its home, or else "".
func (s *Services) Choose(service string, choice Choice) (home, instance string) {
	choice.hearsay = true
	if c := s.directory.contract(service); c != nil {
		if e, _ := s.choose(c, choice, nil); e != nil {
			return e.home, e.Id
		}
	}
	return "", ""
}

// Offers reports whether a service has an instance at a home.
func (s *Services) Offers(service, at string) bool {
	return slices.ContainsFunc(s.directory.instances(service), func(e *entry) bool { return e.home == at })
}

// Price returns that of an instance, or 0 if it has none.
func (s *Services) Price(service, instance string) float64 {
	if e := s.directory.instance(service, instance); e != nil && !math.IsInf(e.price, 0) {
		return e.price
	}
	return 0
}

// ReadOnly returns the operations that a service's terms declare free of side effects.
func (s *Services) ReadOnly(service string) []string {
	c := s.directory.contract(service)
	if c == nil {
		return nil
	}
	return slices.AppendSeq(slices.Clone(c.terms.GetReadOnly()), maps.Keys(c.terms.GetCacheMs()))
}

// Invoke is Call, or else one try at an address that nobody has advertised. Its reply is owed, and finds its own memory.
func (s *Services) Invoke(ctx context.Context, address string, c Call, timeout time.Duration) (*Reply, error) {
	charge, release := s.config.Tab()
	defer release()
	if c.Charge = (&Request{Acknowledged: true}).charging(ctx, charge); address == "" {
		return s.Call(ctx, c)
	}
	c.Header.Set(services.CallerHeader, string(access.System.Name))
	r := s.post(ctx, address, packetOf(0, c.Header, c.Message.Doc), timeout, c.Charge)
	if r.Outcome == Outcome_OUTCOME_TOO_LARGE {
		return nil, r.fault(access.WithoutSecrets(address))
	} else if r.Outcome != Outcome_OUTCOME_ANSWERED {
		return nil, fmt.Errorf("%s: %s", access.WithoutSecrets(address), r.Cause)
	}
	return replyOf(r), nil
}
