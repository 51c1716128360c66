package source

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
)

func (s *session) deleteStale() error { return s.deleteBefore(s.tellings.settle()) }

// deleteProperties tells the subscribers that a source is no more.
func (f *follower) deleteProperties() {
	_ = f.deleteBefore(nil) // or the broker is full, and they keep what they had
}

// deleteBefore deletes all if end is nil.
func (f *follower) deleteBefore(end mailbox.Cursor) error {
	f.publishing.Lock()
	defer f.publishing.Unlock()
	var deletions []soap.Notification
	for letter := range f.home.Search(f.term, f.home.StatesOf(f.name)) {
		if n := letter.Notification; end == nil || letter.Position.Number < end[letter.Priority] {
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
