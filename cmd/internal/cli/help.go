package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// helpGroups has the headings of --help, and the commands under each. One that is in none is listed after them.
var helpGroups = []struct{ title, commands string }{
	{"Running a broker:", "serve demo config version"},
	{"Messages:", "pub sub archive"},
	{"Cameras and other producers:", "source"},
	{"Web services and workflows:", "service process"},
	{"Looking after consumers and publishers:", "status subscription pullpoint dead-letter registration usage"},
	{"Rules:", "account setting topic aggregate policy priority"},
	{"The overlay:", "node shard link table trace"},
	{"Backups and disasters:", "backup restore cluster manager"},
	{"Measuring:", "bench plan"},
}

func groupCommands(root *cobra.Command) {
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range root.Commands() {
			if slices.Contains(strings.Fields(group.commands), cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}

// family returns a command that only has others. Unlike cobra's own, it refuses a word that is none of them.
func family(name, about string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: about, Args: noOtherCommand, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	for _, sub := range commands {
		for _, verbs := range likeVerbs {
			if slices.Contains(verbs, sub.Name()) {
				sub.SuggestFor = verbs
			}
		}
	}
	cmd.AddCommand(commands...)
	return cmd
}

// likeVerbs has the words that people try for one another.
var likeVerbs = [][]string{
	{"add", "create", "new", "advertise", "deploy", "load", "apply"},
	{"show", "get", "describe"},
	{"delete", "remove", "rm", "unload", "clear", "purge"},
	{"list", "ls"},
}

func noOtherCommand(cmd *cobra.Command, words []string) error {
	if len(words) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if like := cmd.SuggestionsFor(words[0]); len(like) > 0 {
		return fmt.Errorf("unknown command %q; the nearest is %q", words[0], cmd.CommandPath()+" "+like[0])
	}
	return fmt.Errorf("unknown command %q; see %q", words[0], cmd.CommandPath()+" --help")
}

func versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "belfry version", cmd.Root().Version)
		return err
	}}
}
