package home

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
)

// Place is how far the client of a Stream has come. The client keeps it, so reading needs no commit.
type Place struct {
	PullPoint string
	cursor    mailbox.Cursor
	// missed counts the messages that were gone before the cursor came to them, and told the losses that the client knows of.
	missed, told int64
}

// String writes the PullPoint, missed, told, and then each lane with its number, with "~" between.
func (p *Place) String() string {
	text := fmt.Appendf(nil, "%s~%d~%d", p.PullPoint, p.missed, p.told)
	for _, lane := range slices.Sorted(maps.Keys(p.cursor)) {
		text = fmt.Appendf(text, "~%d~%d", lane, p.cursor[lane])
	}
	return string(text)
}

// ParsePlace is the inverse of String.
func ParsePlace(text string) (*Place, error) {
	bad := fmt.Errorf("%.100q is not the id of an event of a stream", text)
	fields := strings.Split(text, "~")
	if len(fields) < 3 || len(fields) > 3+2*sched.Lanes || len(fields)%2 == 0 || !strings.Contains(fields[0], ".") {
		return nil, bad
	}
	numbers := make([]uint64, len(fields)-1)
	for i, field := range fields[1:] {
		var err error
		if numbers[i], err = strconv.ParseUint(field, 10, 62); err != nil {
			return nil, bad
		}
	}
	p := &Place{PullPoint: fields[0], cursor: mailbox.Cursor{}, missed: int64(numbers[0]), told: int64(numbers[1])}
	for pair := range slices.Chunk(numbers[2:], 2) {
		if pair[0] >= sched.Lanes {
			return nil, bad
		}
		p.cursor[mailbox.Priority(pair[0])] = pair[1]
	}
	return p, nil
}

// reach moves the cursor up to a message of a mailbox. A lane's numbers have no gaps, so all that it skips was lost.
func (p *Place) reach(id mailbox.ID, at mailbox.Position) {
	first := mailbox.Base(uint32(mailbox.IncarnationOf(id))) + 1
	if from := max(first, p.cursor[at.Priority]); from < at.Number {
		p.missed += int64(at.Number - from)
		p.cursor[at.Priority] = at.Number
	}
}

// fits reports whether a mailbox has had all that the cursor has passed.
func (p *Place) fits(state *mailbox.State) bool {
	for priority, next := range p.cursor {
		if !slices.ContainsFunc(state.GetLanes(), func(l *mailbox.Lane) bool { return l.Priority == priority && next <= l.Next }) {
			return false
		}
	}
	return true
}
