package cli

import "github.com/spf13/cobra"

func statusCommands() []*cobra.Command { return nil }
