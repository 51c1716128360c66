package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// helpGroups has the headings of --help, and the commands under each. One that is in none is listed after them.
var helpGroups = []struct{ title, commands string }{
	{"Running a broker:", "serve demo config"},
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
	cmd := &cobra.Command{Use: name, Short: about, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
