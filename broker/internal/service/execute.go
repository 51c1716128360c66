package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// An instance that declines is left alone for as long as it asks, within these bounds.
const shortestRest, longestRest = 100 * time.Millisecond, time.Minute

// execute makes one try of a call, at the instance's own home.
func (s *Services) execute(ctx context.Context, request *Request, charge func(int64) error) *Result {
	i := s.find(request.Instance)
	if i == nil {
		return failure(Outcome_OUTCOME_UNSENT, errors.New("the instance has been withdrawn"))
	}
	i.mu.Lock()
	i.inFlight++
	record := i.posted
	i.mu.Unlock()

	began, packet := time.Now(), request.Packet.unpacked()
	var r *Result
	if record.Address != "" {
		r = s.post(ctx, record.Address, packet, millis(request.TimeoutMs), request.charging(ctx, charge))
		if r.Refused = r.Refused && request.Acknowledged; r.Refused { // unless a GET finds nothing either
			status, err := i.visit(record.Address)
			r.Refused = err == nil && !absent(status)
		}
	} else {
		r = i.viaMailbox(ctx, record, packet, request)
	}
	r.Report = i.count(r, began, len(packet.Body), ctx.Err() != nil)
	if request.Packet.Packed {
		r.Packet = r.Packet.packed()
	}
	return r
}

func failure(outcome Outcome, cause error) *Result {
	return &Result{Outcome: outcome, Cause: causeOf(cause)}
}

// failed reports whether the instance, or the way to it, is to blame for an outcome.
func (x Outcome) failed() bool {
	return x == Outcome_OUTCOME_BROKEN || x == Outcome_OUTCOME_TIMED_OUT || x == Outcome_OUTCOME_UNSENT
}

// unexecuted reports whether the call surely has had no effect.
func (x Outcome) unexecuted() bool {
	return x == Outcome_OUTCOME_UNSENT || x == Outcome_OUTCOME_DECLINED || x == Outcome_OUTCOME_NO_LEADER
}

// count ends a try that has begun at a time, and that the caller may have given up.
func (i *hosted) count(r *Result, began time.Time, bytes int, abandoned bool) *Report {
	now := time.Now()
	i.config.Work.tries.WithLabelValues(i.service, strings.ToLower(strings.TrimPrefix(r.Outcome.String(), "OUTCOME_"))).Inc()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.inFlight--
	i.calls++
	i.rate.add(now, 1)
	i.volume.add(now, float64(bytes+len(r.Packet.GetBody())))
	report := i.report(now)
	switch {
	case r.Outcome.failed() && !abandoned:
		i.failures, i.lastError = i.failures+1, r.Cause
		i.doubt()
	case r.Outcome == Outcome_OUTCOME_ANSWERED && r.Packet.Status/100 == 2: // an instance that is quick to fault must not draw the calls
		i.took, report.TookUs = blend(i.took, now.Sub(began)), max(1, now.Sub(began).Microseconds())
		i.postTiming()
	}
	return report
}

// post sends a packet to an address, once.
func (s *Services) post(ctx context.Context, address string, p *Packet, timeout time.Duration, charge func(int64) error) *Result {
	response, body, err := s.config.Client.Do(ctx, outbound.Request{
		Method: http.MethodPost, Address: address, Header: asSent(p.header()), Body: p.Body,
		Timeout: timeout, Once: true,
		Read: func(body io.Reader) ([]byte, error) { return s.readReply(body, charge) },
	})
	switch {
	case errors.Is(err, outbound.ErrUnsent):
		return failure(Outcome_OUTCOME_UNSENT, err)
	case errors.As(err, new(tooLarge)):
		return failure(Outcome_OUTCOME_TOO_LARGE, err)
	case errors.Is(err, outbound.ErrNoReply):
		return failure(Outcome_OUTCOME_TIMED_OUT, err)
	case errors.Is(err, io.EOF):
		return failure(Outcome_OUTCOME_BROKEN, errors.New("it has closed the connection without a reply"))
	case err != nil:
		return failure(Outcome_OUTCOME_BROKEN, err)
	}
	return judge(response.StatusCode, response.Header, body)
}

// tooLarge is the error of a reply that has passed a limit.
type tooLarge struct{ error }

var errNoRoom = tooLarge{errors.New("the reply does not fit within the broker's limit of bytes in flight")}

func overLimit(limit int64) error {
	return tooLarge{fmt.Errorf("the reply is larger than the limit of %s", units.Bytes(limit))}
}

// charging returns charge, or for a call that has been acknowledged one that waits a little for room, and then does without.
func (x *Request) charging(ctx context.Context, charge func(int64) error) func(int64) error {
	if !x.Acknowledged {
		return charge
	}
	waits := 50
	return func(bytes int64) error {
		for ; charge(bytes) != nil && waits > 0; waits-- {
			_ = retry.Wait(ctx, 20*time.Millisecond) // or the read fails too
		}
		return nil
	}
}

// readReply charges memory as the bytes arrive.
func (s *Services) readReply(from io.Reader, charge func(int64) error) (body []byte, err error) {
	for limit := s.config.MaxReplyBytes; int64(len(body)) <= limit; {
		if len(body) == cap(body) {
			more := min(max(2<<10, int64(len(body))), limit+1-int64(len(body)))
			if charge(more) != nil {
				return nil, errNoRoom
			}
			body = slices.Grow(body, int(more))
		}
		n, err := from.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; errors.Is(err, io.EOF) && int64(len(body)) <= limit {
			return body, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return nil, overLimit(s.config.MaxReplyBytes)
}

// judge tells what the service has said from what its server has.
func judge(status int, header http.Header, body []byte) *Result {
	r := &Result{Outcome: Outcome_OUTCOME_ANSWERED, Packet: packetOf(status, Passed(header), body)}
	if status/100 == 2 {
		return r
	}
	t, err := soap.ReadTransit(body, header.Get("Content-Type"), xml.NoLimits)
	// A fault comes from the service itself, which may have done something, unless it invites another try.
	isSOAP, invited := err == nil, t.Fault == nil || header.Get("Retry-After") != "" && !t.Fault.OutcomeUnknown
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable && invited:
		r.Outcome, r.RestMs = Outcome_OUTCOME_DECLINED, min(max(retry.After(header, time.Now()), shortestRest), longestRest).Milliseconds()
	case isSOAP:
		return r
	case absent(status), status == http.StatusMethodNotAllowed:
		r.Outcome, r.Refused = Outcome_OUTCOME_UNSENT, status == http.StatusNotFound || status == http.StatusGone
	case status/100 != 4:
		r.Outcome = Outcome_OUTCOME_BROKEN
	default:
		return r
	}
	if r.Cause = statusText(status); !isSOAP {
		r.Packet = nil
	}
	return r
}

// absent reports whether a status says that nothing is at the address. 302 and 303 may follow a call that has been executed.
func absent(status int) bool {
	return slices.Contains([]int{http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect, http.StatusNotFound, http.StatusGone}, status)
}
