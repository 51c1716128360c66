package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/topics"
)

func sourceCommand() *cobra.Command {
	cmd := family("source", "Follow cameras and other producers, and publish their events",
		addSourceCommand(), listSourcesCommand(), showSourceCommand(), sourceStateCommand(), setSourceCommand(), retrySourceCommand(), deleteSourceCommand())
	cmd.Aliases = []string{"sources"}
	return cmd
}

func sourcePath(name string) string { return "/sources/" + url.PathEscape(name) }

func oneSource(verb string) cobra.PositionalArgs {
	return arguments(1, 1, "a source", "belfry source "+verb+" gate")
}

var sourceNames = wordsOf(func(s resource.Source) []string { return []string{s.Name} }, "/sources")

func listSourcesCommand() *cobra.Command {
	view := listView[resource.Source]{`There are no sources: see "belfry source add".`, "NAME,URL,STATE,NODE,EVENTS,LAST EVENT,ERROR", func(s resource.Source) []any {
		if s.State == resource.Following {
			s.LastError = ""
		}
		return []any{s.Name, shortened(s.URL), s.State, s.Node, s.Events, ageOf(s.LastEventAt), shortened(s.LastError)}
	}}
	cmd := &cobra.Command{Use: "list", Short: "List the sources", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, "/sources", nil) }).cmd
}

func showSourceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show all about a source, but for its password", Args: oneSource("show")}
	return operate(cmd, func(o *operator, args []string) error {
		var s resource.Source
		if err := o.get(sourcePath(args[0]), &s); err != nil {
			return err
		}
		return o.details(s, [][]any{
			{"Name", s.Name}, {"URL", s.URL}, {"User", s.User}, {"Kind", s.Kind}, {"Mode", cmp.Or(s.By, s.Mode)}, {"Clients connect to", s.Address}, {"Node", s.Node},
			{"State", s.State}, {"Since", s.Since}, {"Next try", s.NextTryAt}, {"Last error", s.LastError}, {"Last error at", s.LastErrorAt},
			{"Last event", s.LastEventTopic}, {"Last event at", s.LastEventAt}, {"Events", s.Events}, {"Dropped", ifSet(s.Dropped)}, {"Properties", s.Properties},
			{"Its clock is ahead by", ifSet(time.Duration(s.ClockAhead) * time.Second)}, {"Sign-in", s.SignIn}, {"Rewrite", s.Rewrite},
			{"Pushes to", cmp.Or(s.PushesTo, s.Callback)}, {"Topics", s.Topics}, {"Lease", s.Lease}, {"Let expire", s.LetExpire},
		})
	}).completing(sourceNames)
}

func sourceStateCommand() *cobra.Command {
	view := listView[resource.SourceProperty]{"It has told of no property.", "TOPIC,SOURCE,KEY,DATA,AGE", func(p resource.SourceProperty) []any {
		return []any{strings.Replace(p.Topic, "{"+topics.ONVIF+"}", "tns1:", 1), itemsOf(p.Source), itemsOf(p.Key), itemsOf(p.Data), ageOf(p.StoredAt)}
	}}
	cmd := &cobra.Command{Use: "state NAME", Short: "List the present state of a source's properties", Args: oneSource("state")}
	return operate(cmd, func(o *operator, args []string) error { return view.list(o, sourcePath(args[0])+"/properties", nil) }).completing(sourceNames)
}

func itemsOf[V any](items map[string]V) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(items)) {
		pairs = append(pairs, fmt.Sprint(name, "=", items[name]))
	}
	return shortened(textOf(pairs))
}

func retrySourceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retry NAME", Short: "Try a source again at once", Args: oneSource("retry")}
	return operate(cmd, func(o *operator, args []string) error {
		var s resource.Source
		err := o.call(http.MethodPatch, sourcePath(args[0]), url.Values{"no_check": {"true"}}, struct{}{}, &s)
		if err == nil {
			err = o.get(fmt.Sprint(sourcePath(args[0]), "?await=", s.Version), &s)
		}
		if err != nil {
			return err
		} else if s.State != resource.Following && s.State != resource.Connecting {
			return errors.New(s.LastError)
		}
		return o.done(s, "The source %s is %s.", s.Name, s.State)
	}).completing(sourceNames)
}

func deleteSourceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Unsubscribe from sources, and forget them", Args: arguments(1, -1, "a source", "belfry source delete gate")}
	return operate(cmd, func(o *operator, args []string) error {
		return o.forEach(args, func(name string) (any, string, error) {
			return map[string]string{"deleted": name}, "Deleted the source " + name + ".", o.call(http.MethodDelete, sourcePath(name), nil, nil, new(struct{}))
		})
	}).completing(sourceNames)
}
