package agent

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

func (b *batch) commit() error {
	for _, s := range b.states {
		if s.changed {
			b.write(s)
		}
	}
	if len(b.command.Settle)+len(b.command.Records)+len(b.command.Timers)+len(b.messages) > 0 {
		if err := b.home.Post(home.AsBroker, b.messages, &b.command); err != nil {
			return err
		}
	}
	for _, s := range b.states {
		if s.changed {
			b.tally(s)
			b.reconcile(s)
		}
	}
	b.report()
	for _, f := range b.afterwards {
		f()
	}
	return nil
}

func (b *batch) mark(key string, was, is bool) {
	if is && !was {
		b.command.Put(key, &Mark{Set: true})
	} else if was && !is {
		b.command.Delete(key)
	}
}

func (b *batch) write(s *state) {
	b.mark(b.callingKey(s.key), s.called, len(s.calls()) > 0)
	if s.run != nil {
		if b.command.Put(s.key, s.run); s.run.Forgotten || !s.was { // to remove it, or to doubt it
			b.command.SetTimer(s.key, b.home.Now().Add(lingers))
		}
		return
	}
	keys := s.program.Keys(s.instance)
	for _, key := range slices.Concat(s.keys, keys) {
		b.mark(s.program.index(key)+s.instance.Id, slices.Contains(s.keys, key), slices.Contains(keys, key))
	}
	if b.command.SetTimer(s.key, shard.Time(s.instance.Due())); s.live() {
		b.command.Put(s.key, s.instance)
	} else {
		b.command.Delete(s.key)
	}
}

func (b *batch) tally(s *state) {
	version := s.place().Version
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.live() && !s.was {
		b.kept[version]++
	} else if s.was && !s.live() {
		b.kept[version]--
	}
}
