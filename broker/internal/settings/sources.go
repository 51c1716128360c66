package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/units"
)

// SourcePrefix begins the key of a source among the manager's definitions, before its name.
const SourcePrefix = "source "

const maxSources = 20_000

// Source is one as the manager keeps it, in JSON.
type Source struct {
	resource.SourceTerms
	// Password is kept as it is, since both ways to sign in need that.
	Password string `json:"password,omitempty"`
	Home     string `json:"home"`
	Version  uint64 `json:"version"`
}

// ParseSource is the inverse of Encode.
func ParseSource(text string) (s Source, err error) {
	if json.Unmarshal([]byte(text), &s) != nil {
		return s, errors.New("it is unreadable") // the cause may quote a secret
	}
	return s, nil
}

// Encode returns what the manager keeps.
func (s Source) Encode() string {
	text, _ := json.Marshal(s) // it has nothing that JSON lacks
	return string(text)
}

// HomeIn returns the home that holds it: the oldest, if its own has been given up.
func (s Source) HomeIn(roster *manager.Roster) string {
	if homes := roster.Homes(); roster.Gone(s.Home) && len(homes) > 0 {
		return homes[0].Name
	}
	return s.Home
}

// Place gives it the home of a node.
func (s *Source) Place(roster *manager.Roster, node string) error {
	g := roster.HomeOf(roster.Named(node).GetId())
	if roster.Named(node) == nil || g == nil {
		return fmt.Errorf("there is no node %.80q that has a home: see \"belfry node list\"", node)
	}
	s.Home = g.Name
	return nil
}

// Complete checks what an operator has said of a source, and gives an address without a scheme one.
func (s *Source) Complete(name string) error {
	s.URL, s.Callback = strings.TrimSpace(s.URL), strings.TrimRight(strings.TrimSpace(s.Callback), "/")
	if s.URL != "" && !strings.Contains(s.URL, "://") {
		s.URL = "http://" + s.URL
	}
	return cmp.Or(resource.CheckSourceName(name), s.checkAddresses(), s.checkCredentials(), s.checkSubscription(),
		oneOf("mode", s.Mode, resource.Modes), oneOf("sign-in", s.SignIn, resource.SignIns), oneOf("rewrite", s.Rewrite, resource.Rewrites))
}

func oneOf(what, value string, values []string) error {
	if value != "" && !slices.Contains(values, value) {
		return fmt.Errorf("%s is %.40q, and none of %s", what, value, strings.Join(values, ", "))
	}
	return nil
}

func (s *Source) checkAddresses() error {
	const most = 2048
	switch {
	case s.URL == "":
		return errors.New("it needs a url, such as http://192.168.1.64")
	case len(s.URL) > most || len(s.Callback) > most:
		return fmt.Errorf("an address is longer than the limit of %d bytes", most)
	case strings.HasPrefix(strings.ToLower(s.URL), "rtsp"):
		return errors.New("that is the address of its video: give that of its ONVIF service, such as http://192.168.1.64")
	case secret.Hide(s.URL) != s.URL:
		return errors.New("its url has a password: give the user and the password apart from it")
	case s.Callback != "" && (outbound.Check(s.Callback) != nil || strings.ContainsAny(s.Callback, "?#")):
		return fmt.Errorf("its callback is %.80q, and not the broker's URL, such as http://192.168.1.10:8470", secret.Hide(s.Callback))
	}
	return outbound.Check(s.URL)
}

func (s *Source) checkCredentials() error {
	const most = 1024
	switch {
	case s.User == "" && s.Password != "":
		return errors.New("a password needs a user")
	case len(s.User) > most || len(s.Password) > most:
		return fmt.Errorf("the user or the password is longer than the limit of %d bytes", most)
	case strings.ContainsFunc(s.User+s.Password, unicode.IsControl):
		return errors.New("the user or the password has more than one line, or a control character")
	}
	return nil
}

func (s *Source) checkSubscription() error {
	if lease, err := units.ParseDuration(s.Lease); s.Lease != "" && (err != nil || lease < 2*time.Second || lease > 24*time.Hour) {
		return fmt.Errorf("its lease is %.40q, and not a duration from 2s to 24h", s.Lease)
	}
	_, err := s.Selection()
	return err
}

// Selection returns the filter of its subscription.
func (s *Source) Selection() ([]topics.Expression, error) {
	const most = 4096
	if s.Topics == "" {
		return nil, nil
	} else if len(s.Topics) > most {
		return nil, fmt.Errorf("its topics are longer than the limit of %d bytes", most)
	}
	e, err := topics.ParseText(s.Topics)
	return []topics.Expression{e}, err
}

func (r *Rules) addSource(name, text string) error {
	s, err := ParseSource(text)
	if err != nil {
		return fmt.Errorf("the source %.80q: %w", name, err)
	} else if len(r.Sources) == maxSources {
		return fmt.Errorf("there would be more than the limit of %d sources", maxSources)
	}
	r.Sources[name] = s
	return nil
}
