package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

func deadLetterCommand() *cobra.Command {
	cmd := family("dead-letter", "Look at the messages that consumers have rejected, and resend or purge them",
		listDeadLettersCommand(), resendCommand(), purgeCommand())
	cmd.Aliases, cmd.Long = []string{"dead-letters"}, cmd.Short+".\n\nID is that of a subscription or a PullPoint, or its name or address."
	return cmd
}

var mailboxWords = idsAndNames(subscriptionNoun.path, pullPointNoun.path)

// deadLetters are those of one subscription or PullPoint.
type deadLetters struct {
	kind noun
	resource.Subscription
}

func (d deadLetters) path() string { return d.kind.path + "/" + d.ID + "/dead-letters" }

// findDeadLetters finds them by a name, an id or an address. The SDK gives a subscription and the PullPoint
// that it feeds the same name, and then it is the one that has some.
func findDeadLetters(o *operator, word string) (deadLetters, error) {
	var found []deadLetters
	for _, n := range []noun{subscriptionNoun, pullPointNoun} {
		d := deadLetters{kind: n}
		if err := n.call(o, http.MethodGet, word, "", nil, &d.Subscription); err == nil {
			found = append(found, d)
		} else if exitCode(err) != exitNotFound {
			return deadLetters{}, err
		}
	}
	if len(found) == 0 {
		return deadLetters{}, exitError{exitNotFound, fmt.Errorf("no subscription or PullPoint has the name or id %q", word)}
	}
	first, last := found[0], found[len(found)-1]
	switch {
	case len(found) == 2 && first.PullPoint != last.ID:
		return deadLetters{}, fmt.Errorf("2 have the name %q, so give an id: the subscription %s of %s, the PullPoint %s of %s", word, first.ID, first.Owner, last.ID, last.Owner)
	case first.DeadLetters > 0:
		return first, nil
	case last.PullPoint != "":
		o.remark("What its consumer rejects is among the dead letters of the PullPoint %s.", last.PullPoint)
	}
	return last, nil
}

func listDeadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [ID]", Short: "List the dead letters of one, or else who has any", Args: arguments(0, 1, "one subscription or PullPoint", "belfry dead-letter list billing")}
	list := addMessageList(cmd, listView[resource.Message]{"There are no dead letters.", "ID,TOPIC,AGE,REASON,PAYLOAD", func(m resource.Message) []any {
		return []any{m.ID, m.Topic, ageOf(m.RejectedAt), shortened(m.Reason), shortened(payloadOf(m))}
	}})
	return operate(cmd, func(o *operator, args []string) error {
		if len(args) == 0 {
			return listRejecters(o)
		}
		found, err := findDeadLetters(o, args[0])
		if err != nil {
			return err
		}
		return list(o, found.path(), url.Values{})
	}).completing(mailboxWords)
}

func listRejecters(o *operator) error {
	type rejecter struct {
		Kind string `json:"kind"`
		resource.Mailbox
	}
	all := []rejecter{}
	for _, n := range []noun{subscriptionNoun, pullPointNoun} {
		troubled, err := fetchAll[resource.Mailbox](o, http.MethodGet, n.path, url.Values{"trouble": {"true"}}, 0)
		if err != nil {
			return err
		}
		for _, m := range slices.DeleteFunc(troubled, func(m resource.Mailbox) bool { return m.DeadLetters == 0 }) {
			all = append(all, rejecter{n.command, m})
		}
	}
	return listView[rejecter]{"There are no dead letters.", "ID,KIND,NAME,OWNER,DEAD LETTERS", func(r rejecter) []any {
		return []any{r.ID, r.Kind, r.Name, r.Owner, r.DeadLetters}
	}}.print(o, all, nil)
}

func resendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resend ID", Short: "Put dead letters back, to be delivered again",
		Long: "Put dead letters back behind what waits, with the ids that they had. It stops where the\nmailbox would have to evict messages.",
	}
	return addReview(cmd, http.MethodPost, "/resend", "Resent")
}

func purgeCommand() *cobra.Command {
	cmd := addReview(&cobra.Command{Use: "purge ID", Short: "Remove dead letters for good"}, http.MethodDelete, "", "Purged")
	cmd.Flags().Bool("all", false, "every dead letter")
	cmd.MarkFlagsMutuallyExclusive("id", "all")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if all, _ := cmd.Flags().GetBool("all"); !all && !cmd.Flag("id").Changed {
			return exitError{exitUsage, errors.New("say which to purge: --id MESSAGE, or --all")}
		}
		return nil
	}
	return cmd
}

// reviewStep keeps each request short, and gives progress to show.
const reviewStep = 20_000

func addReview(cmd *cobra.Command, method, below, done string) *cobra.Command {
	cmd.Args = arguments(1, 1, "a subscription or a PullPoint", "belfry dead-letter "+cmd.Name()+" billing")
	chosen := filters(cmd, map[string]string{"id": "only the message with this `id`"})
	return operate(cmd, func(o *operator, args []string) error {
		found, err := findDeadLetters(o, args[0])
		if err != nil {
			return err
		}
		query, all, count := chosen(), resource.Review{}, found.DeadLetters
		if query.Has("id") {
			count = 1
		}
		// No more than there were, since those that are rejected again would never end.
		for step := (resource.Review{Count: 1}); err == nil && step.Count > 0 && int64(all.Count) < count; {
			query.Set("most", strconv.FormatInt(min(count-int64(all.Count), reviewStep), 10))
			if err = o.call(method, found.path()+below, query, nil, &step); err == nil {
				all.Count, all.Left = all.Count+step.Count, step.Left
			}
			o.progress.set("%s %d of %d", done, all.Count, count)
		}
		if err != nil && all.Count == 0 {
			return err
		}
		return errors.Join(err, o.done(all, "%s %s of the %s %s. Left: %d.", done, soMany(all.Count, "dead letter"), found.kind.name, found.ID, all.Left))
	}).completing(mailboxWords)
}
