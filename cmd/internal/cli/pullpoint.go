package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

func pullPointCommand() *cobra.Command {
	n := pullPointNoun
	cmd := family("pullpoint", "List, make and look into PullPoints",
		mailboxListCommand(n, pullPointView), showPullPointCommand(), createPullPointCommand(),
		expireCommand[resource.PullPoint](n, `Delete the PullPoints whose messages have waited for so long without any being taken, and the
subscriptions that fill them. Restarts do not set that time back. An empty one is never abandoned.`),
		n.deleteCommand("End PullPoints and the subscriptions that fill them, and discard what waits"), messagesCommand(n))
	cmd.Aliases, cmd.Long = []string{"pullpoints"}, cmd.Short+".\n\nA PullPoint's name or address can stand for its ID."
	return cmd
}

var pullPointView = listView[resource.PullPoint]{
	"There are no PullPoints.", "ID,NAME,OWNER,BACKLOG,OLDEST,DELIVERED,DEAD,TROUBLE",
	func(p resource.PullPoint) []any {
		return []any{p.ID, p.Name, p.Owner, p.Backlog, ageOf(p.OldestAt), p.Delivered, p.DeadLetters, p.Trouble}
	},
}

func showPullPointCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show all about a PullPoint", Args: pullPointNoun.one("show")}
	return operate(cmd, func(o *operator, args []string) error {
		var p resource.PullPoint
		if err := pullPointNoun.call(o, http.MethodGet, args[0], "", nil, &p); err != nil {
			return err
		}
		return o.details(p, mailboxDetails(p.Mailbox))
	}).completing(idsAndNames(pullPointNoun.path))
}

func createPullPointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create", Short: "Make a PullPoint", Args: cobra.NoArgs,
		Long: `Make a PullPoint. To fill it, give its address to "belfry subscription create".`,
	}
	var spec resource.PullPointSpec
	addSpec(cmd.Flags(), &spec)
	return operate(cmd, func(o *operator, _ []string) error {
		var p resource.PullPoint
		if err := o.call(http.MethodPost, pullPointNoun.path, nil, spec, &p); err != nil {
			return err
		}
		return o.details(p, mailboxDetails(p.Mailbox))
	}).cmd
}

// mailboxDetails puts what is a subscription's own between who it is and its figures.
func mailboxDetails(m resource.Mailbox, own ...[]any) [][]any {
	backlog := fmt.Sprint(m.Backlog)
	if m.Backlog > 0 {
		backlog += ", in " + roundSize(m.BacklogBytes)
	}
	var byClass []string
	for _, class := range slices.Sorted(maps.Keys(m.BacklogByClass)) {
		byClass = append(byClass, fmt.Sprint(m.BacklogByClass[class], " ", class))
	}
	return slices.Concat([][]any{
		{"ID", m.ID}, {"Name", m.Name}, {"Owner", m.Owner}, {"Address", m.Address}, {"Created", m.CreatedAt}, {"Ends", m.EndsAt}, {"Trouble", m.Trouble},
	}, own, [][]any{
		{"Backlog", backlog}, {"By class", byClass}, {"Oldest", m.OldestAt}, {"None taken since", m.WaitingSince}, {"Dead letters", m.DeadLetters},
		{"Delivered", m.Delivered}, {"Late", unlessZero(m.Late)}, {"Expired", unlessZero(m.Expired)}, {"Evicted", unlessZero(m.Evicted)},
		{"Dead-lettered", unlessZero(m.DeadLettered)}, {"Resent", unlessZero(m.Resent)}, {"Purged", unlessZero(m.Purged)},
		{"Superseded", unlessZero(m.Superseded)},
	})
}

func unlessZero[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}
