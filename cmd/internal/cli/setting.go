package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
)

// dictionary is a JSON object of the API that a merge patch changes.
type dictionary struct {
	noun, path, header string
	// fixed says that no name can be added.
	fixed bool
}

func settingCommand() *cobra.Command {
	d := dictionary{"setting", "/settings", "SETTING,VALUE", true}
	cmd := family("setting", "Show and change the settings of the whole overlay",
		d.listCommand("List the settings in force"), d.getCommand("Print one setting's value"),
		d.setCommand("VALUE", "Change a setting, at once and at every node", "mailbox-quota 2GiB"), d.unsetCommand("reset", "Give a setting its default"))
	cmd.Aliases, cmd.Long = []string{"settings"}, cmd.Short+".\n\n\"belfry serve --help\" explains each."
	return cmd
}

func aggregateCommand() *cobra.Command {
	d := dictionary{"aggregate", "/aggregates", "AGGREGATE,TOPICS", false}
	cmd := family("aggregate", "Give one name to several topics",
		d.listCommand("List the aggregates"), d.getCommand("Print an aggregate's topics"),
		d.setCommand("TOPICS", "Make or change an aggregate, also for the subscriptions that exist", "alarms 'fire//.|gas/leak'"), d.unsetCommand("delete", "Remove an aggregate"))
	cmd.Aliases = []string{"aggregates"}
	return cmd
}

func (d dictionary) listCommand(about string) *cobra.Command {
	return operate(&cobra.Command{Use: "list", Short: about, Args: cobra.NoArgs}, func(o *operator, _ []string) error {
		var values map[string]string
		if err := o.get(d.path, &values); err != nil {
			return err
		}
		view := listView[string]{"There are no " + d.noun + "s.", d.header, func(name string) []any { return []any{name, values[name]} }}
		return o.show(values, func() error { return view.print(o, slices.Sorted(maps.Keys(values)), nil) })
	}).cmd
}

func (d dictionary) lookUp(o *operator, name string) (string, error) {
	var values map[string]string
	err := o.get(d.path, &values)
	value, ok := values[name]
	if err == nil && !ok {
		err = exitError{exitNotFound, fmt.Errorf("there is no %s %q: see \"belfry %[1]s list\"", d.noun, name)}
	}
	return value, err
}

func (d dictionary) getCommand(about string) *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: about, Args: oneArgument("one", "belfry "+d.noun+" get NAME")}
	return operate(cmd, func(o *operator, args []string) error {
		value, err := d.lookUp(o, args[0])
		if err != nil {
			return err
		}
		return o.done(value, "%s", value)
	}).completing(keysOf(d.path))
}

func (d dictionary) setCommand(value, about, example string) *cobra.Command {
	example = "belfry " + d.noun + " set " + example
	cmd := &cobra.Command{Use: "set NAME " + value, Short: about, Example: "  " + example, Args: arguments(2, 2, "one, and what it is to be", example)}
	return operate(cmd, func(o *operator, args []string) error {
		err := d.change(o, args[0], &args[1])
		if err != nil && d.fixed {
			if _, unknown := d.lookUp(o, args[0]); exitCode(unknown) == exitNotFound {
				return exitError{exitNotFound, err}
			}
		}
		return err
	}).completing(keysOf(d.path))
}

func (d dictionary) unsetCommand(verb, about string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " NAME", Short: about, Args: oneArgument("one", "belfry "+d.noun+" "+verb+" NAME")}
	return operate(cmd, func(o *operator, args []string) error {
		if _, err := d.lookUp(o, args[0]); err != nil {
			return err
		}
		return d.change(o, args[0], nil)
	}).completing(keysOf(d.path))
}

func (d dictionary) change(o *operator, name string, value *string) error {
	var values map[string]string
	if err := o.call(http.MethodPatch, d.path, nil, map[string]*string{name: value}, &values); err != nil {
		return err
	}
	if now := values[name]; now != "" {
		return o.done(values, "The %s %s is now %s.", d.noun, name, now)
	} else if value != nil {
		return o.done(values, "The %s %s is now %s.", d.noun, name, *value)
	}
	return o.done(values, "The %s %s is no longer set.", d.noun, name)
}
