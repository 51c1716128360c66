package access

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Role is what an account may do through the admin API. A higher one includes the lower.
type Role int

// The roles.
const (
	Nobody   Role = iota // has not signed in
	Client               // has its own resources
	ReadOnly             // also sees everybody's, and the overlay
	Admin                // may do anything
)

// Account is what somebody may do. It never changes.
type Account struct {
	Name Owner
	Role Role

	publish, subscribe rights
}

func unrestricted(name Owner) *Account {
	return &Account{Name: name, Role: Admin, publish: rights{all: true}, subscribe: rights{all: true}}
}

// System is the broker itself, which alone publishes on the system topics.
var System = unrestricted("belfry")

// SystemSpace is the namespace of the system topics. No wildcard selects them unless it names that.
const SystemSpace = "urn:belfry:1"

// IsSystem reports whether a topic is one of them.
func IsSystem(topic []wsn.Name) bool { return len(topic) > 0 && topic[0].Space == SystemSpace }

// NamesSystem reports whether an expression asks for some of them by their namespace.
func NamesSystem(e topics.Expression) bool {
	return slices.ContainsFunc(e.Paths(), func(p topics.Path) bool { return !p.AnySpace() && p.Space == SystemSpace })
}

// MayPublish reports whether the account may publish on a topic, which is nil for a message without one.
func (a *Account) MayPublish(topic []wsn.Name) bool {
	return IsSystem(topic) == (a == System) && a.publish.allow(topic)
}

// MayRead is MayPublish for getting such a message.
func (a *Account) MayRead(topic []wsn.Name) bool { return a.Role == Admin || a.subscribe.allow(topic) }

// rights has some topics.
type rights struct {
	// all includes messages without a topic, and no system topic.
	all      bool
	patterns []topics.Expression
}

func (r rights) allow(topic []wsn.Name) bool {
	return r.all || slices.ContainsFunc(r.patterns, func(e topics.Expression) bool { return e.Matches(topic) })
}
