package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// instanceEvery paces the starter.
const instanceEvery = 50 * time.Millisecond

// Each instance has a join, a loop and a timer, and then publishes all that its partners have said.
var (
	links      = []string{"a", "b", "c", "done"}
	activities = partner.Ask("a", "$in", "a") + partner.Ask("b", "$in", "b") + partner.Ask("c", "concat($a, $b)", "c") +
		"<repeatUntil><sequence>" + partner.Ask("a", "$c", "a") + partner.Ask("c", "$a", "c") + "</sequence><condition>contains($c, 'cacac')</condition></repeatUntil>" +
		"<wait><for>'PT0.1S'</for></wait>" + partner.Tell("done", "$c")
)

func resultOf(number int) string { return fmt.Sprintf("%da%[1]dbcacac", number) }

// Workflows is a process whose agents are at several nodes. A topic starts its instances, and another has their results.
type Workflows struct {
	name     string
	stop     context.CancelFunc
	starting sync.WaitGroup
	started  int

	mu sync.Mutex
	// ids has the MessageID of each call, and finished counts each result.
	ids      map[string]string
	finished map[string]int
}

// StartWorkflows begins instances until Stop is called.
func (w *Workload) StartWorkflows(ctx context.Context, seed uint64) (*Workflows, error) {
	dice := rand.New(rand.NewPCG(seed, 2))
	f, at := &Workflows{name: fmt.Sprint("flow", seed), ids: map[string]string{}, finished: map[string]int{}}, pick(dice, w.sites)
	server := httptest.NewServer(w.lossyConsumer(partner.Service(func(m partner.Message) (string, bool) {
		answer := m.Text("") + m.Path[1:]
		f.mu.Lock()
		defer f.mu.Unlock()
		if id := f.ids[answer]; id != "" && id != m.Header.MessageID {
			w.fail(fmt.Errorf("the call for %s has come as %s and as %s, so a step has happened twice", answer, id, m.Header.MessageID))
		}
		f.ids[answer] = m.Header.MessageID
		return partner.Text(answer), true
	})))
	context.AfterFunc(ctx, server.Close)
	settings := fmt.Sprintf("name: %s\nprotocol: %s\ntopics: %[1]s/start\npartners:\n  done: {topic: %[1]s/done}\n", f.name, pick(dice, plan.Protocols))
	for _, link := range links[:3] {
		settings += fmt.Sprintf("  %s: {address: '%s/%[1]s', node: %[3]s, read-only: ask, timeout: 1h}\n", link, server.URL, pick(dice, w.sites).Name)
	}
	if _, err := partner.Deploy(ctx, at.URL, partner.Echoing("tell", links, activities, settings)); err != nil {
		return nil, err
	}
	results, err := pick(dice, w.sites).client.Subscribe(ctx, f.name+"/done", func(_ context.Context, m wsn.Message) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		var text string
		err := m.Payload.Decode(&text)
		f.finished[text]++
		return err
	}, lasting)
	if err != nil {
		return nil, err
	}
	w.serving.Go(func() { _ = results.Wait() }) // or results are missed
	pacing, stop := context.WithCancel(ctx)
	starter := pick(dice, w.sites).client
	f.stop = stop
	f.starting.Go(func() {
		for ; retry.Wait(pacing, instanceEvery) == nil; f.started++ {
			if err := starter.Publish(ctx, wsn.Message{Topic: wsn.Topic(f.name + "/start"), Payload: wsn.Element{XML: []byte(partner.Text(fmt.Sprint(f.started)))}}); err != nil {
				w.fail(fmt.Errorf("the SDK has given up on starting a workflow: %w", err))
			}
		}
	})
	return f, nil
}

// Stop begins no more instances, and returns how many there have been.
func (f *Workflows) Stop() int {
	f.stop()
	f.starting.Wait()
	return f.started
}

// Check says why they are not all over, each with one right result and nothing left at any agent. It asks the node at a URL.
func (f *Workflows) Check(ctx context.Context, url string) error {
	var d workflow.ProcessDetails
	if err := rest.Call(ctx, http.MethodGet, url+"/api/v1"+workflow.Path+f.name, nil, &d); err != nil {
		return err
	} else if d.Unreached != nil || slices.ContainsFunc(d.Mailboxes, func(m workflow.AgentMailbox) bool { return m.Kept+m.Backlog > 0 }) {
		return fmt.Errorf("the agents have %+v, and those of %v do not answer", d.Mailboxes, d.Unreached)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for number := range f.started {
		if count := f.finished[resultOf(number)]; count != 1 || len(f.finished) > f.started {
			return fmt.Errorf("the result of instance %d has come %d times, and %d instances have had %d results", number, count, f.started, len(f.finished))
		}
	}
	return rest.Call(ctx, http.MethodDelete, url+"/api/v1"+workflow.Path+f.name, nil, new(struct{}))
}
