package service

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A call is tried at up to maxTries instances, of which up to maxTimeouts may keep it waiting.
const maxTries, maxTimeouts = 8, 2

// journey is a call on its way through one home.
type journey struct {
	*Services
	contract *contract
	choice   Choice
	message  *soap.Transit
	// header is for the next node, and hops counts those that it has passed.
	header http.Header
	hops   int
	// id is set if it is archived.
	id         string
	compressed bool
	// acknowledged says that it comes from a queue.
	acknowledged bool
	// charge finds the memory for replies.
	charge func(int64) error
}

func (j *journey) manner() manner {
	return j.contract.mannerOf(j.message.Operation.Local, j.message.Action(j.header.Get("Soapaction")))
}

// send tries instances until one has answered, or none may be tried.
func (j *journey) send(ctx context.Context) *Result {
	t := trial{idempotent: j.manner().idempotent}
	for ctx.Err() == nil || t.result == nil {
		e, isLast := j.choose(j.contract, j.choice, slices.Concat(t.tried, t.leaderless))
		if e == nil && t.secondRound(ctx) {
			continue
		} else if e == nil {
			break
		}
		r := j.try(ctx, e, &Request{Instance: e.Id, TimeoutMs: j.contract.timeout().Milliseconds(), Last: isLast, Acknowledged: j.acknowledged})
		if !t.goesOn(r, j.config.Node.Patience()) {
			break
		}
	}
	if t.result == nil {
		return j.nobody()
	}
	return t.result
}

// trial is the tries of one call.
type trial struct {
	idempotent bool
	result     *Result
	// These have ids. The homes of the leaderless are waited for until giveUp.
	tried, leaderless []string
	giveUp            time.Time
	timeouts          int
	repeated          bool
}

// goesOn takes the result of a try, and reports whether another instance may have the call.
func (t *trial) goesOn(r *Result, patience time.Duration) bool {
	if t.result == nil || t.result.Outcome.unexecuted() || !r.Outcome.unexecuted() { // the caller must hear if it may have been executed
		t.result = r
	}
	switch r.Outcome {
	case Outcome_OUTCOME_ANSWERED, Outcome_OUTCOME_TOO_LARGE:
		return false
	case Outcome_OUTCOME_NO_LEADER:
		t.leaderless, t.giveUp = append(t.leaderless, r.Instance), cmp.Or(t.giveUp, time.Now().Add(patience))
		return true
	case Outcome_OUTCOME_TIMED_OUT:
		t.timeouts++
	}
	t.tried = append(t.tried, r.Instance)
	return (t.idempotent || r.Outcome.unexecuted()) && len(t.tried) < maxTries && t.timeouts < maxTimeouts
}

// secondRound is asked when all have been tried. It waits for a home's leader, or lets a call that has broken off be repeated, once.
func (t *trial) secondRound(ctx context.Context) bool {
	if len(t.leaderless) > 0 && time.Now().Before(t.giveUp) {
		t.leaderless = nil
		return retry.Wait(ctx, overlay.SearchEvery) == nil
	} else if t.result == nil || t.result.Outcome != Outcome_OUTCOME_BROKEN || t.repeated {
		return false
	}
	t.tried, t.repeated = slices.DeleteFunc(t.tried, func(id string) bool { return id == t.result.Instance }), true
	return true
}

func (j *journey) try(ctx context.Context, e *entry, request *Request) (r *Result) {
	var readdressed soap.Header
	if to, _, _ := strings.Cut(j.message.Header.To, "?"); e.Address != "" && strings.HasSuffix(to, services.Path+j.contract.name) {
		readdressed = soap.Header{To: access.WithoutSecrets(e.Address), Of2004: j.message.Header.Of2004} // which some stacks check, and quote
	}
	request.Packet = j.packet(readdressed)
	e.standing.begin()
	if e.home == j.config.Name && !j.over() {
		r = j.execute(ctx, request, j.charge)
	} else {
		r = j.tryElsewhere(ctx, e.home, request)
	}
	e.standing.end(r, ctx.Err() != nil)
	r.Instance = e.Id
	return r
}

func (j *journey) tryElsewhere(ctx context.Context, home string, request *Request) *Result {
	if j.compressed {
		request.Packet = request.Packet.packed()
	}
	r := j.sendErrand(ctx, home, &Errand{What: &Errand_Call{request}}, millis(request.TimeoutMs))
	if r.Packet = r.Packet.unpacked(); request.charging(ctx, j.charge)(int64(len(r.Packet.GetBody()))) != nil && r.Packet != nil {
		r.Outcome, r.Cause, r.Packet = Outcome_OUTCOME_TOO_LARGE, errNoRoom.Error(), nil
	}
	return r
}

// packet returns the message as it goes to the next node, with some addressing headers changed.
func (j *journey) packet(set soap.Header) *Packet {
	doc, contentType := j.message.Doc, j.message.ContentType
	if set.To != "" {
		doc, contentType = j.message.Edit(nil, set)
	}
	if j.header.Set(services.HopsHeader, strconv.Itoa(j.hops)); contentType != "" {
		j.header.Set("Content-Type", contentType)
	}
	return packetOf(0, j.header, doc)
}

// nobody says why there is no instance to try.
func (j *journey) nobody() *Result {
	return failure(Outcome_OUTCOME_UNSENT, errors.New(j.view().whyNone(j.contract.name, j.choice)))
}

const mayBeExecuted = "; the call may have been executed"

// fault says why there is no reply from what, which is a service or an intermediary.
func (x *Result) fault(what string) *wsn.Fault {
	kind, how := wsn.ServiceFailed, "has failed"
	switch x.Outcome {
	case Outcome_OUTCOME_UNSENT, Outcome_OUTCOME_NO_LEADER:
		if kind, how = wsn.NoLiveInstance, "has no live instance"; x.Refused {
			how = "has no instance that takes this call"
		}
	case Outcome_OUTCOME_DECLINED:
		kind, how = wsn.ServiceBusy, "is busy"
	case Outcome_OUTCOME_TIMED_OUT:
		kind, how = wsn.ServiceTimeout, "has timed out"
	case Outcome_OUTCOME_TOO_LARGE:
		kind, how = wsn.ReplyTooLarge, "has said too much"
	}
	f := &wsn.Fault{Code: wsn.Receiver, Kind: kind, Reason: what + " " + how + ": " + x.Cause, OutcomeUnknown: !x.Outcome.unexecuted()}
	if f.OutcomeUnknown {
		f.Reason += mayBeExecuted
	}
	return f
}
