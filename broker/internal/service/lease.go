package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/http1"
	"github.com/belfry-mq/belfry/wsn/services"
)

const (
	maxProbes    = 256
	probeTimeout = 3 * time.Second
	// An instance that is down is probed again after a quarter of the time that it has been, within these bounds.
	probeSoonest, probeLatest = 100 * time.Millisecond, 10 * time.Second
)

// Heartbeat renews the lease of an instance.
func (s *Services) Heartbeat(ctx context.Context, id string, usage services.Usage) error {
	i, err := s.own(ctx, id)
	if err != nil {
		return err
	} else if err := mayServe(ctx, i.service); err != nil {
		return err
	} else if usage.Load < 0 || usage.Load > 1 || usage.InFlight < 0 || usage.Cores < 0 {
		return wsn.Faultf("the load is a share from 0 to 1, and in_flight and cores cannot be negative")
	}
	if p := i.record().PullPoint; p != "" {
		if state, _ := s.home.Inbox(p); state == nil { // so it is to advertise again
			return unknown("PullPoint", p)
		}
	}
	now := time.Now()
	i.mu.Lock()
	i.renewedAt, i.usage, i.outside = now, usage, max(0, usage.InFlight-i.inFlight)
	report := i.report(now)
	i.mu.Unlock()
	if e := s.directory.instance(i.service, id); e != nil {
		e.standing.hear(report)
	}
	return nil
}

func (i *hosted) tendIn(d time.Duration) { i.timer.Reset(d) }

// doubt has an instance probed at once, unless it is known to be down. The caller holds i.mu.
func (i *hosted) doubt() {
	if i.downAt.IsZero() && i.posted.Address != "" && !i.gone {
		i.probeAt = time.Time{}
		i.tendIn(0)
	}
}

// tend ends the lease, or probes, if that is due.
func (i *hosted) tend() {
	i.tending.Lock()
	defer i.tending.Unlock()
	i.mu.Lock()
	record, gone, lapsed, probeDue := i.posted, i.gone, i.lapsed(), !time.Now().Before(i.probeAt)
	i.mu.Unlock()
	if gone || record.Heartbeats && lapsed && i.expire() {
		return
	}
	if record.Address != "" && probeDue {
		i.probe(record)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	next := i.probeAt
	if ends := i.renewedAt.Add(millis(record.LeaseMs)); record.Address == "" || record.Heartbeats && ends.Before(next) {
		next = ends
	}
	if !i.gone && i.term.Err() == nil {
		i.tendIn(time.Until(next))
	}
}

// lapsed is called with i.mu held.
func (i *hosted) lapsed() bool { return time.Since(i.renewedAt) >= millis(i.posted.LeaseMs) }

// expire removes an instance whose heartbeats have ceased, unless one has just come.
func (i *hosted) expire() bool {
	defer i.turns.Take(i.service)()
	i.mu.Lock()
	lapsed := i.lapsed()
	i.mu.Unlock()
	if lapsed && i.remove() == nil { // or the term is over
		i.config.Log.Warn("an instance's lease has run out", "service", i.service, "instance", i.id)
		i.abandonCalls()
	}
	return lapsed
}

func (i *hosted) probe(record *Instance) {
	select {
	case i.probes <- struct{}{}:
		defer func() { <-i.probes }()
	case <-i.term.Done():
		return
	}
	began := time.Now()
	err := i.knock(record)
	if i.term.Err() != nil {
		return
	}
	first, back := i.probed(record, began, err)
	if back || first && err == nil && record.Heartbeats { // it may be another version
		if d := i.learn(i.term, i.service, record.Address); d != nil {
			_ = i.change(home.AsBroker, i.service, nil, d) // or the service is gone, or the term is over
		}
	}
}

// knock takes any answer at the service's own address for a sign of life, since servers refuse a GET in every way.
func (i *hosted) knock(record *Instance) error {
	status, err := i.visit(cmp.Or(record.Probe, record.Address))
	if err == nil && record.Probe != "" && status/100 != 2 {
		return errors.New(statusText(status))
	}
	return err
}

// visit returns the status of a GET, unless that is a proxy's word that nothing answers.
func (i *hosted) visit(address string) (status int, err error) {
	response, _, err := i.config.Client.Do(i.term, outbound.Request{
		Method: http.MethodGet, Address: address, Header: http.Header{services.ProbeHeader: {"1"}}, Timeout: probeTimeout, Read: http1.UpTo(64 << 10),
	})
	if response == nil {
		return 0, err
	} else if status = response.StatusCode; status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
		return 0, errors.New(statusText(status))
	}
	return status, nil
}

// probed takes the outcome of a probe. It reports whether that was the first to be answered, and whether the instance had been down.
func (i *hosted) probed(record *Instance, began time.Time, err error) (first, back bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now, every, wasUp := time.Now(), millis(record.LeaseMs)/3, i.downAt.IsZero()
	log := i.config.Log.With("service", i.service, "address", access.WithoutSecrets(record.Address))
	if err != nil {
		if i.lastError = causeOf(err); wasUp {
			i.downAt = now
			log.Warn("an instance is down", "cause", i.lastError)
		}
		i.probeAt = now.Add(min(probeSoonest+now.Sub(i.downAt)/4, probeLatest, every))
		i.postHealth(&Health{Failure: cmp.Or(i.posted.Health.GetFailure(), i.lastError), Lapsed: i.lapsed()})
		return false, false
	}
	if !wasUp {
		log.Info("an instance is back")
	}
	if record.Heartbeats { // so the probes only measure
		every = max(every, time.Minute)
	} else {
		i.renewedAt = now
	}
	first, i.trip = i.trip == 0, min(cmp.Or(i.trip, probeTimeout), max(now.Sub(began), 1))
	i.probeAt, i.downAt = now.Add(every), time.Time{}
	health := &Health{TripMs: i.trip.Truncate(balance.TripStep).Milliseconds()}
	if now.Sub(i.rate.at) < timingLasts { // or one slow spell would keep it out for ever
		health.TookMs = i.posted.Health.GetTookMs()
	}
	i.postHealth(health)
	return first, !wasUp
}

// causeOf makes an error fit for a notice.
func causeOf(err error) string { return strings.ToValidUTF8(fmt.Sprintf("%.400v", err), "?") }
