package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/broker/workflow/workflowtest"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// world runs one instance on four homes. Chance decides what happens next, but each path keeps its order.
type world struct {
	*rand.Rand
	*engine.Program
	instance *engine.Instance
	runs     map[string]*engine.Run
	paths    []*path
	called   map[string]bool
	services workflowtest.Services
	outcomes []string
	// bound has the instance at which each agent has made its calls, in each run.
	bound    map[string]string
	problems []string
}

type path struct {
	from    string
	to      *engine.Seat
	waiting [][]byte
}

func (*world) Now() time.Time                         { return time.Unix(1, 0) }
func (*world) Address(*bpel.PartnerLink, bool) string { return "" }

func (w *world) Bind(agent string) *engine.Seat {
	if agent == "" {
		return &engine.Seat{Home: "0"}
	}
	home := fmt.Sprint(w.IntN(4))
	return &engine.Seat{Home: home, Agent: agent, Instance: home}
}

func (w *world) send(from string, to *engine.Seat, m *engine.Message) {
	i := slices.IndexFunc(w.paths, func(p *path) bool { return p.from == from && proto.Equal(p.to, to) })
	if i < 0 {
		i, w.paths = len(w.paths), append(w.paths, &path{from: from, to: to})
	}
	encoded, _ := proto.Marshal(m)
	if w.paths[i].waiting = append(w.paths[i].waiting, encoded); m.Request == nil && w.IntN(10) == 0 { // as it might come after a move
		w.paths[i].waiting = append(w.paths[i].waiting, encoded)
	}
}

// stored returns a state as the next step reads it.
func stored[M proto.Message](m M) M {
	encoded, _ := proto.Marshal(m)
	m = m.ProtoReflect().New().Interface().(M)
	_ = proto.Unmarshal(encoded, m)
	return m
}

// step reports whether there was one to take.
func (w *world) step() bool {
	if w.paths = slices.DeleteFunc(w.paths, func(p *path) bool { return len(p.waiting) == 0 }); len(w.paths) == 0 {
		return false
	}
	p, m := w.paths[w.IntN(len(w.paths))], new(engine.Message)
	_ = proto.Unmarshal(p.waiting[0], m)
	if p.waiting = p.waiting[1:]; m.Answer != nil && m.Answer.Parts != nil && p.from == m.Answer.Call {
		m.Answer = w.answer(m.Answer)
	}
	var out engine.Output
	var calls []*engine.Call
	if key := fmt.Sprint(p.to.Home, p.to.Agent, m.Place.GetSerial()); p.to.Agent != "" {
		w.runs[key] = stored(w.runs[key])
		out, calls = w.Serve(w.runs[key], m, w), w.runs[key].Calls()
	} else if w.instance = stored(w.instance); w.instance.Root != nil {
		out, calls = w.Coordinate(w.instance, m, w), w.instance.Calls()
	}
	for _, l := range out.Letters {
		w.send(p.to.Home+p.to.Agent, l.To, l.Message)
	}
	for _, r := range out.Replies {
		if r.Fault != nil {
			w.outcomes = append(w.outcomes, r.Fault.Local)
		} else {
			w.outcomes = append(w.outcomes, textOf(r.Parts[0]))
		}
	}
	for _, call := range calls {
		w.call(p.to, m.Place, call)
	}
	return true
}

// call has the partner get the request when its answer is next on its path.
func (w *world) call(from *engine.Seat, place *engine.Place, call *engine.Call) {
	if key := fmt.Sprint(from.Agent, place.GetSerial()); from.Agent != "" && w.bound[key] != "" && w.bound[key] != call.Instance {
		w.problems = append(w.problems, "two instances of "+from.Agent+" are called")
	} else {
		w.bound[key] = call.Instance
	}
	if !w.called[call.Id] {
		w.called[call.Id] = true
		request, _ := proto.Marshal(&engine.Message{Place: place, Answer: &engine.Answer{Call: call.Id, Parts: [][]byte{call.Parts[0], fmt.Append(nil, call.Activity)}}})
		w.paths = append(w.paths, &path{call.Id, from, [][]byte{request}})
	}
}

