package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
)

// noun is a kind of resource: its command, what it is called in a sentence, and the path of its list.
type noun struct{ command, name, path string }

var (
	subscriptionNoun = noun{"subscription", "subscription", "/subscriptions"}
	pullPointNoun    = noun{"pullpoint", "PullPoint", "/pullpoints"}
	registrationNoun = noun{"registration", "registration", "/registrations"}
)

var resourceID = regexp.MustCompile(`^[\w-]+\.[0-9a-f]{32}$`)

// find returns the path of the one that has an id, an address or a name.
func (n noun) find(o *operator, word string) (string, error) {
	if id := path.Base(word); resourceID.MatchString(id) || n == registrationNoun {
		return n.path + "/" + url.PathEscape(id), nil
	}
	found, err := fetchAll[resource.Mailbox](o, http.MethodGet, n.path, url.Values{"name": {word}}, 0)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", exitError{exitNotFound, fmt.Errorf("no %s has the name or id %q: see \"belfry %s list\"", n.name, word, n.command)}
	case len(found) == 1:
		return n.path + "/" + found[0].ID, nil
	}
	var ids []string
	for _, m := range found {
		ids = append(ids, m.ID+" of "+m.Owner)
	}
	return "", fmt.Errorf("%d have the name %q, so give an id: %s", len(found), word, strings.Join(ids, ", "))
}

// call sends a request to the one that find does, or to a path below it.
func (n noun) call(o *operator, method, word, below string, body, result any) error {
	path, err := n.find(o, word)
	if err != nil {
		return err
	}
	return o.call(method, path+below, nil, body, result)
}

// one and some check the arguments of a verb.
func (n noun) one(verb string) cobra.PositionalArgs  { return n.arguments(1, verb) }
func (n noun) some(verb string) cobra.PositionalArgs { return n.arguments(-1, verb) }

func (n noun) arguments(most int, verb string) cobra.PositionalArgs {
	return arguments(1, most, "a "+n.name, fmt.Sprintf("belfry %s %s ID", n.command, verb))
}

func (n noun) deleteCommand(about string) *cobra.Command {
	cmd := &cobra.Command{Use: "delete ID...", Short: about, Args: n.some("delete")}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(arg string) (any, string, error) {
			return map[string]string{"deleted": arg}, fmt.Sprintf("Deleted the %s %s.", n.name, arg), n.call(o, http.MethodDelete, arg, "", nil, new(struct{}))
		})
	}).completing(idsAndNames(n.path))
}

func (n noun) filters(cmd *cobra.Command) func() url.Values {
	usages := map[string]string{"owner": "only those of this `account`", "home": "only those of this `home`, or of this node's own"}
	if n != registrationNoun {
		usages["name"] = "only those of this `name`"
	}
	if n == subscriptionNoun {
		usages["topic"] = "only those whose patterns select this `topic`"
	}
	return filters(cmd, usages)
}

func mailboxListCommand[T resource.Holder](n noun, view listView[T]) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the " + n.name + "s", Args: cobra.NoArgs}
	query, trouble := n.filters(cmd), cmd.Flags().Bool("trouble", false, "only those in trouble, the worst 1000 first, even while a home is down")
	return operate(cmd, func(o *operator, _ []string) error {
		query := query()
		if len(query) > 0 {
			view.none = "There are none such."
		}
		if *trouble {
			view.none, query["trouble"], query["sort"] = "None is in trouble.", []string{"true"}, []string{"trouble"}
		}
		return view.list(o, n.path, query)
	}).cmd
}

func expireCommand[T resource.Holder](n noun, long string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "expire --idle DURATION", Short: "Delete the " + n.name + "s that have been abandoned", Long: long, Args: cobra.NoArgs,
		Example: "  belfry " + n.command + " expire --idle 7d --dry-run",
	}
	query, flags, paused := n.filters(cmd), cmd.Flags(), new(false)
	idle := flags.String("idle", "", "`duration` for which messages have waited without any being taken, such as 7d")
	dryRun := flags.Bool("dry-run", false, "only list them")
	if n == subscriptionNoun {
		paused = flags.Bool("paused", false, "those that are paused too")
	}
	_ = cmd.MarkFlagRequired("idle") // it is there
	view := listView[T]{"None has been abandoned for that long.", "ID,NAME,OWNER,IDLE,BACKLOG,DEAD", func(item T) []any {
		m := item.Common()
		return []any{m.ID, m.Name, m.Owner, ageOf(m.WaitingSince), m.Backlog, m.DeadLetters}
	}}
	return operate(cmd, func(o *operator, _ []string) error {
		query := query()
		query.Set("idle", *idle)
		if query.Set("dry_run", fmt.Sprint(*dryRun)); *paused {
			query.Set("paused", "true")
		}
		items, err := fetchAll[T](o, http.MethodPost, n.path+"/expire", query, 0)
		if err = view.print(o, items, err); len(items) > 0 && *dryRun {
			o.remark("Without --dry-run, %s would be deleted.", soMany(len(items), n.name))
		} else if len(items) > 0 {
			o.remark("Deleted %s.", soMany(len(items), n.name))
		}
		return err
	}).cmd
}
