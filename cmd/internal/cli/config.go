package cli

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/cmd/internal/options"
)

func configCommand() *cobra.Command {
	return family("config", "Check or show what a broker would be started with", configCheckCommand(), configShowCommand())
}

// likeServe returns a command that is configured as serve is, and takes the file as an argument too.
func likeServe(use, short, long string, run func(*cobra.Command, *setup) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use + " [FILE]", Short: short, Args: cobra.MaximumNArgs(1),
		Long: long + "\n\nFILE is as --config. The variables and the flags of \"belfry serve\" count too.",
	}
	load := addSetup(cmd, true)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && cmd.Flags().Changed("config") {
			return exitError{exitUsage, fmt.Errorf("give either %.100q or --config: there is one file", args[0])}
		} else if len(args) > 0 {
			_ = cmd.Flags().Set("config", args[0]) // any text will do
		}
		s, err := load()
		if err != nil {
			return err
		}
		for _, warning := range s.warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "belfry: warning:", printable(warning))
		}
		return run(cmd, s)
	}
	return cmd
}

func configCheckCommand() *cobra.Command {
	return likeServe("check", "Check a configuration, and the files that it names",
		`Check all that can be checked without starting a broker. It opens no port and
touches no data, so it can run beside a broker that is using both.`,
		func(cmd *cobra.Command, s *setup) error {
			if err := s.explain(s.config.Check()); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "The configuration is valid.")
			return err
		})
}

func configShowCommand() *cobra.Command {
	var asJSON, givenOnly bool
	cmd := likeServe("show", "Show the effective values, and where each comes from",
		`Print, as a configuration file, the values that a broker would be started with, and
where each comes from. Passwords are hidden. A stored setting that is shown with
its default keeps the value that it has been given before, if any.`,
		func(cmd *cobra.Command, s *setup) error {
			list := slices.DeleteFunc(s.entries.Describe(s.flags), func(o options.Option) bool { return givenOnly && o.Where == "" })
			if !asJSON {
				return options.Write(cmd.OutOrStdout(), list)
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(list)
		})
	cmd.Flags().BoolVar(&givenOnly, "given", false, "leave out the defaults")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
