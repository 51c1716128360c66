package exchange

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics/topicstest"
)

func TestMain(m *testing.M) { topicstest.Main(m) }

var (
	somePatterns = []string{"a", "a/b", "a/c", "a/*", "a//.", "b", "b/c", "*", "//c"}
	someTopics   = []wsn.Topic{"a", "a/b", "a/c", "a/b/c", "b", "b/c", "d"}
)

func someOverlay(t *rapid.T) *simulation {
	routing := rapid.SliceOfN(rapid.SampledFrom([]string{manager.Mesh, manager.Star}), 1, 4).Draw(t, "clusters")
	return simulate(len(routing), rapid.IntRange(1, 3).Draw(t, "nodes"), func(c int) string { return routing[c] }, func(_, _ *manager.Group) bool { return true })
}

func stepsOf(topic wsn.Topic) []wsn.Name {
	steps, err := topic.Steps()
	must(err)
	return steps
}

func TestAMessageReachesJustTheShardsThatWantItAndEachOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, undo := someOverlay(t), []func(){}
		for id := range 12 {
			if len(undo) > 0 && rapid.IntRange(0, 2).Draw(t, "leaves") == 0 {
				undo[0]()
				undo = undo[1:]
			} else {
				undo = append(undo, rapid.SampledFrom(s.homes).Draw(t, "home").subscribe(id, rapid.SampledFrom(somePatterns).Draw(t, "pattern")))
			}
			s.settle()
			from, topic := rapid.SampledFrom(s.homes).Draw(t, "publisher"), stepsOf(rapid.SampledFrom(someTopics).Draw(t, "topic"))
			want, cluster := map[string]bool{from.Name: true}, from.group.Cluster
			for _, h := range s.homes {
				if h == from || h.Count(topic) == 0 {
					continue
				}
				if want[h.Name] = true; h.group.Cluster != cluster || s.roster.Routing(cluster) == manager.Star {
					want[s.roster.Gateway(cluster).Name], want[s.roster.Gateway(h.group.Cluster).Name] = true, true
				}
			}
			for _, reached := range s.publish(from, nil, topic) {
				if !want[reached.Name] {
					t.Fatalf("it has reached %v in vain, or twice", reached.group)
				}
				delete(want, reached.Name)
			}
			if len(want) > 0 {
				t.Fatalf("it has missed %v", want)
			}
		}
	})
}

// Updates and reports go in any order, while other subscriptions come and go.
func TestAConfirmedSubscriptionIsReachedFromEveryHome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := someOverlay(t)
		type subscription struct {
			home    *simulated
			topic   []wsn.Name
			version uint64
		}
		var subscriptions []subscription
		for id := range 4 {
			home, topic := rapid.SampledFrom(s.homes).Draw(t, "home"), rapid.SampledFrom(someTopics).Draw(t, "topic")
			leave := rapid.SampledFrom(s.homes).Draw(t, "other").subscribe(-id-1, rapid.SampledFrom(somePatterns).Draw(t, "pattern"))
			home.subscribe(id, string(topic))
			subscriptions = append(subscriptions, subscription{home, stepsOf(topic), home.Bulletin.Version()})
			for turn := range 2 * len(s.feeds) {
				if s.step(rapid.SampledFrom(s.feeds).Draw(t, "feed")); turn == len(s.feeds) {
					leave()
				}
				for _, sub := range subscriptions {
					if unreached, _ := sub.home.Unreached(sub.version); len(unreached) > 0 {
						continue
					}
					for _, from := range s.homes {
						if !slices.Contains(s.publish(from, nil, sub.topic), sub.home) {
							t.Fatalf("%v is confirmed at %s, and not reached from %s", sub.topic, sub.home.Name, from.Name)
						}
					}
				}
			}
		}
		s.settle()
		for _, sub := range subscriptions {
			if unreached, _ := sub.home.Unreached(sub.version); len(unreached) > 0 {
				t.Fatalf("it never reaches %v", unreached)
			}
		}
	})
}

func TestAShardThatIsDownIsNamedOnlyByLaterSubscriptions(t *testing.T) {
	s := simulate(2, 2, func(int) string { return "" }, func(_, _ *manager.Group) bool { return true })
	home, absent := s.homes[0], s.homes[3]
	home.subscribe(0, "early")
	early := home.Bulletin.Version()
	s.settle()
	s.down[absent.Name] = true
	for id := 1; id < 2*maxMarks; id++ {
		home.subscribe(id, fmt.Sprint("late", id))
		s.settle()
	}
	late := home.Bulletin.Version()
	if names, _ := home.Unreached(early); len(names) > 0 {
		t.Errorf("the early one lacks %v", names)
	}
	if names, hope := home.Unreached(late); hope || !slices.Equal(names, []string{absent.Name}) {
		t.Errorf("the late one lacks %v, and waits: %t", names, hope)
	}
	clear(s.down)
	s.settle()
	if names, _ := home.Unreached(late); len(names) > 0 {
		t.Errorf("on its return, %v", names)
	}
}
