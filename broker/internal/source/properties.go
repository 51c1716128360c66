package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	sync "sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	home "github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// A device has told all of its state so long after its last Initialized: the second if it is asked again and again.
const settleTime, hurriedSettleTime = 5 * time.Second, time.Second

// properties knows which of a source's are stale: those that it has not named again, when it has told its state anew.
type properties struct {
	// publishing is held to publish, so that nothing is deleted which has just come.
	publishing sync.Mutex

	mu sync.Mutex
	// marks has where the mailbox of its properties ended when the state was expected: the first and the last time since it has settled.
	marks []mailbox.Cursor
	// heardAt is when the last Initialized has come since the last.
	heardAt time.Time
}

func endOf(h *home.Home, source string) mailbox.Cursor {
	end := mailbox.Cursor{}
	for _, lane := range h.Mailbox(h.StatesOf(source)).GetLanes() {
		end[lane.Priority] = lane.Next
	}
	return end
}

func (p *properties) expect(h *home.Home, source string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.marks) == 1 && p.heardAt.IsZero() { // it has told nothing since
		p.marks = nil
	}
	p.marks, p.heardAt = append(p.marks[:min(len(p.marks), 1)], endOf(h, source)), time.Time{}
}

func (p *properties) hear(messages []soap.Notification) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.marks) > 0 && slices.ContainsFunc(messages, func(n soap.Notification) bool {
		e := onvif.EventOf(n.Payload)
		return e != nil && e.Operation == onvif.Initialized
	}) {
		p.heardAt = time.Now()
	}
}

// announced reports whether the device has begun to tell its state.
func (p *properties) announced() bool { return !p.dueAt().IsZero() }

// dueAt returns when the stale ones are known, or the zero time. Of a device that tells nothing, none is.
func (p *properties) dueAt() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heardAt.IsZero() {
		return time.Time{}
	} else if len(p.marks) > 1 {
		return p.heardAt.Add(hurriedSettleTime)
	}
	return p.heardAt.Add(settleTime)
}

func (p *properties) due(now time.Time) bool { return p.announced() && !now.Before(p.dueAt()) }

func (s *session) deleteStale() error {
	p := &s.properties
	p.mu.Lock()
	before := p.marks[0]
	if p.marks = p.marks[1:]; len(p.marks) == 0 {
		p.heardAt = time.Time{}
	}
	p.mu.Unlock()
	return s.deleteBefore(before)
}

// deleteProperties tells the subscribers that a source is no more.
func (f *follower) deleteProperties() {
	_ = f.deleteBefore(endOf(f.home, f.name)) // or the broker is full, and they keep what they had
}

func (f *follower) deleteBefore(end mailbox.Cursor) error {
	f.properties.publishing.Lock()
	defer f.properties.publishing.Unlock()
	var deletions []soap.Notification
	for letter := range f.home.Search(f.term, f.home.StatesOf(f.name)) {
		if n := letter.Notification; letter.Position.Number < end[letter.Priority] {
			n.Payload, n.Via = onvif.Deletion(n.Payload, f.home.Now()), ""
			n.Properties = maps.Clone(n.Properties)
			deletions = append(deletions, n)
		}
	}
	for some := range slices.Chunk(deletions, usualPull.Limit) {
		if _, err := f.home.PublishFrom(f.name, some); err != nil && !isFault(err) {
			return err
		}
	}
	return nil
}

// Properties returns those of a source, in no order.
func (s *Sources) Properties(ctx context.Context, name string) (all []resource.SourceProperty, err error) {
	if _, err := s.find(name); err != nil {
		return nil, err
	}
	for letter := range s.home.Search(ctx, s.home.StatesOf(name)) {
		if steps, _ := letter.Topic.Steps(); access.Of(ctx).MayRead(steps) {
			id := fmt.Sprintf("%s %x", letter.Topic, letter.Item.Key)
			all = append(all, resource.SourceProperty{ID: id, Topic: string(letter.Topic), StoredAt: shard.Time(letter.StoredAt), Fields: *onvif.FieldsOf(letter.Message)})
		}
	}
	return all, nil
}
