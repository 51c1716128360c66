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

// findDeadLetters returns the path and the number of those that a subscription or a PullPoint has. The SDK gives
// both the same name, and then it is the one that has some.
func findDeadLetters(o *operator, word string) (path string, count int64, err error) {
	var found []resource.Subscription
	for _, n := range []noun{subscriptionNoun, pullPointNoun} {
		var s resource.Subscription
		if err := n.call(o, http.MethodGet, word, "", nil, &s); err == nil {
			found, path = append(found, s), n.path+"/"+s.ID+"/dead-letters"
		} else if exitCode(err) != exitNotFound {
			return "", 0, err
		}
		if s.DeadLetters > 0 {
			return path, s.DeadLetters, nil
		}
	}
	if len(found) == 0 {
		return "", 0, exitError{exitNotFound, fmt.Errorf("no subscription or PullPoint has the name or id %q", word)}
	} else if len(found) == 1 && found[0].PullPoint != "" {
		o.remark("What its consumer rejects is among the dead letters of the PullPoint %s.", found[0].PullPoint)
	}
	return path, 0, nil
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
		path, _, err := findDeadLetters(o, args[0])
		if err != nil {
			return err
		}
		return list(o, path)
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
		path, count, err := findDeadLetters(o, args[0])
		if err != nil {
			return err
		}
		query, all := chosen(), resource.Review{}
		if query.Has("id") {
			count = 1
		}
		// No more than there were, since those that are rejected again would never end.
		for step := (resource.Review{Count: 1}); err == nil && step.Count > 0 && int64(all.Count) < count; {
			query.Set("most", strconv.FormatInt(min(count-int64(all.Count), reviewStep), 10))
			if err = o.call(method, path+below, query, nil, &step); err == nil {
				all.Count, all.Left = all.Count+step.Count, step.Left
			}
			o.progress.set("%s %d of %d", done, all.Count, count)
		}
		if err != nil && all.Count == 0 {
			return err
		}
		return errors.Join(err, o.done(all, "%s %s. Left: %d.", done, soMany(all.Count, "dead letter"), all.Left))
	}).completing(mailboxWords)
}
