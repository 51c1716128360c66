package home

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// The bounds of a pull. Asking for more gets this much.
const (
	MaxWait      = 5 * time.Minute
	maxLease     = 24 * time.Hour
	maxPulled    = 10_000
	maxLeased    = 1000
	maxPullBytes = 4 << 20
	// maxReceivers may hold leases on one PullPoint. Any more must wait.
	maxReceivers = 1024
)

// pull is one GetMessages under way.
type pull struct {
	*soap.GetMessages
	home    *Home
	from    *pullPoint
	reserve func(bytes int64) error
	// settling has the positions of Settled, until they are committed.
	settling map[mailbox.Position]bool
	command  *shard.Command
	waited   bool
}

// Pull settles messages of a PullPoint and takes more. Before it reads them, it
// has reserve find the memory. If ctx ends while it waits, it returns none.
func (h *Home) Pull(ctx context.Context, id string, request *soap.GetMessages, reserve func(bytes int64) error) ([]soap.Notification, error) {
	from, err := h.pullPoint(ctx, id)
	if err != nil {
		return nil, err
	}
	p := &pull{GetMessages: request, home: h, from: from, reserve: reserve, command: new(shard.Command)}
	if err := p.readReceipts(); err != nil {
		return nil, err
	}
	deadline := time.NewTimer(min(request.Wait, MaxWait))
	defer deadline.Stop()
	for {
		news := from.news.Next()
		messages, lookAgain, err := p.attempt(ctx)
		if err != nil || len(messages) > 0 || request.Wait == 0 || request.Maximum == 0 {
			return messages, err
		}
		p.waited = true
		select {
		case <-news:
		case <-time.After(lookAgain):
		case <-deadline.C:
			return nil, nil
		case <-ctx.Done():
			return nil, nil
		case <-h.term.Done():
			return nil, nil
		}
	}
}

func (p *pull) readReceipts() error {
	p.settling = make(map[mailbox.Position]bool, len(p.Settled))
	for _, s := range p.Settled {
		id, at, ok := parseReceipt(s.Receipt)
		switch {
		case !ok:
			return wsn.UnableToGetMessages.Faultf("%q is not a receipt that a PullPoint gave", s.Receipt)
		case id != p.from.mailbox: // of an earlier PullPoint of the same name
			continue
		case s.Rejected:
			p.command.Reject(id, at, cmp.Or(s.Reason, "rejected by the receiver"))
		default:
			p.command.Acknowledge(id, at)
		}
		p.settling[at] = true
	}
	return nil
}

// attempt commits the settlements together with whatever can be taken now. It
// also says how soon a lease may run out.
func (p *pull) attempt(ctx context.Context) (messages []soap.Notification, lookAgain time.Duration, err error) {
	from, now := p.from, p.home.Now().UnixMilli()
	from.pulling.Lock()
	defer from.pulling.Unlock()
	if from.gone {
		return nil, 0, unknown("PullPoint", from.id)
	}
	if from.leases == nil {
		from.leases = p.home.loadLeases(from.id)
	}
	if p.waited && from.leases.held[p.Receiver] != nil {
		return nil, 0, wsn.UnableToGetMessages.Faultf("the receiver %q has sent a later request", p.Receiver)
	}
	until := now + max(1, min(p.Lease, maxLease).Milliseconds())
	p.giveBack(now, until)
	if ctx.Err() == nil { // or nobody would get them
		messages, err = p.take(until)
	}
	from.leases.save(p.command)
	if c := p.command; len(c.Settle)+len(c.Records) > 0 {
		err = cmp.Or(p.home.shard.Do(c), err)
		p.command, p.settling = new(shard.Command), nil
	}
	return messages, time.Duration(from.leases.nextExpiry(now+MaxWait.Milliseconds())-now) * time.Millisecond, err
}

// giveBack ends the leases that this request or the time has ended.
func (p *pull) giveBack(now, until int64) {
	leases := p.from.leases
	leases.settle(p.from.mailbox, p.settling)
	if p.Maximum == 0 && p.Lease > 0 {
		leases.extend(p.Receiver, until)
		p.from.news.Raise() // it may now end sooner
	} else if leases.release(p.Receiver) {
		p.from.news.Raise()
	}
	leases.expire(now)
}

func (p *pull) take(until int64) ([]soap.Notification, error) {
	items := p.list()
	if len(items) == 0 {
		return nil, nil
	}
	for err := p.reserve(mailbox.SizeOf(items)); err != nil; err = p.reserve(mailbox.SizeOf(items)) {
		if items = items[:len(items)/2]; len(items) == 0 {
			return nil, err
		}
	}
	leases, id := p.from.leases, p.from.mailbox
	leases.frontier.Pass(items)
	news, loss := leases.untold(p.home, p.from)

	var messages []soap.Notification
	var leased []mailbox.Position
	for _, letter := range p.home.permitted(p.from.owner, id, p.home.read(id, items, nil)) {
		if p.Lease > 0 {
			letter.Receipt, leased = receipt(id, letter.Position), append(leased, letter.Position)
		} else {
			p.command.Acknowledge(id, letter.Position)
		}
		messages = append(messages, letter.Notification)
	}
	if len(messages) == 0 {
		return nil, nil
	}
	if messages[0].Lost = loss; p.Lease > 0 {
		leases.grant(cmp.Or(p.Receiver, hex.EncodeToString(p.home.config.Random(16))), &lease{until, leased, news})
		p.from.news.Raise() // those who wait must learn when it ends
	} else {
		leases.teller.heard(news)
	}
	return messages, nil
}

func (p *pull) list() []mailbox.Waiting {
	leases, count := p.from.leases, maxPulled
	if p.Lease > 0 {
		count = maxLeased
	}
	if p.Maximum != soap.All {
		count = min(count, p.Maximum)
	}
	if count == 0 || p.Lease > 0 && len(leases.held) >= maxReceivers {
		return nil
	}
	return p.home.shard.Choose(p.from.mailbox, mailbox.Query{
		From: leases.frontier, MaxCount: count, MaxBytes: maxPullBytes,
		Skip: func(at mailbox.Position) bool { return leases.holder[at] != "" || p.settling[at] },
	}, &leases.shares)
}

func receipt(id mailbox.ID, at mailbox.Position) string {
	return fmt.Sprintf("%d.%d.%d", id, at.Priority, at.Number)
}

func parseReceipt(text string) (id mailbox.ID, at mailbox.Position, ok bool) {
	first, rest, _ := strings.Cut(text, ".")
	second, third, _ := strings.Cut(rest, ".")
	id, err1 := strconv.ParseUint(first, 10, 63)
	priority, err2 := strconv.ParseUint(second, 10, 8)
	number, err3 := strconv.ParseUint(third, 10, 63)
	return id, mailbox.Position{Priority: mailbox.Priority(priority), Number: number}, cmp.Or(err1, err2, err3) == nil
}
