package resource

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// PullPointSpec asks for a PullPoint. A subscription has the same settings, and more.
type PullPointSpec struct {
	Name  string `json:"name,omitempty" yaml:"name"`
	Owner string `json:"owner,omitempty" yaml:"owner"`
	// These are durations, such as 12h or 30d.
	Lifetime        string `json:"lifetime,omitempty" yaml:"lifetime"`
	MessageLifetime string `json:"message_lifetime,omitempty" yaml:"message_lifetime"`
}

// SubscriptionSpec asks for a subscription.
type SubscriptionSpec struct {
	PullPointSpec `yaml:",inline"`
	Consumer      string   `json:"consumer" yaml:"consumer" required:"true"`
	Topics        Patterns `json:"topics,omitempty" yaml:"topics"`
	Subtopics     *bool    `json:"include_subtopics,omitempty" yaml:"include_subtopics"`
	Filters       `yaml:",inline"`
	Start         `yaml:",inline"`
	Format        string `json:"format,omitempty" yaml:"format"`
	SOAPVersion   string `json:"soap_version,omitempty" yaml:"soap_version"`
	Raw           bool   `json:"raw,omitempty" yaml:"raw"`
	MaxBatch      int    `json:"max_batch,omitempty" yaml:"max_batch"`
	Gzip          bool   `json:"gzip,omitempty" yaml:"gzip"`
	Reliable      string `json:"reliable,omitempty" yaml:"reliable"`
	ReorderWindow string `json:"reorder_window,omitempty" yaml:"reorder_window"`
}

// Patterns is a topic expression. Written as a list, it selects what any item does.
type Patterns string

// UnmarshalJSON reads a string or a list of them.
func (p *Patterns) UnmarshalJSON(doc []byte) error {
	return p.read(func(v any) error { return json.Unmarshal(doc, v) })
}

// UnmarshalYAML is UnmarshalJSON for YAML.
func (p *Patterns) UnmarshalYAML(node *yaml.Node) error { return p.read(node.Decode) }

var errNoTopics = errors.New("topics is empty: leave it out to mean all")

func (p *Patterns) read(decode func(any) error) error {
	list := make([]string, 1)
	if decode(&list[0]) != nil && decode(&list) != nil {
		return errors.New("topics is neither a pattern nor a list of them")
	} else if len(list) == 0 {
		return errNoTopics
	}
	*p = Patterns(strings.Join(list, "|"))
	return nil
}

const maxNameBytes, maxExpressionBytes = 256, 4096

// Request checks the spec, and returns it as SOAP would have it.
func (s PullPointSpec) Request() (*soap.CreatePullPoint, error) {
	lifetime, badLifetime := positiveDuration("lifetime", s.Lifetime)
	messageLifetime, badMessageLifetime := positiveDuration("message_lifetime", s.MessageLifetime)
	request := &soap.CreatePullPoint{Name: s.Name}
	if lifetime > 0 {
		request.Termination.After = new(xsd.DurationOf(lifetime))
	}
	if messageLifetime > 0 {
		request.Lifetimes = soap.Lifetimes{"": messageLifetime}
	}
	return request, cmp.Or(checkName("name", s.Name), checkName("owner", s.Owner), badLifetime, badMessageLifetime)
}

// Request checks the spec, and returns it as SOAP would have it.
func (s SubscriptionSpec) Request() (*soap.Subscribe, error) {
	common, err := s.PullPointSpec.Request()
	if err = cmp.Or(err, s.check()); err != nil {
		return nil, err
	}
	request := &soap.Subscribe{
		Name: s.Name, Termination: common.Termination, Lifetimes: common.Lifetimes,
		Subtopics: s.Subtopics, CloudEvents: s.Format == CloudEvents, UseRaw: s.Raw, MaxBatch: s.MaxBatch, Gzip: s.Gzip,
	}
	if request.Consumer.Address = s.Consumer; s.Topics != "" {
		expression, err := topics.ParseText(string(s.Topics))
		if err != nil {
			return nil, fmt.Errorf("topics: %w", err)
		}
		request.Topics = []topics.Expression{expression}
	}
	var badReliable, badWindow, badStart error
	request.Queries, err = s.Queries()
	request.Reliable, badReliable = soap.ParseReliability(s.Reliable)
	request.ReorderWindow, badWindow = positiveDuration("reorder_window", s.ReorderWindow)
	request.Start, badStart = s.Start.Request(time.Now())
	return request, cmp.Or(err, badReliable, badWindow, badStart)
}

// Version returns that of SOAP which the consumer is to get.
func (s SubscriptionSpec) Version() soap.Version {
	if s.SOAPVersion == "1.2" {
		return soap.V12
	}
	return soap.V11
}

func (s SubscriptionSpec) check() error {
	switch {
	case s.Consumer == "":
		return errors.New("the consumer is missing: give the URL that messages are to go to")
	case s.Format != "" && s.Format != SOAP && s.Format != CloudEvents:
		return fmt.Errorf("the format is %.40q, and not %s or %s", s.Format, SOAP, CloudEvents)
	case s.SOAPVersion != "" && s.SOAPVersion != "1.1" && s.SOAPVersion != "1.2":
		return fmt.Errorf("the soap_version is %.40q, and not 1.1 or 1.2", s.SOAPVersion)
	case s.MaxBatch < 0:
		return errors.New("max_batch cannot be negative")
	case len(s.Topics) > maxExpressionBytes:
		return fmt.Errorf("the topics are longer than the limit of %d bytes", maxExpressionBytes)
	case !isText(s.Consumer):
		return errors.New("the consumer has a control character")
	}
	return nil
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func checkName(key, name string) error {
	if len(name) > maxNameBytes || !isText(name) || strings.TrimSpace(name) != name {
		return fmt.Errorf("the %s %.80q is longer than %d bytes, has a control character, or begins or ends with a space", key, name, maxNameBytes)
	}
	return nil
}

func positiveDuration(key, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	} else if d, err := units.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, fmt.Errorf("the %s is %.40q, and not a duration such as 90s, 12h or 7d", key, text)
}
