package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
)

// These pace the starter and the mover.
const instanceEvery, moveEvery = 50 * time.Millisecond, 200 * time.Millisecond

// Each instance has a join, a loop and a timer, and then publishes all that its partners have said.
var (
	links      = []string{"a", "b", "c", "done"}
	activities = partner.Ask("a", "$in", "a") + partner.Ask("b", "$in", "b") + partner.Ask("c", "concat($a, $b)", "c") +
		"<repeatUntil><sequence>" + partner.Ask("a", "$c", "a") + partner.Ask("c", "$a", "c") + "</sequence><condition>contains($c, 'cacac')</condition></repeatUntil>" +
		"<wait><for>'PT0.1S'</for></wait>" + partner.Tell("done", "$c")
)

func resultOf(text string) string { return text + "a" + text + "bcacac" }

// Ballast is how many instances Load adds. They are too large to move in one piece.
const Ballast, ballastBytes = 3, 700 << 10

// Workflows is a process whose agents are at several nodes. A topic starts its instances, and another has their results.
type Workflows struct {
	Name    string
	starter *sdk.Client
	// pacing ends with Stop, which waits for those who start instances and move agents.
	pacing context.Context
	stop   context.CancelFunc
	busy   sync.WaitGroup
	moves  int
	// held tells of a call for the ballast.
	held chan struct{}

	mu sync.Mutex
	// started has the text of each instance, ids the MessageID of each call, and finished counts each result.
	started  []string
	ids      map[string]string
	finished map[string]int
}

