package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/wsn/units"
)

// durationFlag is DurationVar, but takes days too, as the flags of serve do.
func durationFlag(flags *pflag.FlagSet, d *time.Duration, name string, usual time.Duration, usage string) {
	*d = usual
	flags.Var((*units.Duration)(d), name, usage)
}
