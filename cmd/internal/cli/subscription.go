package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

func subscriptionCommand() *cobra.Command {
	n := subscriptionNoun
	cmd := family("subscription", "List, make and mend subscriptions, and ask why a message has not come",
		mailboxListCommand(n, subscriptionView), showSubscriptionCommand(), createSubscriptionCommand(), importCommand(),
		expireCommand[resource.Subscription](n, `Delete the subscriptions whose messages have waited for so long without the consumer taking
any: since it fails, or since nobody reads its PullPoint. Restarts do not set that time back.
One for which nothing waits is never abandoned.`),
		pauseCommand("pause", "Keep a subscription's messages, and deliver none", "Paused", true),
		pauseCommand("resume", "Deliver again", "Resumed", false), moveCommand(), replayCommand(),
		n.deleteCommand("End subscriptions, and discard what they have not delivered"), messagesCommand(n), whyCommand())
	cmd.Aliases, cmd.Long = []string{"subscriptions"}, cmd.Short+".\n\nA subscription's name or address can stand for its ID."
	return cmd
}

var subscriptionView = listView[resource.Subscription]{
	"There are no subscriptions.", "ID,NAME,OWNER,TOPICS,CONSUMER,BACKLOG,OLDEST,TROUBLE",
	func(s resource.Subscription) []any {
		trouble := string(s.Trouble)
		if s.Trouble == resource.Failing {
			trouble += ": " + s.LastError
		}
		return []any{s.ID, s.Name, s.Owner, shortened(topicsOf(s)), shortened(consumerOf(s)), s.Backlog, ageOf(s.OldestAt), shortened(trouble)}
	},
}

func topicsOf(s resource.Subscription) string {
	return cmp.Or(strings.Join(s.Topics, " and "), "(all)")
}

func consumerOf(s resource.Subscription) string {
	if s.PullPoint != "" {
		return "PullPoint " + s.PullPoint
	}
	return s.Consumer
}

func showSubscriptionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show all about a subscription", Args: subscriptionNoun.one("show")}
	return operate(cmd, func(o *operator, args []string) error {
		var s resource.Subscription
		if err := subscriptionNoun.call(o, http.MethodGet, args[0], "", nil, &s); err != nil {
			return err
		}
		return o.details(s, subscriptionDetails(s))
	}).completing(idsAndNames(subscriptionNoun.path))
}

func subscriptionDetails(s resource.Subscription) [][]any {
	rows := [][]any{
		{"Consumer", consumerOf(s)}, {"Format", s.Format}, {"Raw", s.Raw},
		{"Topics", topicsOf(s)}, {"Subtopics", s.Subtopics}, {"Filter", strings.Join(s.Filters, " and ")}, {"Paused", s.Paused},
		{"Reliable", s.Reliable}, {"Replay", replayOf(s)}, {"Held", unlessZero(s.Held)},
		{"Unknown to", s.Unreached}, {"Last error", s.LastError}, {"Failing since", s.FailingSince}, {"Failures", unlessZero(s.Failures)},
		{"Next retry", s.NextRetryAt}, {"Withheld", unlessZero(s.Withheld)},
	}
	if s.Gzip {
		rows = append(rows, []any{"Gzip", true})
	}
	if s.ReorderWindow > 0 {
		rows = append(rows, []any{"Reorder window", time.Duration(s.ReorderWindow * float64(time.Second)).String()})
	}
	return mailboxDetails(s.Mailbox, rows...)
}

func pauseCommand(verb, about, done string, paused bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID...", Short: about, Args: subscriptionNoun.some(verb)}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(arg string) (any, string, error) {
			var s resource.Subscription
			err := subscriptionNoun.call(o, http.MethodPatch, arg, "", resource.Amendment{Paused: &paused}, &s)
			return s, fmt.Sprintf("%s %s.", done, arg), err
		})
	}).completing(idsAndNames(subscriptionNoun.path))
}

func moveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "move ID URL", Short: "Send a subscription's messages to another address, those that wait included",
		Args: arguments(2, 2, "a subscription and its consumer's new address", "belfry subscription move billing https://example.com/events"),
	}
	return operate(cmd, func(o *operator, args []string) error {
		var s resource.Subscription
		if err := subscriptionNoun.call(o, http.MethodPatch, args[0], "", resource.Amendment{Consumer: &args[1]}, &s); err != nil {
			return err
		}
		return o.done(s, "The messages of %s now go to %s.", args[0], s.Consumer)
	}).completing(idsAndNames(subscriptionNoun.path))
}
