package health

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/losses"
)

// clip bounds a text that users may have had a hand in, and mends bad UTF-8.
func clip(text string) string {
	const most = 600
	runes := []rune(text)
	if len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return string(runes)
}

// discreet leaves out the parts of an address that may hold a secret.
func discreet(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return fmt.Sprintf("%.200s", u)
}

// about rounds a duration down to its largest unit.
func about(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprint(int(d.Hours()/24), "d")
	case d >= 2*time.Hour:
		return fmt.Sprint(int(d.Hours()), "h")
	case d >= 2*time.Minute:
		return fmt.Sprint(int(d.Minutes()), "m")
	}
	return fmt.Sprint(max(int(d.Seconds()), 1), "s")
}

func counted(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(count, " ", noun, "s")
}

func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprint(strings.Join(names[:most], ", "), " and ", len(names)-most, " more")
	}
	return strings.Join(names, ", ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// The kinds of losses.Loser.
const (
	aSubscription = "subscription"
	aPullPoint    = "pullpoint"
	aLink         = "link_to"
)

// nameOf returns what an operator knows a mailbox's holder by, and where the API has it.
func (w *Watch) nameOf(who losses.Loser) (name, resource string) {
	switch who.Kind {
	case aSubscription:
		s, _ := w.Home.Subscription(overseer, who.Name) // or it has just ended
		return "the subscription " + called(s.GetName(), who.Name), "/subscriptions/" + who.Name
	case aPullPoint:
		p, _ := w.Home.PullPoint(overseer, who.Name)
		return "the PullPoint " + called(p.GetName(), who.Name), "/pullpoints/" + who.Name
	case aLink:
		return fmt.Sprintf("the link from the %s to the %s", w.describe(w.Exchange.Name), w.describe(who.Name)), "/topology"
	}
	return "some mailboxes of the " + w.describe(w.Exchange.Name), ""
}

func called(name, id string) string {
	if name == "" {
		return id
	}
	return fmt.Sprintf("%.80q", name)
}

func (w *Watch) describe(shard string) string {
	if g := w.Node.Roster().Group(shard); g != nil {
		return g.Describe()
	}
	return "shard " + shard
}
