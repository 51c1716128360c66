package cli

import (
	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker"
)

func configCommands(broker.Env) []*cobra.Command { return nil }
