package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/pde/plan"
)

// planner is one run of "plan broker".
type planner struct {
	flags *pflag.FlagSet
	// scenario is what has been measured, if anything, and then what the flags say.
	scenario plan.Scenario

	arrival, service   perClass[float64]
	weights            perClass[int]
	deadline, lifetime perClass[time.Duration]
	times, arrivals    string
	overhead, transit  string
	batch, buffer      int

	subscription string
	watch        time.Duration
}

func planBrokerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Simulate a mailbox and its consumer with Belfry's scheduler",
		Long: `Say what delay, loss and EDOR (the share delivered on time) each class will see in one
mailbox, and by what factor the rates can grow. --arrival has a rate for each class, the
most urgent first. The other lists have as many values, or one for all.

With --url or --subscription, all this is measured at a running broker, and other flags
override what is measured.`,
		Example: `  belfry plan broker --arrival 5,10,20,15 --service 100
  belfry plan broker --arrival 50,400 --weights 4,1 --deadline 200ms,0 --times times.txt
  belfry plan broker --url http://127.0.0.1:8470 --for 30s`,
		Args: cobra.NoArgs,
	}
	p, flags := &planner{flags: cmd.Flags()}, cmd.Flags()
	p.arrival.parse, p.service.parse, p.weights.parse = parseRate, parseRate, parseCount
	p.deadline.parse, p.lifetime.parse = plan.ParseTime, plan.ParseTime
	flags.SortFlags = false
	flags.Var(&p.arrival, "arrival", "messages that are published in a second")
	flags.Var(&p.service, "service", "messages that the consumer can take in a second")
	flags.Var(&p.weights, "weights", "shares of the classes (default: each twice the next, as in 8,4,2,1)")
	flags.Var(&p.deadline, "deadline", "how soon a message is on time; 0 is any time (default: 1s,10s,0,0 for four classes)")
	flags.Var(&p.lifetime, "lifetime", "how long a message may wait; 0 is for ever")
	flags.IntVar(&p.buffer, "buffer", 0, "`messages` that may wait in the mailbox; 0 is no limit")
	flags.StringVar(&p.times, "times", "exponential", "the consumer's times: exponential, constant, or a `file` with a measured one on each line")
	flags.StringVar(&p.arrivals, "arrivals", "poisson", "`way` in which messages arrive: poisson or constant")
	flags.IntVar(&p.batch, "batch", 1, "the most `messages` in a request")
	flags.StringVar(&p.overhead, "overhead", "", "`time` that a request takes beside that of its messages")
	flags.StringVar(&p.transit, "transit", "", "`time` from publication to the mailbox: commits, and links")
	flags.Float64Var(&p.scenario.Goal.EDOR, "edor", 0.99, "for the headroom: the `share` that a class with a deadline must have on time")
	flags.Float64Var(&p.scenario.Goal.Loss, "loss", 0.001, "for the headroom: the `share` that a class may lose")
	flags.IntVar(&p.scenario.Messages, "messages", 4_000_000, "`number` of messages to simulate")
	flags.Uint64Var(&p.scenario.Seed, "seed", 1, "`number` that decides the simulation's chances")
	root := addRoot(cmd)
	flags.StringVar(&p.subscription, "subscription", "", "`id` of the subscription or PullPoint to measure (default: the busiest subscription)")
	durationFlag(flags, &p.watch, "for", 10*time.Second, "how long to measure, up to a minute")
	asJSON := flags.Bool("json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := p.describe(cmd, root); err != nil {
			return err
		}
		report, err := plan.Run(cmd.Context(), p.scenario)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return json.NewEncoder(cmd.OutOrStdout()).Encode(report)
		}
		return printPlan(cmd.OutOrStdout(), p.scenario, report)
	}
	return cmd
}

