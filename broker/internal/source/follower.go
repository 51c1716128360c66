package source

import (
	"context"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
)

// follower is the one goroutine of a source at its home, through all changes of its definition.
type follower struct {
	*Sources
	name string
	// id is in the address that it pushes to.
	id string
	// record is the goroutine's own, but for its notes, which are written from the status.
	record *Record

	// These are under Sources.mu. wanted is nil once the source is no longer this home's, and current ends when it changes.
	wanted  *settings.Source
	current context.Context
	cancel  context.CancelFunc
	status  resource.SourceStatus
	device  *device
	digest  string // of its topics

	// publishing is held to publish, so that no property is deleted which has just come.
	publishing sync.Mutex
	tellings   tellings
}

// assign is called with s.mu held.
func (f *follower) assign(definition *settings.Source) {
	switch {
	case f.current == nil:
		f.recall()
	case definition == f.wanted || definition != nil && f.wanted != nil && *definition == *f.wanted:
		return
	default:
		f.cancel()
	}
	f.wanted, f.device = definition, nil
	f.current, f.cancel = context.WithCancel(f.term)
	f.status.State, f.status.Since, f.status.NextTryAt = resource.Connecting, f.home.Now(), time.Time{}
	f.changed.Raise()
}

func (f *follower) run() {
	for f.term.Err() == nil && !f.home.Ended() {
		f.mu.Lock()
		ctx, wanted := f.current, f.wanted
		f.mu.Unlock()
		if wanted == nil || wanted.Encode() != f.record.Definition {
			if f.leave(wanted) != nil {
				return
			}
		}
		if wanted != nil {
			f.newSession(ctx, *wanted).run()
		} else if f.retire() {
			return
		}
	}
}

// leave ends what was begun under a definition that no longer holds. It fails only with the term.
func (f *follower) leave(next *settings.Source) error {
	old := f.record
	f.record = &Record{TopicsDigest: old.TopicsDigest}
	switch former, err := settings.ParseSource(old.Definition); {
	case err != nil || old.Subscription == nil:
	case next != nil && next.URL == former.URL && next.Topics == former.Topics: // so it still serves, and a wrong password cannot strand it
		f.record.Subscription, f.record.Manner, f.record.Form = old.Subscription, old.Manner, old.Form
	default:
		f.newSession(f.term, former).leave(old)
		if f.term.Err() != nil {
			return f.term.Err()
		}
	}
	if next != nil {
		f.record.Definition, f.record.Former = next.Encode(), &Record{Definition: old.Definition, Denials: old.Denials, DeniedUntil: old.DeniedUntil}
		if old.Former.GetDefinition() == f.record.Definition {
			f.record.Denials, f.record.DeniedUntil = old.Former.Denials, old.Former.DeniedUntil
		}
		return f.save()
	}
	f.mu.Lock()
	_, moved := f.rules.Sources[f.name]
	f.digest, f.record.TopicsDigest = "", nil
	f.mu.Unlock()
	if !moved {
		f.deleteProperties()
	}
	c := new(shard.Command)
	c.Delete(recordPrefix + f.name)
	c.Delete(topicsPrefix + f.name)
	return f.home.ForgetStates(f.name, c)
}

// retire reports whether the follower has gone, which it does unless the source has come back.
func (f *follower) retire() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.wanted == nil {
		f.cancel()
		delete(f.followers, f.name)
		delete(f.pushing, f.id)
	}
	return f.wanted == nil
}

// command returns one that writes the record.
func (f *follower) command() *shard.Command {
	f.mu.Lock()
	f.record.LastEvent = &Note{At: shard.Millis(f.status.LastEventAt), Text: f.status.LastEventTopic}
	f.record.LastError = &Note{At: shard.Millis(f.status.LastErrorAt), Text: f.status.LastError}
	f.mu.Unlock()
	c := new(shard.Command)
	c.Put(recordPrefix+f.name, f.record)
	return c
}

// save fails only with the term.
func (f *follower) save() error { return f.shard.Do(f.command()) }

// saveNotes is save, if the last event or error is no longer that of the record.
func (f *follower) saveNotes() {
	f.mu.Lock()
	same := f.record.LastEvent.GetAt() == shard.Millis(f.status.LastEventAt) && f.record.LastError.GetText() == f.status.LastError
	f.mu.Unlock()
	if !same {
		_ = f.save() // or the term is over
	}
}

// recall is the inverse of command.
func (f *follower) recall() {
	f.status.LastEventAt, f.status.LastEventTopic = shard.Time(f.record.LastEvent.GetAt()), f.record.LastEvent.GetText()
	f.status.LastErrorAt, f.status.LastError = shard.Time(f.record.LastError.GetAt()), f.record.LastError.GetText()
	f.digest = string(f.record.TopicsDigest)
}
