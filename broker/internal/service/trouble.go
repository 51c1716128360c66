package service

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/status"
	"github.com/belfry-mq/belfry/wsn/services"
)

// Troubles returns the services that take no calls. Each is named by the home of its first instance, and by those at which calls wait.
func (s *Services) Troubles() (problems []status.Problem) {
	v, waiting := s.view(), map[string]int64{}
	for _, p := range s.home.OwnPullPoints() {
		if name, _ := queueNamed(p.Name); strings.HasPrefix(p.Name, queuePrefix) {
			waiting[name] += s.home.Mailbox(p.Mailbox).Count()
		}
	}
	for _, name := range s.directory.names() {
		c, all := s.directory.contract(name), v.ranked(name, Choice{})
		first := slices.IndexFunc(all, func(e *entry) bool { return !v.place(e.home).down })
		if c == nil || waiting[name] == 0 && (first < 0 || all[first].home != s.config.Name) {
			continue
		}
		p := status.Problem{What: "the service " + name, Resource: services.Path + name}
		missing := slices.IndexFunc(c.terms.GetVia(), func(via string) bool { return roles[via] == "" && !isURL(via) && s.directory.contract(via) == nil })
		switch {
		case len(v.live(name, Choice{})) == 0:
			p.What += " has no live instance"
			if waiting[name] > 0 {
				p.What += fmt.Sprintf(" for its waiting calls (%d)", waiting[name])
			}
			p.What += ": " + v.whyNone(name, Choice{})
		case missing >= 0:
			p.What, p.Advice = p.What+" is called via "+c.terms.Via[missing]+", which is not advertised", `advertise that, or correct it with "belfry service set"`
		default:
			continue
		}
		problems = append(problems, p)
	}
	return problems
}

// ranked is offered in a fixed order, with those last that are denied.
func (v view) ranked(service string, c Choice) []*entry {
	key := func(e *entry) string { return fmt.Sprint(v.state(e) == services.Denied, e.Id) }
	return slices.SortedFunc(slices.Values(v.offered(service, c)), func(a, b *entry) int { return cmp.Compare(key(a), key(b)) })
}

// whyNone says why no instance is live.
func (v view) whyNone(service string, c Choice) string {
	offered := v.ranked(service, c)
	if len(offered) == 0 && (c.Scope != "" || c.Instance != "") {
		return "none is advertised within what the call asks for"
	} else if len(offered) == 0 {
		return "none is advertised"
	}
	e := offered[0]
	cause := strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", e.Id, v.state(e), v.lastError(e)), ": ")
	if len(offered) > 1 {
		cause += fmt.Sprintf(" (the first of %d)", len(offered))
	}
	return cause
}

func (v view) lastError(e *entry) string {
	if v.state(e) == services.Denied {
		return fmt.Sprintf("its owner %s has no --serve right for it", e.Owner)
	}
	return e.Health.GetFailure()
}
