package agent

import (
	"cmp"
	"maps"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

// An agent whose process has a goal measures its own work, and adds to the cost that an instance's messages carry.

// Usage is what an agent has done since it was last asked.
type Usage struct {
	sla.Work
	// Costs are those that instances had run up when they left the agent. The coordinator's are their whole costs.
	Costs sla.Average
}

type meter struct {
	usage Usage
	// engine is what the estimators say of this home.
	engine sla.Engine
	// Instances that began before fresh count for nothing.
	fresh time.Time
}

// bill is what a call has cost.
type bill struct {
	// path is that of its instance when it was asked for, and tried when the first try began.
	path         float64
	asked, tried time.Time
	// party is the URL, or the home of the instance.
	party                string
	calling, marshalling time.Duration
	bytes                int
	price                float64
}

func (b *bill) marshalSince(began time.Time) { b.marshalling += time.Since(began) }

// Usage returns that of an agent, which from now on reckons with an estimate of this home.
func (a *Agents) Usage(n Name, e sla.Engine) (u Usage) {
	w := a.worker(n)
	w.mu.Lock()
	defer w.mu.Unlock()
	u, w.usage, w.engine = w.usage, Usage{}, e
	return u
}

// Refresh has an agent's Usage leave out the costs of the instances that have begun by now.
func (a *Agents) Refresh(n Name) {
	w := a.worker(n)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fresh, w.usage.Costs = a.home.Now(), sla.Average{}
}

func (w *worker) gauges() meter {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.meter
}

// report counts what has been committed.
func (b *batch) report() {
	if b.goal != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.usage.Add(b.done.Work)
		b.usage.Costs.Sum += b.done.Costs.Sum
		b.usage.Costs.Count += b.done.Costs.Count
	}
}

func (s *state) cost() *engine.Cost { return cmp.Or(s.instance.GetCost(), s.run.GetCost()) }

func (s *state) setCost(c *engine.Cost) {
	if s.instance != nil {
		s.instance.Cost = c
	} else {
		s.run.Cost = c
	}
}

// costOf returns nil unless a state's is by the goal that holds now.
func (b *batch) costOf(s *state) *engine.Cost {
	c := s.cost()
	if c == nil || b.goal == nil || c.Weights != b.goal.tag {
		return nil
	} else if c.Shares == nil {
		c.Shares = map[string]float64{}
	}
	return c
}

// spend adds to this agent's share.
func (b *batch) spend(s *state, costs sla.Costs) {
	if c := b.costOf(s); c != nil && b.goal.Weights.Weigh(costs) != 0 {
		c.Shares[b.Agent] += b.goal.Weights.Weigh(costs)
	}
}

// lengthen has the path be no shorter than one that has taken some more time.
func (b *batch) lengthen(s *state, from float64, times sla.Costs) {
	if c := b.costOf(s); c != nil {
		c.Path = max(c.Path, from+b.goal.Weights.Weigh(times))
	}
}

// aroundMessage is about what a head, a topic and an id add to one.
const aroundMessage = 300

func crossing(m proto.Message) sla.Costs {
	return sla.Costs{sla.MessageRate: 1, sla.MessageSize: float64(aroundMessage + proto.Size(m))}
}

// doorName stands for the door among the coordinator's neighbours.
func (b *batch) doorName() string { return Name{Origin: b.Origin}.String() }

func (b *batch) meterArrival(s *state, head *Head) {
	if b.goal == nil {
		return
	}
	sender, remote := cmp.Or(head.Sender, b.doorName()), head.SentFrom != "" && head.SentFrom != b.config.Name
	if sender != b.String() {
		b.done.Agents.Add(sender, sla.Flow{Messages: 1, Received: 1, Bytes: crossing(head.Message)[sla.MessageSize]})
	}
	first := s.instance != nil && !s.was && !s.changed || s.run != nil && s.run.Place == nil
	if first {
		b.done.Runs++
	}
	if s.cost() == nil && (first && s.instance != nil || s.run != nil && head.Cost.GetWeights() == b.goal.tag) {
		s.setCost(&engine.Cost{Weights: b.goal.tag, Path: -1e9}) // which what follows replaces, even if this clock is behind the sender's
	}
	c := b.costOf(s)
	if c == nil {
		return
	}
	if head.Cost.GetWeights() == c.Weights {
		for agent, share := range head.Cost.Shares {
			c.Shares[agent] = max(c.Shares[agent], share)
		}
	}
	e, transit := b.gauges().engine, b.home.Now().Sub(time.Unix(0, head.SentAt)).Seconds()
	if remote {
		b.lengthen(s, head.Cost.GetPath(), sla.Costs{sla.MessageLatency: transit + e.Ahead[head.SentFrom]})
	} else {
		b.lengthen(s, head.Cost.GetPath(), sla.Costs{sla.TaskComplexity: transit})
	}
	if first {
		b.spend(s, sla.Costs{sla.EngineLoad: e.Load, sla.EngineResources: e.Busy})
	}
	if remote && head.Sender == "" {
		b.spend(s, crossing(head.Message))
	}
}