func (w *world) answer(asked *engine.Answer) *engine.Answer {
	value, _ := strconv.Atoi(textOf(asked.Parts[0]))
	activity, _ := strconv.Atoi(string(asked.Parts[1]))
	m := w.Activities[activity].Message
	if answer, ok := w.services.Answer(m.Partner.Name, m.Operation.Name, value); ok {
		return &engine.Answer{Call: asked.Call, Parts: [][]byte{element(answer)}}
	}
	return &engine.Answer{Call: asked.Call, Fault: &data.Fault{Space: "urn:t", Local: "refusal"}}
}

func element(value int) []byte { return fmt.Appendf(nil, `<value xmlns="urn:t">%d</value>`, value) }

func textOf(doc []byte) string {
	tree, _ := xpath.Parse(doc)
	return tree.Element().Text()
}

func start(p *engine.Program, seed uint64, input int) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), Program: p, runs: map[string]*engine.Run{}, called: map[string]bool{}, bound: map[string]string{}}
	request := &engine.Request{Id: "caller", Operation: engine.OperationOf(p.Inbound[0]), Parts: [][]byte{element(input)}}
	w.instance = p.Begin("instance", request, w.Now())
	w.send("caller", w.Bind(""), &engine.Message{Request: request})
	return w
}

// finish returns the one outcome, and checks that nothing is kept.
func (w *world) finish() (outcome string, err error) {
	for w.step() {
	}
	for key, run := range w.runs {
		if !proto.Equal(run, &engine.Run{Place: run.Place, Forgotten: true}) {
			w.problems = append(w.problems, fmt.Sprint(key, " keeps ", run))
		}
	}
	if len(w.outcomes) != 1 || w.instance.Root != nil || w.problems != nil {
		return "", fmt.Errorf("the outcomes are %v, the instance is %v, and the problems are %v", w.outcomes, w.instance, w.problems)
	}
	return w.outcomes[0], nil
}

func compile(t *testing.T, c *workflowtest.Case, o plan.Options) (*engine.Program, *plan.Outline) {
	t.Helper()
	process, err := bpel.Load("process.bpel", func(name string) ([]byte, error) { return []byte(c.Files[name]), nil })
	if err != nil {
		t.Fatal(err)
	}
	o.Partners = map[string]plan.Partner{}
	for _, name := range workflowtest.Partners {
		o.Partners[name] = plan.Partner{ReadOnly: workflowtest.ReadOnly, Dynamic: true}
	}
	compiled, explanation := plan.Compile(process, o)
	return &engine.Program{Process: process, Plan: stored(compiled)}, explanation
}

func seeds() uint64 {
	if n, err := strconv.ParseUint(os.Getenv("SEEDS"), 10, 64); err == nil {
		return n
	}
	return 60
}

func TestEveryProtocolDoesWhatASequentialRunDoes(t *testing.T) {
	t.Parallel()
	seen := map[string]uint64{}
	for seed := range seeds() {
		c := workflowtest.Generate(seed)
		for i, protocol := range plan.Protocols {
			p, explanation := compile(t, c, plan.Options{Protocol: protocol, FirstProposal: (seed+uint64(i))%2 == 0})
			workflowtest.Tally(seen, explanation)
			for input := range 2 {
				w := start(p, seed, input+2*i)
				outcome, err := w.finish()
				if err == nil {
					err = c.Check(input+2*i, outcome, &w.services)
				}
				if err != nil {
					t.Fatalf("seed %d, %s, input %d: %v\n%s", seed, protocol, input+2*i, err, c.Files["process.bpel"])
				}
			}
		}
	}
	if err := workflowtest.CheckTally(seen, seeds()); err != nil {
		t.Error(err)
	}
}

func TestACancelledInstanceLeavesNothingAtAnyAgent(t *testing.T) {
	t.Parallel()
	cancelled := 0
	for seed := range seeds() {
		p, _ := compile(t, workflowtest.Generate(seed), plan.Options{Protocol: plan.Protocols[seed%5], FirstProposal: seed%2 == 0})
		w := start(p, seed, 1)
		for range 1 + w.IntN(12) {
			w.step()
		}
		w.send("operator", w.Bind(""), &engine.Message{Cancel: data.Fatal("cancelled", "")})
		if outcome, err := w.finish(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		} else if outcome == "cancelled" {
			cancelled++
		}
	}
	if cancelled < int(seeds()/3) {
		t.Errorf("only %d were cancelled in time", cancelled)
	}
}
