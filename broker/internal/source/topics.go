package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/topics"
)

const (
	topicsService = "source-topics"
	// A home that takes longer is left out.
	topicsWithin = 2 * time.Second
	// maxJoinedBytes bounds the topics of all a home's sources together.
	maxJoinedBytes = 4 << 20
)

// keepTopics stores those of a device, unless they are the same as before.
func (s *session) keepTopics(set onvif.TopicSet) error {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", set))
	if bytes.Equal(sum[:], s.record.TopicsDigest) {
		return nil
	}
	s.record.TopicsDigest = sum[:]
	c := s.command()
	c.Put(topicsPrefix+s.name, storeTopics(set))
	return s.shard.Do(c)
}

func storeTopics(set onvif.TopicSet) *Topics {
	stored := &Topics{Descriptions: map[string]string{}}
	for topic, description := range set {
		stored.Descriptions[string(topic)] = description
	}
	return stored
}

func (x *Topics) set() onvif.TopicSet {
	set := onvif.TopicSet{}
	for topic, description := range x.Descriptions {
		set[wsn.Topic(topic)] = description
	}
	return set
}

func (s *Sources) topicsOf(name string) onvif.TopicSet {
	stored := new(Topics)
	s.shard.Record(topicsPrefix+name, stored)
	return stored.set()
}

// answer reads one of each set of sources that have the same topics, as a fleet mostly has.
func (s *Sources) answer(context.Context, *peer.Stream, *TopicsQuestion) (*Topics, error) {
	byDigest, all, size := map[string]string{}, onvif.TopicSet{}, 0
	s.each(func(f *follower) { byDigest[f.digest] = f.name })
	for _, name := range slices.Sorted(maps.Values(byDigest)) {
		for topic, description := range s.topicsOf(name) {
			if _, known := all[topic]; !known && size < maxJoinedBytes {
				all[topic], size = description, size+len(topic)+len(description)
			}
		}
	}
	return storeTopics(all), nil
}

// Topics returns those that the caller may read: of one source, or with no name of all, and those of ONVIF that others have published on.
func (s *Sources) Topics(ctx context.Context, name string) onvif.TopicSet {
	all := s.topicsOf(name)
	if name == "" {
		all = s.topicsOfAll(ctx)
	}
	maps.DeleteFunc(all, func(topic wsn.Topic, _ string) bool {
		steps, _ := topic.Steps() // as they were when it was stored
		return !access.Of(ctx).MayRead(steps)
	})
	return all
}

func (s *Sources) topicsOfAll(ctx context.Context) onvif.TopicSet {
	homes, all := s.config.Node.Roster().Homes(), onvif.TopicSet{}
	answers := make([]Topics, len(homes))
	asking, cancel := context.WithTimeout(ctx, topicsWithin)
	defer cancel()
	var calls sync.WaitGroup
	for i, g := range homes {
		if !s.config.Node.Down(g.Name) {
			calls.Go(func() { _ = s.config.Node.Call(asking, g.Name, topicsService, new(TopicsQuestion), &answers[i]) }) // or it adds none
		}
	}
	for _, steps := range s.home.Topics(ctx) {
		if steps[0].Space == topics.ONVIF {
			all[wsn.TopicOf(steps...)] = ""
		}
	}
	calls.Wait()
	for i := range answers {
		all.Add(answers[i].set())
	}
	return all
}