// describe completes the scenario.
func (p *planner) describe(cmd *cobra.Command, root func() (string, error)) (err error) {
	s := &p.scenario
	if err := p.describeMailbox(cmd.ErrOrStderr()); err != nil { // first, so that nobody waits for a measurement to hear of a slip
		return err
	}
	switch {
	case p.flags.Changed("url") || p.flags.Changed("subscription"):
		err = p.measure(cmd.Context(), cmd.ErrOrStderr(), root)
	case p.flags.Changed("for"):
		err = errors.New("--for is how long to measure a running broker: name it with --url")
	case p.arrival.values == nil:
		err = errors.New("give the rates, as in --arrival 5,10,20,15 --service 100, or have them measured with --url")
	case p.service.values == nil:
		err = errors.New("say how fast the consumer is: --service 100 (messages a second), or --times FILE")
	default:
		s.Classes, err = plan.DefaultClasses(len(p.arrival.values))
	}
	if err != nil {
		return err
	}
	if n := len(p.arrival.values); n != 0 && n != len(s.Classes) {
		return fmt.Errorf("the broker has %d classes, and --arrival needs a rate for each, not %d", len(s.Classes), n)
	}
	return errors.Join(
		p.arrival.apply("arrival", s.Classes, func(c *plan.Class) *float64 { return &c.Arrival }),
		p.service.apply("service", s.Classes, func(c *plan.Class) *float64 { return &c.Service }),
		p.weights.apply("weights", s.Classes, func(c *plan.Class) *int { return &c.Weight }),
		p.deadline.apply("deadline", s.Classes, func(c *plan.Class) *time.Duration { return &c.Deadline }),
		p.lifetime.apply("lifetime", s.Classes, func(c *plan.Class) *time.Duration { return &c.Lifetime }),
	)
}

// describeMailbox reads the flags that are not about one class or another.
func (p *planner) describeMailbox(progress io.Writer) error {
	s := &p.scenario
	s.Batch, s.Room, s.Regular = p.batch, p.buffer, p.arrivals == "constant"
	if !s.Regular && p.arrivals != "poisson" {
		return fmt.Errorf("--arrivals is poisson or constant, and not %.40q; the rates are given with --arrival", p.arrivals)
	}
	if err := errors.Join(p.readSeconds("overhead", p.overhead, &s.Overhead), p.readSeconds("transit", p.transit, &s.Transit)); err != nil {
		return err
	}
	switch p.times {
	case "exponential":
	case "constant":
		s.Times = plan.Constant
	default:
		times, rate, err := readTimes(p.times, progress)
		if err != nil {
			return err
		}
		if s.Times = times; p.service.values == nil {
			p.service.values = []float64{rate}
		}
	}
	return nil
}

func (p *planner) readSeconds(flag, text string, seconds *float64) error {
	if !p.flags.Changed(flag) {
		return nil
	}
	d, err := plan.ParseTime(text)
	if *seconds = d.Seconds(); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// apply gives the classes the flag's values, if it has any.
func (p *perClass[T]) apply(flag string, classes []plan.Class, field func(*plan.Class) *T) error {
	switch len(p.values) {
	case 0:
	case 1, len(classes):
		for i := range classes {
			*field(&classes[i]) = p.values[i%len(p.values)]
		}
	default:
		return fmt.Errorf("--%s has %d values: give one for each class (%d), or one for all", flag, len(p.values), len(classes))
	}
	return nil
}

const maxTimesBytes = 32 << 20

func readTimes(path string, progress io.Writer) (times plan.Times, rate float64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return times, 0, fmt.Errorf("--times is exponential, constant or a file: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), maxTimesBytes+1))
	if err != nil {
		return times, 0, err
	}
	if len(text) > maxTimesBytes {
		return times, 0, fmt.Errorf("%s is larger than the limit of %d MiB: a sample of its lines will do", path, maxTimesBytes>>20)
	}
	seconds, err := plan.ParseTimes(string(text))
	if err == nil {
		times, rate, err = plan.Measured(seconds)
	}
	if err != nil {
		return times, 0, fmt.Errorf("%s: %w", path, err)
	}
	fmt.Fprintf(progress, "%s has %d times, with a mean of %s.\n", path, len(seconds), timeText(1/rate)) // a wrong unit shows here
	return times, rate, nil
}
