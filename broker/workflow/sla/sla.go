package sla

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// maxBytes bounds a file.
const maxBytes = 64 << 10

// The defaults of the paper's T_benefit and T_duration.
const usualBenefit, usualRest = 0.1, 30 * time.Second

// Coordinator is what people call the agent whose name is empty.
const Coordinator = "coordinator"

// SLA is what an operator wants of a process.
type SLA struct {
	Goal
	Pins []Pin
	// A move for the goal must gain so large a share, and wait so long after the agent's last.
	Benefit float64
	Rest    time.Duration
	// Moves is false if the goal is only watched.
	Moves bool
}

// Pin keeps an agent at a node, or in a cluster. One that does not say which has the name as both.
type Pin struct {
	// Agent is a partner link, the process, or Coordinator.
	Agent, Node, Cluster string
	Line                 int
}

// Allows reports whether a node will do.
func (p Pin) Allows(node, cluster string) bool {
	return p.Node != "" && node == p.Node || p.Cluster != "" && cluster == p.Cluster
}

// Place returns the name of the node or the cluster.
func (p Pin) Place() string { return cmp.Or(p.Node, p.Cluster) }

// Describe says what it names.
func (p Pin) Describe() string {
	switch {
	case p.Cluster == "":
		return fmt.Sprintf("node %.80q", p.Node)
	case p.Node == "":
		return fmt.Sprintf("cluster %.80q", p.Cluster)
	}
	return fmt.Sprintf("node or cluster %.80q", p.Node)
}

// AgentCalled returns the one among a process's agents that people mean by a name. The coordinator is "".
func AgentCalled(name, process string, agents []string) (string, error) {
	switch {
	case name != "" && slices.Contains(agents, name):
		return name, nil
	case name == Coordinator || name == process:
		return "", nil
	}
	others := slices.DeleteFunc(slices.Clone(agents), func(agent string) bool { return agent == "" })
	return "", fmt.Errorf("the process has no agent %.80q: it has %s", name, strings.Join(append([]string{Coordinator}, others...), ", "))
}

// PinsBy returns the pins by the names that a process has for its agents, and says which is of no agent.
func (s *SLA) PinsBy(process string, agents []string) (pins map[string]Pin, err error) {
	pins = map[string]Pin{}
	for _, p := range s.Pins {
		agent, unknown := AgentCalled(p.Agent, process, agents)
		if _, twice := pins[agent]; unknown != nil {
			err = cmp.Or(err, yamlfile.ErrorAt(p.Line, "%v", unknown))
		} else if pins[agent] = p; twice {
			err = cmp.Or(err, yamlfile.ErrorAt(p.Line, "the coordinator is pinned twice"))
		}
	}
	return pins, err
}

// Decode returns the text of a file, in whatever encoding, if that is a sound SLA.
func Decode(file []byte) (text string, err error) {
	if text, _, err = yamlfile.Parse(file, maxBytes); err == nil {
		_, err = Parse(text)
	}
	return text, err
}

// Parse reads YAML.
func Parse(text string) (*SLA, error) {
	_, root, err := yamlfile.Parse([]byte(text), maxBytes)
	if err != nil {
		return nil, err
	}
	r, s := new(reader), &SLA{Benefit: usualBenefit, Rest: usualRest, Moves: true}
	if root != nil && root.Kind == yaml.ScalarNode && root.Value != "" {
		r.Failf(root, `write the goal as "goal: least bandwidth", with a space after the colon`)
	}
	keys := r.Keys(root, "the SLA", "goal", "cost", "pins", "benefit", "rest", "move")
	sum := r.sum(keys["cost"])
	if at := keys["goal"]; at != nil {
		s.Goal, err = parseGoal(r.Text(at, "the goal"), sum)
		r.Check(at, err)
	} else if at := keys["cost"]; at != nil {
		r.Failf(at, `the weights need a goal, such as "goal: least cost"`)
	}
	for _, pair := range r.Pairs(keys["pins"], "pins") {
		s.Pins = append(s.Pins, r.pin(pair))
	}
	r.overrides(s, keys)
	if r.Err == nil && s.Aim == None && s.Pins == nil {
		return nil, yamlfile.ErrorAt(1, `the SLA has no goal and no pins: begin with such as "goal: least bandwidth"`)
	}
	return s, r.Err
}

