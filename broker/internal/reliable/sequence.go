package reliable

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func (x *Sequence) key() string { return keyOf(access.Owner(x.Owner), x.Id, x.Grouped) }

func (x *Sequence) heldKey(number uint64) string {
	return heldPrefix + strings.TrimPrefix(x.key(), sequencePrefix) + "/" + strconv.FormatUint(number, 10)
}

func (x *Sequence) ranges() (published soap.Ranges) {
	for pair := range slices.Chunk(x.Published, 2) {
		published = append(published, soap.Range{From: pair[0], To: pair[1]})
	}
	return published
}

func (x *Sequence) notePublished(number uint64) {
	ranges := x.ranges().With(soap.Range{From: number, To: number})
	x.Published = nil
	for _, r := range ranges {
		x.Published = append(x.Published, r.From, r.To)
	}
}

// arrived returns the numbers that are published or held.
func (x *Sequence) arrived() soap.Ranges {
	var early soap.Ranges
	for _, e := range x.Early {
		early = append(early, soap.Range{From: e.Number, To: e.Number})
	}
	return x.ranges().With(early...)
}

func (x *Sequence) earlyBytes() (sum int64) {
	for _, e := range x.Early {
		sum += e.Size
	}
	return sum
}

// inTurn reports whether a message need wait for no other. In a closed sequence, no other can come.
func (x *Sequence) inTurn(number uint64) bool {
	first := uint64(1)
	if x.Grouped {
		first = 0
	}
	return !x.Ordered || x.Closed || number == first || x.ranges().Has(number-1)
}

// behind reports whether a held message is in turn.
func (x *Sequence) behind() bool { return len(x.Early) > 0 && x.inTurn(x.Early[0].Number) }

// ack has only what is published of a group, whose protocol acknowledges delivery and not receipt.
func (x *Sequence) ack() soap.Ack {
	if x.Grouped {
		return soap.Ack{ID: x.Id, Single: x.Single, Ranges: x.ranges()}
	}
	return soap.Ack{ID: x.Id, Ranges: x.arrived(), Final: x.Closed}
}

// missing returns the first few numbers that held messages wait for.
func (x *Sequence) missing() (numbers []uint64) {
	const most = 32
	next := uint64(1)
	for _, r := range x.arrived() {
		for ; next < r.From && len(numbers) < most; next++ {
			numbers = append(numbers, next)
		}
		next = r.To + 1
	}
	return numbers
}

// retryAfter is how long a held message that could not be published waits for the next try.
const retryAfter = time.Second

// save returns the command that writes the record, and has it looked at again in time.
func (x *Sequence) save(now time.Time) *shard.Command {
	c, due := new(shard.Command), shard.Time(x.EndsAt)
	if x.behind() {
		due = now.Add(retryAfter)
	}
	c.Put(x.key(), x)
	c.SetTimer(x.key(), due)
	return c
}

// prolong is for each message, or with nil for the beginning. A group is kept while a repeat of any of its messages may come.
func (x *Sequence) prolong(n *soap.Numbered, now time.Time) {
	latest := now.Add(maxIdle).UnixMilli()
	end := cmp.Or(x.ExpiresAt, latest)
	switch {
	case !x.Grouped:
	case n.Single:
		end = n.Expires.UnixMilli()
	case n.MaxIdle > 0:
		end = max(x.EndsAt, n.Expires.UnixMilli(), now.Add(n.MaxIdle).UnixMilli())
	}
	x.EndsAt = min(end, latest)
}
