package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/cmd/internal/options"
)

const configVariable = "BELFRY_CONFIG"

// clientVariables are those of the other commands, which may share a broker's environment.
var clientVariables = []string{
	"BELFRY_URL", "BELFRY_TOKEN", "BELFRY_BEARER_FILE", "BELFRY_USER", "BELFRY_PASSWORD", "BELFRY_PASSWORD_FILE",
	"BELFRY_CA", "BELFRY_CERT", "BELFRY_CERT_KEY",
}

// addSetup gives a command --config and the flags of serve, and returns what
// puts those together with the variables and the file.
func addSetup(cmd *cobra.Command, hidden bool) func() (*setup, error) {
	cmd.Flags().SortFlags = false
	file := cmd.Flags().String("config", "", "YAML `file` whose keys are the flags of serve; also $"+configVariable)
	flags := newSetup().flags
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Hidden || hidden })
	commandLine := options.Record(flags)
	cmd.Flags().AddFlagSet(flags)
	return func() (*setup, error) {
		if !cmd.Flags().Changed("config") {
			*file = os.Getenv(configVariable)
		}
		return loadSetup(*file, *commandLine, cmd.ErrOrStderr())
	}
}

func loadSetup(file string, commandLine options.Entries, log io.Writer) (*setup, error) {
	flags := newSetup().flags
	var inFile options.Entries
	var fileErr error
	if file != "" {
		inFile, fileErr = options.ReadFile(flags, file)
	}
	variables, err := options.ReadVariables(flags, os.Environ())
	// Even a value that is overridden must be well formed.
	if err = errors.Join(fileErr, err, slices.Concat(inFile, variables).Apply(flags), refusePasswords(commandLine)); err != nil {
		return nil, err
	}
	s, err := setupOf(slices.Concat(inFile, variables, commandLine).InForce(), log)
	if err != nil {
		return nil, s.explain(err)
	}
	if file != "" && len(inFile) == 0 {
		s.warnings = append(s.warnings, "the configuration file "+file+" sets nothing")
	}
	known := append([]string{configVariable}, clientVariables...)
	for _, d := range s.config.Outbound.Destinations {
		known = append(known, cmp.Or(d.PasswordVariable, d.BearerVariable))
	}
	s.warnings = append(s.warnings, options.Strays(flags, os.Environ(), known)...)
	return s, nil
}

func setupOf(entries options.Entries, log io.Writer) (*setup, error) {
	s := newSetup()
	s.entries = entries
	if err := entries.Apply(s.flags); err != nil {
		return s, fmt.Errorf("the values do not go together: %w", err)
	}
	return s, s.complete(log)
}

// explain adds, to what is wrong with a setup, the line or the variable at fault.
func (s *setup) explain(err error) error {
	return s.entries.Blame(err, func(entries options.Entries) error {
		other, err := setupOf(entries, io.Discard)
		return errors.Join(err, other.config.Check())
	})
}
