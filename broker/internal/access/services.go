package access

import (
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// The last steps of a service's topics.
const (
	Calls   = "calls"
	Replies = "replies"
	Archive = "archive"
)

// AnyService stands for all in a right.
const AnyService = "*"

// ServiceTopic returns one of the system topics that a service has.
func ServiceTopic(service, step string) wsn.Topic {
	return wsn.Topic("{" + SystemSpace + "}services/" + service + "/" + step)
}

// MayCall reports whether the account may call a service, or with AnyService all.
func (a *Account) MayCall(service string) bool { return a.has(a.definition.Call, service) }

// MayServe is MayCall for advertising an instance, and setting the service's terms.
func (a *Account) MayServe(service string) bool { return a.has(a.definition.Serve, service) }

// MayControl is MayCall for passing calls on to the device of a source.
func (a *Account) MayControl(source string) bool { return a.has(a.definition.Control, source) }

// MaySee is MayCall for discovering it.
func (a *Account) MaySee(service string) bool {
	return a.Role >= ReadOnly || a.MayCall(service) || a.MayServe(service)
}

func (a *Account) has(right []string, service string) bool {
	return a.Role == Admin || slices.Contains(right, service) || slices.Contains(right, AnyService)
}

// addServices lets an account read what is put in its own PullPoints for some services. Nothing is published on those topics.
func (r *rights) addServices(names []string, step string) error {
	for _, name := range names {
		if err := services.CheckName("a service", name); err != nil && name != AnyService {
			return err
		}
		e, err := topics.ParseText(string(ServiceTopic(name, step)))
		if err != nil {
			return err
		}
		r.add(e)
	}
	return nil
}
