package soaptest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// Ledger loads a broker that is going to crash, and remembers what it acknowledged.
type Ledger struct {
	mu           sync.Mutex
	acknowledged map[stamp]bool
	next         [publishers]int
	resources    []resource
}

const publishers = 6

type stamp struct{ publisher, number, batchStart, batchSize int }

// resource is a PullPoint, and a subscription that feeds it, as paths.
type resource struct{ pullPoint, subscription string }

// Count returns how many messages have been acknowledged.
func (l *Ledger) Count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

// Load publishes on t:load, and makes resources, for as long as requests succeed
// and alive says, after each reply, that it came before the crash.
func (l *Ledger) Load(c Client, seed uint64, alive func() bool) (wait func()) {
	var running sync.WaitGroup
	for p := range publishers {
		random := rand.New(rand.NewPCG(seed, uint64(p)))
		running.Go(func() {
			for l.publish(c, p, random, alive) {
				continue
			}
		})
	}
	running.Go(func() {
		for l.create(c, alive) {
			continue
		}
	})
	return running.Wait
}

func (l *Ledger) publish(c Client, publisher int, random *rand.Rand, alive func() bool) bool {
	first, size := l.next[publisher], 1+random.IntN(4)
	l.next[publisher] += size
	var stamps []stamp
	var texts []string
	for n := first; n < first+size; n++ {
		padding := random.IntN(2000)
		if random.IntN(400) == 0 {
			padding = 700 << 10 // spans log entries
		}
		stamps = append(stamps, stamp{publisher, n, first, size})
		texts = append(texts, fmt.Sprint(publisher, n, first, size, " ", strings.Repeat("x", padding)))
	}
	reply, err := c.Try(c.Broker(), c.Envelope(Notify("t:load", texts...)))
	if err != nil || reply.Status != http.StatusAccepted || !alive() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.acknowledged == nil {
		l.acknowledged = map[stamp]bool{}
	}
	for _, s := range stamps {
		l.acknowledged[s] = true
	}
	return true
}

func (l *Ledger) create(c Client, alive func() bool) bool {
	reply, err := c.Try(c.Broker(), c.Envelope("<wsnt:CreatePullPoint/>"))
	if err != nil || reply.Status != http.StatusOK || !alive() {
		return false
	}
	pullPoint := reply.Body.(*soap.CreatePullPointResponse).PullPoint.Address
	l.resources = append(l.resources, resource{pullPoint: strings.TrimPrefix(pullPoint, c.URL)})
	reply, err = c.Try(c.Broker(), c.Envelope(Subscribe(pullPoint, "t:roll-call")))
	if err != nil || reply.Status != http.StatusOK || !alive() {
		return false
	}
	l.resources[len(l.resources)-1].subscription = strings.TrimPrefix(reply.Body.(*soap.SubscribeResponse).Subscription.Address, c.URL)
	return true
}

// CheckResources fails the test unless every acknowledged resource still works.
func (l *Ledger) CheckResources(c Client) {
	c.T.Helper()
	if len(l.resources) == 0 {
		c.T.Fatal("no resource was made under load")
	}
	c.Publish("t:roll-call", "here")
	for _, r := range l.resources {
		if texts := Texts(c.Pull(c.URL + r.pullPoint)); r.subscription != "" {
			Equal(c.T, r.subscription, texts, "here")
		}
	}
}

// CheckMessages fails the test unless messages has every acknowledged message,
// in each publisher's order, and each request whole. It returns the number of
// repeats, each of which must have the id of the first.
func (l *Ledger) CheckMessages(t testing.TB, messages []soap.Notification) (repeats int) {
	t.Helper()
	ids, last := map[stamp]string{}, map[int]int{}
	for i, text := range Texts(messages) {
		var s stamp
		if _, err := fmt.Sscan(text, &s.publisher, &s.number, &s.batchStart, &s.batchSize); err != nil {
			continue // a test's own marker
		}
		if id, seen := ids[s]; seen {
			if repeats++; id != messages[i].ID {
				t.Fatalf("%+v came as %s, and again as %s", s, id, messages[i].ID)
			}
			continue
		}
		if s.number < last[s.publisher] {
			t.Fatalf("%+v came after number %d", s, last[s.publisher])
		}
		ids[s], last[s.publisher] = messages[i].ID, s.number
	}
	for s := range l.acknowledged {
		if ids[s] == "" {
			t.Fatalf("%+v was acknowledged, and is lost", s)
		}
	}
	for s := range ids {
		for s.number = s.batchStart; s.number < s.batchStart+s.batchSize; s.number++ {
			if ids[s] == "" {
				t.Fatalf("%+v is missing, though others of its request were stored", s)
			}
		}
	}
	return repeats
}

// Check is all checks, for a consumer and a PullPoint that were subscribed to t:load throughout.
func (l *Ledger) Check(c Client, consumer *Consumer, pullPoint string) {
	c.T.Helper()
	c.Publish("t:load", "last")
	waittest.For(c.T, "the last message", func() bool {
		taken := consumer.Taken()
		return len(taken) > 0 && Texts(taken[len(taken)-1:])[0] == "last"
	})
	repeats := l.CheckMessages(c.T, consumer.Taken())
	var pulled []soap.Notification
	for more := c.Pull(pullPoint); len(more) > 0; more = c.Pull(pullPoint) {
		pulled = append(pulled, more...)
	}
	if n := l.CheckMessages(c.T, pulled); n > 0 {
		c.T.Fatalf("a PullPoint holds %d repeats", n)
	}
	l.CheckResources(c)
	c.T.Logf("%d messages and %d PullPoints survived; %d pushes were repeats", l.Count(), len(l.resources), repeats)
}
