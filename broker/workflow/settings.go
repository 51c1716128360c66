package workflow

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/data"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

const (
	maxSettingsBytes = 256 << 10
	// usualPatience is how long a call is tried.
	usualPatience = time.Minute
)

// Settings are what a deployment says beside the process.
type Settings struct {
	Name, Node      string
	Protocol        plan.Protocol
	FirstProposal   bool
	Timeout         time.Duration
	AbortIf         []*bpel.Expression
	CallersMayAbort bool
	// Topics has the expressions whose messages are given to the process.
	Topics []topics.Expression
	// Partners has each partner link that has a partnerRole.
	Partners map[string]*Partner
}

// Partner has one of Address, Service and Topic, unless the process assigns its address.
type Partner struct {
	Address, Service string
	Topic            wsn.Topic
	// Node is where the agent of an Address begins, and Policy how the instance of a Service is chosen.
	Node     string
	Policy   balance.Policy
	ReadOnly []string
	Timeout  time.Duration
}

type settingsReader struct {
	yamlfile.Reader
	process *bpel.Process
}

// readSettings takes YAML, which may be empty, and checks it against the process.
func readSettings(text string, p *bpel.Process) (*Settings, error) {
	_, root, err := yamlfile.Parse([]byte(text), maxSettingsBytes)
	if err != nil {
		return nil, err
	}
	r := &settingsReader{process: p}
	keys := r.Keys(root, "the file", "name", "node", "protocol", "binding", "timeout", "abort-if", "callers-may-abort", "topics", "partners")
	s := &Settings{
		Name: p.Name, Node: r.Word(keys["node"], "node"), Timeout: r.duration(keys["timeout"], 0), Partners: map[string]*Partner{},
		Protocol:        choice(r, keys["protocol"], "protocol", plan.Protocols...),
		FirstProposal:   choice(r, keys["binding"], "binding", plan.Early, plan.FirstProposal) == plan.FirstProposal,
		CallersMayAbort: slices.Contains([]string{"true", "yes"}, choice(r, keys["callers-may-abort"], "value of callers-may-abort", "true", "false", "yes", "no")),
	}
	if name := r.Word(keys["name"], "name"); name != "" {
		s.Name = name
	}
	for _, item := range r.OneOrMore(keys["abort-if"], "abort-if") {
		x, err := p.AbortCondition(r.Word(item, "a condition"), nil)
		s.AbortIf = append(s.AbortIf, x)
		r.Check(item, err)
	}
	for _, item := range r.OneOrMore(keys["topics"], "topics") {
		e, err := topics.ParseText(r.Word(item, "a topic"))
		s.Topics = append(s.Topics, e)
		r.Check(item, err)
	}
	for _, link := range p.Partners {
		if s.Partners[link.Name] = (&Partner{Timeout: usualPatience}); isHTTP(link.PartnerRole.Address) { // and not a placeholder
			s.Partners[link.Name].Address = link.PartnerRole.Address
		}
	}
	for _, pair := range r.Pairs(keys["partners"], "partners") {
		r.partner(s, pair)
	}
	if r.Err != nil {
		return nil, r.Err
	} else if err := services.CheckName("a process", s.Name); err != nil {
		return nil, fmt.Errorf("%w: give it another with the key name", err)
	}
	return s, nil
}

// choice returns the first if none is given.
func choice[T ~string](r *settingsReader, at *yaml.Node, what string, valid ...T) T {
	word := T(strings.Replace(strings.ToLower(r.Word(at, what)), "centralized", "centralised", 1))
	if word == "" {
		return valid[0]
	} else if !slices.Contains(valid, word) {
		r.Failf(at, "the %s is %.40q, and none of %v", what, word, valid)
	}
	return word
}

func (r *settingsReader) duration(at *yaml.Node, usual time.Duration) time.Duration {
	text := r.Word(at, "timeout")
	if text == "" {
		return usual
	}
	d, err := units.ParseDuration(text)
	if err != nil || d <= 0 {
		r.Failf(at, "the timeout is %.40q, and not a duration such as 30s", text)
	}
	return d
}

func (r *settingsReader) partner(s *Settings, pair yamlfile.Pair) {
	i := slices.IndexFunc(r.process.Partners, func(link *bpel.PartnerLink) bool { return link.Name == pair.Name })
	if i < 0 {
		r.Failf(pair.Key, "the process has no partner %.80q: it has %v", pair.Name, slices.Sorted(maps.Keys(s.Partners)))
		return
	}
	keys := map[string]*yaml.Node{"address": pair.Value}
	if yamlfile.Resolve(pair.Value).Kind != yaml.ScalarNode {
		keys = r.Keys(pair.Value, "a partner", "address", "service", "topic", "node", "policy", "read-only", "timeout")
	}
	p, portType := s.Partners[pair.Name], r.process.Partners[i].PartnerRole
	p.Node, p.Timeout = r.Word(keys["node"], "node"), r.duration(keys["timeout"], p.Timeout)
	r.target(p, pair, keys)
	if policy := r.Word(keys["policy"], "policy"); policy != "" {
		var err error
		p.Policy, err = balance.Parse(policy)
		r.Check(keys["policy"], err)
	}
	for _, item := range r.OneOrMore(keys["read-only"], "read-only") {
		switch name := r.Word(item, "an operation"); {
		case slices.ContainsFunc(portType.Operations, func(o *bpel.Operation) bool { return o.Name == name }):
			p.ReadOnly = append(p.ReadOnly, name)
		case slices.Contains([]string{"*", "true", "yes"}, strings.ToLower(name)):
			p.ReadOnly = append(p.ReadOnly, "*")
		case !slices.Contains([]string{"false", "no"}, strings.ToLower(name)):
			r.Failf(item, "the port type %s has no operation %.80q", portType.Name.Local, name)
		}
	}
}

func (r *settingsReader) target(p *Partner, pair yamlfile.Pair, keys map[string]*yaml.Node) {
	address, service, topic := r.Word(keys["address"], "address"), r.Word(keys["service"], "service"), r.Word(keys["topic"], "topic")
	switch all := address + service + topic; {
	case all != address && all != service && all != topic:
		r.Failf(pair.Key, "a partner has only one of address, service and topic")
	case p.Node != "" && all != address, keys["policy"] != nil && service == "":
		r.Failf(pair.Key, "node goes only with an address, and policy only with a service, whose agent begins where its instance is advertised")
	case address != "":
		if p.Address = address; !isHTTP(address) {
			r.Failf(keys["address"], "the address %.200q is no http or https URL", address)
		}
	case service != "":
		p.Address, p.Service = "", service
		r.Check(keys["service"], services.CheckName("a service", service))
	case topic != "":
		p.Address, p.Topic = "", wsn.Topic(topic)
		if steps, err := p.Topic.Steps(); err != nil || steps[0].Space == data.Space {
			r.Failf(keys["topic"], "%.200q is no topic to publish on, such as {urn:shop}orders/done", topic)
		}
		for _, a := range r.process.Activities {
			if m := a.Message; a.Kind == bpel.Invoke && m.Partner.Name == pair.Name && (m.Operation.Output != nil || len(m.Operation.Input.Parts) != 1) {
				r.Failf(pair.Key, "a topic takes one-way messages of one part, and the operation %s has others", m.Operation.Name)
			}
		}
	}
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}
