package access

import (
	"slices"

	"github.com/belfry-mq/belfry/broker/account"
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

var roleNames = []string{"nobody", "client", "read-only", "admin"}

func (r Role) String() string { return roleNames[r] }

// Account is what somebody may do. It never changes.
type Account struct {
	Name Owner
	Role Role

	definition         Definition
	publish, subscribe rights
}

var anonymous = &Account{Name: Anonymous, Role: Admin}

func unrestricted(name Owner) *Account {
	if name == Anonymous {
		return anonymous
	}
	return &Account{Name: name, Role: Admin}
}

// System is the broker itself, which alone publishes on the system topics.
var System = unrestricted("belfry")

// Sources is the broker when it publishes what they have sent, which may be on any other topic.
var Sources = unrestricted(System.Name)

// SystemSpace is the namespace of the system topics. No wildcard selects them unless it names that.
const SystemSpace = "urn:belfry:1"

// IsSystem reports whether a topic is one of them.
func IsSystem(topic []wsn.Name) bool { return len(topic) > 0 && topic[0].Space == SystemSpace }

// NamesSystem reports whether an expression asks for some of them by their namespace.
func NamesSystem(e topics.Expression) bool {
	return slices.ContainsFunc(e.Paths(), func(p topics.Path) bool { return !p.AnySpace() && p.Space == SystemSpace })
}

// Limits returns the account's rate and quotas, among its other rights.
func (a *Account) Limits() *account.Rights { return &a.definition.Rights }

// MayPublish reports whether the account may publish on a topic, which is nil for a message without one.
func (a *Account) MayPublish(topic []wsn.Name) bool {
	return IsSystem(topic) == (a == System) && (a.Role == Admin || a.publish.allow(topic))
}

// MayRead is MayPublish for getting such a message.
func (a *Account) MayRead(topic []wsn.Name) bool { return a.Role == Admin || a.subscribe.allow(topic) }

// MayPublishSome reports whether the account may publish on some topic of each expression, or with none on any topic.
func (a *Account) MayPublishSome(of ...topics.Expression) bool {
	return a.Role == Admin || a.publish.touch(of)
}

// MayReadSome is MayPublishSome for reading.
func (a *Account) MayReadSome(of ...topics.Expression) bool {
	return a.Role == Admin || a.subscribe.touch(of)
}

// rights has some topics, as the branches of expressions.
type rights struct {
	ordinary, system []topics.Expression
	// all includes the messages without a topic.
	all bool
}

var everything, _ = topics.ParseText("*//.")

func (r *rights) add(e topics.Expression) {
	for branch := range e.Branches {
		if NamesSystem(branch) {
			r.system = append(r.system, branch)
		} else {
			r.ordinary, r.all = append(r.ordinary, branch), r.all || branch.Covers(everything)
		}
	}
}

func (r *rights) allow(topic []wsn.Name) bool {
	matches := func(e topics.Expression) bool { return e.Matches(topic) }
	if IsSystem(topic) {
		return slices.ContainsFunc(r.system, matches)
	}
	return r.all || len(topic) > 0 && slices.ContainsFunc(r.ordinary, matches)
}

func (r *rights) touch(expressions []topics.Expression) bool {
	for _, e := range expressions {
		if !r.touchOne(e) {
			return false
		}
	}
	return len(r.ordinary)+len(r.system) > 0
}

func (r *rights) touchOne(e topics.Expression) bool {
	for branch := range e.Branches {
		if NamesSystem(branch) && slices.ContainsFunc(r.system, branch.Overlaps) || !NamesSystem(branch) && slices.ContainsFunc(r.ordinary, branch.Overlaps) {
			return true
		}
	}
	return false
}
