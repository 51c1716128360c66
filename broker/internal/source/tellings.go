package source

import (
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A device has told all of its state so long after its last Initialized. A later telling holds that up for a moment only, since there may always be one.
const settleTime, laterSettleTime = 5 * time.Second, time.Second

// tellings finds the properties that are stale: those which a device has not named again, when it was to tell its state.
type tellings struct {
	mu sync.Mutex
	// open has the first and the last that have not settled.
	open []telling
}

type telling struct {
	// mark is where the mailbox of its properties ended before.
	mark mailbox.Cursor
	// heardAt is when the device was asked, or its last Initialized has come. told says that one has.
	heardAt time.Time
	told    bool
}

// expect begins one.
func (t *tellings) expect(h *home.Home, source string) {
	mark := mailbox.Cursor{}
	for _, lane := range h.Mailbox(h.StatesOf(source)).GetLanes() {
		mark[lane.Priority] = lane.Next
	}
	t.abandon()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = append(t.open[:min(len(t.open), 1)], telling{mark: mark})
}

// abandon drops one in which nothing has been told.
func (t *tellings) abandon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = slices.DeleteFunc(t.open, func(t telling) bool { return !t.told })
}

// last calls f for the latest, if any is open.
func (t *tellings) last(f func(*telling)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.open) > 0 {
		f(&t.open[len(t.open)-1])
	}
}

// asked starts the clock. What a device that tells nothing had told before is not known to hold.
func (t *tellings) asked() { t.last(func(t *telling) { t.heardAt = time.Now() }) }

func (t *tellings) hear(messages []soap.Notification) {
	t.last(func(t *telling) {
		if slices.ContainsFunc(messages, func(n soap.Notification) bool {
			e := onvif.EventOf(n.Payload)
			return e != nil && e.Operation == onvif.Initialized
		}) {
			t.heardAt, t.told = time.Now(), true
		}
	})
}

// begun reports whether the device has begun the latest.
func (t *tellings) begun() (told bool) {
	t.last(func(t *telling) { told = t.told })
	return told
}

// dueAt returns when the first has settled, or the zero time.
func (t *tellings) dueAt() (at time.Time) {
	t.last(func(last *telling) {
		if first := t.open[0].heardAt; !first.IsZero() {
			at = slices.MaxFunc([]time.Time{first.Add(settleTime), last.heardAt.Add(laterSettleTime)}, time.Time.Compare)
		}
	})
	return at
}

func (t *tellings) due(now time.Time) bool {
	at := t.dueAt()
	return !at.IsZero() && !now.Before(at)
}

// settle ends the first, which is due, and returns its mark.
func (t *tellings) settle() mailbox.Cursor {
	t.mu.Lock()
	defer t.mu.Unlock()
	mark := t.open[0].mark
	t.open = t.open[1:]
	return mark
}
