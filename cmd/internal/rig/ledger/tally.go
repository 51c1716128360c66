package ledger

import (
	"fmt"
	"strings"
)

// Tally counts messages by their answers, and the subscribers' copies by their fates.
type Tally struct {
	Acknowledged int `json:"acknowledged"`
	Refused      int `json:"refused"`
	Unknown      int `json:"unknown"`

	Delivered int `json:"delivered"`
	// Redelivered are the repeats that a plain consumer must expect.
	Redelivered int `json:"redelivered"`

	// The rest are broken promises. A copy is Spurious if it was refused, was not
	// wanted, or has another payload or id than it should.
	Lost      int `json:"lost"`
	Repeated  int `json:"repeated"`
	Reordered int `json:"reordered"`
	Spurious  int `json:"spurious"`

	// Excused has what [Ledger.Excuse] keeps out of those.
	Excused  struct{ Lost, Repeated int } `json:"-"`
	examples []string
}

const maxExamples = 10

// Add adds the counts of another.
func (t *Tally) Add(more Tally) {
	t.Acknowledged += more.Acknowledged
	t.Refused += more.Refused
	t.Unknown += more.Unknown
	t.Delivered += more.Delivered
	t.Redelivered += more.Redelivered
	t.Lost += more.Lost
	t.Repeated += more.Repeated
	t.Reordered += more.Reordered
	t.Spurious += more.Spurious
}

// Err describes the broken promises, if there are any.
func (t Tally) Err() error {
	if t.Lost+t.Repeated+t.Reordered+t.Spurious == 0 {
		return nil
	}
	return fmt.Errorf("%d copies were lost, %d repeated, %d reordered and %d spurious:\n  %s",
		t.Lost, t.Repeated, t.Reordered, t.Spurious, strings.Join(t.examples, "\n  "))
}

// Tally returns the counts so far. A message is lost once a later one has
// overtaken it, or it is [Subscriber.Due].
func (l *Ledger) Tally() (t Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byOutcome := [...]*int{unknown: &t.Unknown, acknowledged: &t.Acknowledged, refused: &t.Refused}
	for _, p := range l.Publishers {
		for _, e := range p.sent[:p.answered] {
			*byOutcome[e.outcome]++
		}
	}
	for _, s := range l.subscribers {
		for _, f := range s.flows {
			t.judge(s, f, l.excused)
		}
		for _, stray := range s.strays {
			t.Spurious++
			t.cite("%s had %.200q, which was not sent to it", s.Name, stray)
		}
	}
	return t
}

func (t *Tally) judge(s *Subscriber, f *flow, excused span) {
	cited := map[string]bool{}
	blame := func(count *int, number int, what string) {
		if *count++; !cited[what] {
			cited[what] = true
			t.cite("%s: message %d of %s, answered at %s, %s", s.Name, number, f.Topic, f.sent[number].answeredAt.Format("15:04:05.000"), what)
		}
	}
	seen, latest := make([]bool, len(f.sent)), -1
	for _, a := range f.arrivals {
		switch outcome := f.sent[a.number].outcome; {
		case seen[a.number] && a.renamed:
			blame(&t.Repeated, a.number, "came again, under another id")
		case seen[a.number] && s.Plain:
			t.Redelivered++
		case seen[a.number] && excused.has(f.sent[a.number].answeredAt):
			t.Excused.Repeated++
		case seen[a.number]:
			blame(&t.Repeated, a.number, "came again")
		case a.renamed:
			blame(&t.Spurious, a.number, "had another id elsewhere")
		case outcome == refused:
			blame(&t.Spurious, a.number, "was refused, and came")
		case outcome == unknown: // its publisher went on without it, so it has no place in the order
		case a.number < latest:
			blame(&t.Reordered, a.number, "came after a later one")
		default:
			latest = a.number
		}
		if !seen[a.number] {
			seen[a.number] = true
			t.Delivered++
		}
	}
	for number := f.from; s.confirmed && number < max(f.until, f.reached); number++ {
		switch sent := f.sent[number]; {
		case sent.outcome != acknowledged || seen[number]:
		case excused.has(sent.answeredAt):
			t.Excused.Lost++
		default:
			blame(&t.Lost, number, "did not come")
		}
	}
}

func (t *Tally) cite(format string, args ...any) {
	if len(t.examples) < maxExamples {
		t.examples = append(t.examples, fmt.Sprintf(format, args...))
	}
}