func (b *batch) meterStep(s *state, took time.Duration) {
	if s.stepped = time.Now(); b.goal != nil {
		b.done.Steps++
		b.done.Computing += took.Seconds()
		b.lengthen(s, s.cost().GetPath(), sla.Costs{sla.TaskComplexity: took.Seconds()})
	}
}

func (b *batch) meterCall(s *state, made *call) {
	if b.goal == nil {
		return
	}
	calling, marshalling := made.calling.Seconds(), made.marshalling.Seconds()
	b.done.Calling, b.done.Marshalling, b.done.Price = b.done.Calling+calling, b.done.Marshalling+marshalling, b.done.Price+made.price
	spent := sla.Costs{sla.Price: made.price}
	if made.party != "" {
		b.done.Services.Add(made.party, sla.Flow{Messages: 2, Bytes: float64(made.bytes)})
		if !sla.IsURL(made.party) && made.party != b.config.Name {
			spent[sla.MessageRate], spent[sla.MessageSize] = 2, float64(made.bytes)
		}
	}
	b.spend(s, spent)
	trip, whole := min(calling, b.gauges().engine.Trips[made.party]), time.Since(cmp.Or(made.asked, made.began)).Seconds()
	b.lengthen(s, made.path, sla.Costs{
		sla.ServiceLatency: trip, sla.ServiceExecution: calling - trip, sla.Marshalling: marshalling, sla.TaskComplexity: max(0, whole-calling-marshalling),
	})
}

// meterLetter returns the cost that a message is to carry.
func (b *batch) meterLetter(s *state, to Name, m *engine.Message) *engine.Cost {
	if b.goal == nil || m.Forget {
		return nil
	} else if to != b.Name {
		b.meterSent(s, to, crossing(m))
	}
	if c := b.costOf(s); c != nil {
		return &engine.Cost{Weights: c.Weights, Path: c.Path, Shares: maps.Clone(c.Shares)}
	}
	return nil
}

func (b *batch) meterSent(s *state, to Name, costs sla.Costs) {
	b.done.Agents.Add(to.String(), sla.Flow{Messages: 1, Bytes: costs[sla.MessageSize]})
	if b.Where(to).Home != b.config.Name {
		b.spend(s, costs)
	}
}

// meterEnd has an instance that has timed out count with all the time that it has waited, which no message has brought.
func (b *batch) meterEnd(s *state, f *data.Fault) {
	if f.GetSpace() == data.Space && f.GetLocal() == "processTimeout" {
		b.lengthen(s, 0, sla.Costs{sla.ServiceExecution: b.home.Now().Sub(birthOf(s.instance.Id)).Seconds()})
	}
}

// meterReply ends the measuring of a response time. Other costs run on to the end of the instance.
func (b *batch) meterReply(s *state, r engine.Reply) {
	if b.goal == nil {
		return
	}
	b.meterSent(s, Name{Origin: b.Origin}, crossing(&engine.Answer{Parts: r.Parts}))
	if trip := b.gauges().engine.Trips[b.Origin]; !b.isDoor() {
		b.lengthen(s, s.cost().GetPath(), sla.Costs{sla.MessageLatency: trip / 2})
	}
	if b.goal.Weights.Timed() {
		b.sample(s)
	}
}

// sample counts the cost of a state, which has none from then on.
func (b *batch) sample(s *state) {
	c := b.costOf(s)
	if c == nil {
		return
	}
	if s.setCost(nil); birthOf(s.place().Instance).Before(b.gauges().fresh) {
		return
	}
	b.done.Costs.Count++
	b.done.Costs.Sum += max(0, c.Path)
	for _, share := range c.Shares {
		b.done.Costs.Sum += share
	}
}