type reader struct{ yamlfile.Reader }

func (r *reader) sum(at *yaml.Node) (weights Costs) {
	seen := map[int]bool{}
	for _, pair := range r.Pairs(at, "cost") {
		c, text := slices.Index(componentNames[:], hyphenated(pair.Name)), r.Word(pair.Value, "a weight")
		switch weight, err := strconv.ParseFloat(text, 64); {
		case text == "" && strings.Trim(pair.Name, "0123456789") == "":
			r.Failf(pair.Key, "a weight has a comma: write it with a point, as in 0.5")
		case c < 0:
			r.Failf(pair.Key, "the cost has %.60q, which is none of %s", pair.Name, strings.Join(componentNames[:], ", "))
		case seen[c]:
			r.Failf(pair.Key, "the cost has %s twice", Component(c))
		case err != nil || !(weight >= 0 && weight <= largest):
			r.Failf(pair.Value, "the weight of %s is %.40q, and not a number from 0 on, such as 1 or 0.5", Component(c), text)
		default:
			weights[c], seen[c] = weight, true
		}
	}
	if at != nil && weights == (Costs{}) {
		r.Failf(at, `the cost needs a weight above 0, such as "message-size: 1"`)
	}
	return weights
}

func (r *reader) pin(pair yamlfile.Pair) Pin {
	p := Pin{Agent: pair.Name, Line: pair.Key.Line}
	switch yamlfile.Resolve(pair.Value).Kind {
	case yaml.ScalarNode:
		p.Node = r.Word(pair.Value, "a pin")
		p.Cluster = p.Node
	case yaml.SequenceNode:
		r.Failf(pair.Key, "a pin names one node or one cluster, and no list")
	default:
		keys := r.Keys(pair.Value, "a pin", "node", "cluster")
		if p.Node, p.Cluster = r.Word(keys["node"], "node"), r.Word(keys["cluster"], "cluster"); p.Node != "" && p.Cluster != "" {
			r.Failf(pair.Key, "a pin has a node or a cluster, and not both")
		}
	}
	if p.Place() == "" {
		r.Failf(pair.Key, "the pin of %.80q needs the name of a node or a cluster", pair.Name)
	}
	return p
}

func (r *reader) overrides(s *SLA, keys map[string]*yaml.Node) {
	if text := r.Word(keys["benefit"], "benefit"); text != "" {
		digits, percent := strings.CutSuffix(text, "%")
		number, ok := positive(strings.TrimSpace(digits))
		if s.Benefit = number; percent {
			s.Benefit /= 100
		}
		if !ok || s.Benefit >= 1 {
			r.Failf(keys["benefit"], "the benefit is %.40q, and not a share between 0 and 100%%, such as 25%%", text)
		}
	}
	if text := r.Word(keys["rest"], "rest"); text != "" {
		var err error
		if s.Rest, err = duration(text); err != nil || s.Rest < time.Second {
			r.Failf(keys["rest"], "the rest is %.40q, and not a duration from 1s on, such as 5m", text)
		}
	}
	switch text := r.Word(keys["move"], "move"); strings.ToLower(text) {
	case "false", "no", "off":
		s.Moves = false
	case "true", "yes", "on", "":
	default:
		r.Failf(keys["move"], "move is %.40q, and neither true nor false", text)
	}
}

// Policy returns how the instance of a service is chosen, or "" for as usual. Where both count, a price of 1 is worth so many seconds.
func (g Goal) Policy() (policy balance.Policy, priceSeconds float64) {
	switch w := g.Weights; {
	case g.Aim == Maximise:
		return "", 0
	case w.Has(ServiceExecution):
		return balance.Fastest, w[Price] / w[ServiceExecution]
	case w.Has(Price) && w.Has(MessageLatency, ServiceLatency):
		return balance.Nearest, w[Price] / max(w[MessageLatency], w[ServiceLatency])
	case w.Has(Price):
		return balance.Cheapest, 0
	case w.Has(MessageRate, MessageSize, MessageLatency, ServiceLatency):
		return balance.Nearest, 0
	case w.Has(EngineLoad, EngineResources):
		return balance.LeastLoaded, 0
	}
	return "", 0
}
