package broker

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// Source is an ONVIF device, or another producer, that the broker subscribes to. All but Name and URL is optional.
type Source struct {
	Name, URL string
	// User signs in with the password in a file or an environment variable.
	User, PasswordFile, PasswordVariable string
	// SignIn is token, digest or basic. The default is a token, and a digest too if that is asked for.
	SignIn string
	// Mode is pull or push. The default is to pull from a device.
	Mode string
	// Callback is the broker's URL as a source that pushes reaches it.
	Callback string
	// Rewrite is none, host or all: how much of URL goes into the addresses that the source hands out.
	Rewrite string
	// Topics is an expression for those to subscribe to.
	Topics string
	// Lease is the lifetime to ask for.
	Lease time.Duration
	// LetExpire has the broker never send Unsubscribe.
	LetExpire bool
	// Node names the one whose home is to hold it. The default is the oldest home of this node's cluster.
	Node string
}

// definition returns one that has no home yet.
func (s Source) definition() (d settings.Source, err error) {
	d.SourceTerms = resource.SourceTerms{
		URL: s.URL, User: s.User, Mode: s.Mode, SignIn: s.SignIn, Rewrite: s.Rewrite, Callback: s.Callback, Topics: s.Topics, LetExpire: s.LetExpire,
	}
	if s.Lease != 0 {
		d.Lease = s.Lease.String()
	}
	switch {
	case s.PasswordFile != "" && s.PasswordVariable != "" || (s.User == "") != (s.PasswordFile+s.PasswordVariable == ""):
		err = errors.New("a user goes with either a password-file or a password-variable")
	case s.PasswordFile != "":
		d.Password, err = secret.ReadFile(s.PasswordFile)
	case s.PasswordVariable != "":
		d.Password, err = secret.ReadVariable(s.PasswordVariable)
	}
	if err = cmp.Or(err, d.Complete(s.Name)); err != nil {
		return d, fmt.Errorf("the source %.80q: %w", secret.Hide(s.Name), err)
	}
	return d, nil
}

func checkSources(sources []Source) (err error) {
	seen := map[string]bool{}
	for _, s := range sources {
		_, wrong := s.definition()
		if seen[s.Name] {
			wrong = fmt.Errorf("the source %.80q is given twice", s.Name)
		}
		seen[s.Name], err = true, errors.Join(err, wrong)
	}
	return err
}

// addSources has the manager store those of the Config. One that is there keeps its home, so that all nodes can have the same file.
func (b *Broker) addSources() error {
	stored, roster := b.currentRules().Sources, b.node.Roster()
	for _, s := range b.config.Sources {
		d, err := s.definition()
		if err != nil {
			return err
		}
		old := stored[s.Name]
		if d.Home, d.Version = old.Home, old.Version; s.Node != "" {
			err = d.Place(roster, s.Node)
		} else if d.Home == "" {
			d.Home, err = b.relay.First()
		}
		if err != nil {
			return fmt.Errorf("the source %q: %w", s.Name, err)
		} else if d != old {
			d.Version++
		}
		b.stored.Definitions[settings.SourcePrefix+s.Name] = d.Encode()
	}
	return nil
}

var sourcesMetric = prometheus.NewDesc("sources", "Sources, by their state.", []string{"state"}, nil)

// sourceStates counts the sources of the homes that the node leads.
type sourceStates struct{ *Broker }

func (sourceStates) Describe(to chan<- *prometheus.Desc) { to <- sourcesMetric }

func (m sourceStates) Collect(to chan<- prometheus.Metric) {
	m.collectStates(to, sourcesMetric, func(t *term) map[string]int { return t.sources.States() },
		resource.Connecting, resource.Following, resource.SourceFailing, resource.Denied)
}
