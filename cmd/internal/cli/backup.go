package cli

import "github.com/spf13/cobra"

func backupCommands() []*cobra.Command { return nil }