// StartWorkflows begins instances until Stop is called. If they are restless, it also moves their agents at random.
func (w *Workload) StartWorkflows(ctx context.Context, seed uint64, restless bool) (*Workflows, error) {
	dice := rand.New(rand.NewPCG(seed, 2))
	f, at := &Workflows{Name: fmt.Sprint("flow", seed), held: make(chan struct{}), ids: map[string]string{}, finished: map[string]int{}}, pick(dice, w.sites)
	f.pacing, f.stop = context.WithCancel(ctx)
	protocols := plan.Protocols
	if !restless { // so somebody else moves the agents, and needs some
		protocols = []plan.Protocol{plan.Auto}
	}
	server := httptest.NewServer(w.lossyConsumer(partner.Service(func(m partner.Message) (string, bool) {
		answer := m.Text("") + m.Path[1:]
		if len(answer) > ballastBytes && m.Path == "/a" {
			select {
			case f.held <- struct{}{}:
			case <-f.pacing.Done():
			}
			<-f.pacing.Done()
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if id := f.ids[answer]; id != "" && id != m.Header.MessageID {
			w.fail(fmt.Errorf("the call for %.80s has come as %s and as %s, so a step has happened twice", answer, id, m.Header.MessageID))
		}
		f.ids[answer] = m.Header.MessageID
		return partner.Text(answer), true
	})))
	context.AfterFunc(ctx, server.Close)
	settings := fmt.Sprintf("name: %s\nprotocol: %s\ntopics: %[1]s/start\npartners:\n  done: {topic: %[1]s/done}\n", f.Name, pick(dice, protocols))
	for _, link := range links[:3] {
		settings += fmt.Sprintf("  %s: {address: '%s/%[1]s', node: %[3]s, read-only: ask, timeout: 1h}\n", link, server.URL, pick(dice, w.sites).Name)
	}
	if _, err := partner.Deploy(ctx, at.URL, partner.Echoing("tell", links, activities, settings)); err != nil {
		return nil, err
	}
	results, err := pick(dice, w.sites).client.Subscribe(ctx, f.Name+"/done", func(_ context.Context, m wsn.Message) error {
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
	f.starter = pick(dice, w.sites).client
	f.busy.Go(func() {
		for number := 0; retry.Wait(f.pacing, instanceEvery) == nil; number++ {
			if err := f.start(ctx, fmt.Sprint(number)); err != nil {
				w.fail(fmt.Errorf("the SDK has given up on starting a workflow: %w", err))
			}
		}
	})
	if restless {
		f.busy.Go(func() {
			for retry.Wait(f.pacing, moveEvery) == nil {
				if f.Move(ctx, pick(dice, w.sites).URL, pick(dice, []string{f.Name, "a", "b", "c"}), pick(dice, w.sites).Name) == nil { // or a fault is in the way
					f.moves++
				}
			}
		})
	}
	return f, nil
}

func (f *Workflows) start(ctx context.Context, text string) error {
	f.mu.Lock()
	f.started = append(f.started, text)
	f.mu.Unlock()
	return f.starter.Publish(ctx, wsn.Message{Topic: wsn.Topic(f.Name + "/start"), Payload: wsn.Element{XML: []byte(partner.Text(text))}})
}

// Load starts the ballast, which stays at the coordinator and at the agent a until Stop. It returns when a has it.
func (f *Workflows) Load(ctx context.Context) error {
	for i := range Ballast {
		if err := f.start(ctx, strings.Repeat(fmt.Sprint("x", i), ballastBytes/2)); err != nil {
			return err
		}
	}
	for range Ballast {
		select {
		case <-f.held:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Move asks the node at a URL to move an agent.
func (f *Workflows) Move(ctx context.Context, url, agent, to string) error {
	var moved workflow.Moved
	err := rest.Call(ctx, http.MethodPost, f.path(url)+"/agents/"+agent+"/move?to="+to, nil, &moved)
	if err == nil && len(moved.From) == 0 {
		return errors.New("it is there already")
	}
	return err
}

// Find returns an error unless exactly one home says that it has an agent.
func (f *Workflows) Find(ctx context.Context, url, agent string) (place workflow.AgentMailbox, err error) {
	var r workflow.SLAReport
	var d workflow.ProcessDetails
	if err := errors.Join(rest.Call(ctx, http.MethodGet, f.path(url)+"/sla", nil, &r), rest.Call(ctx, http.MethodGet, f.path(url), nil, &d)); err != nil {
		return place, err
	}
	homes := slices.DeleteFunc(r.Agents, func(a workflow.AgentPlace) bool { return a.Agent != agent })
	i := slices.IndexFunc(d.Mailboxes, func(m workflow.AgentMailbox) bool {
		return len(homes) == 1 && m.Agent == agent && m.Node == homes[0].Node
	})
	if i < 0 || r.Unreached != nil {
		return place, fmt.Errorf("it is at %+v, and %v do not answer", homes, r.Unreached)
	}
	return d.Mailboxes[i], nil
}

func (f *Workflows) path(url string) string { return url + "/api/v1" + workflow.Path + f.Name }

// Stop begins no more instances, and returns how many there have been, and how many random moves.
func (f *Workflows) Stop() (instances, moves int) {
	f.stop()
	f.busy.Wait()
	return len(f.started), f.moves
}

// Check says why they are not all over, each with one right result and nothing left at any agent. It asks the node at a URL.
func (f *Workflows) Check(ctx context.Context, url string) error {
	var d workflow.ProcessDetails
	if err := rest.Call(ctx, http.MethodGet, f.path(url), nil, &d); err != nil {
		return err
	} else if d.Unreached != nil || slices.ContainsFunc(d.Mailboxes, func(m workflow.AgentMailbox) bool { return m.Kept+m.Backlog > 0 }) {
		return fmt.Errorf("the agents have %+v, and those of %v do not answer", d.Mailboxes, d.Unreached)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, text := range f.started {
		if count := f.finished[resultOf(text)]; count != 1 || len(f.finished) > len(f.started) {
			return fmt.Errorf("the result of instance %.20s has come %d times, and %d instances have had %d results", text, count, len(f.started), len(f.finished))
		}
	}
	return rest.Call(ctx, http.MethodDelete, f.path(url), nil, new(struct{}))
}
