package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker/resource"
)

func addSpec(flags *pflag.FlagSet, spec *resource.PullPointSpec) {
	flags.StringVar(&spec.Name, "name", "", "`name` by which it is known, and made only once")
	flags.StringVar(&spec.Owner, "owner", "", "`account` that is to own it (default: yours)")
	flags.StringVar(&spec.Lifetime, "lifetime", "", "`duration` after which it ends (default: never)")
	flags.StringVar(&spec.MessageLifetime, "message-lifetime", "", "`duration` for which its messages may wait (default: the broker's)")
}

func addFilters(flags *pflag.FlagSet, f *resource.Filters) {
	flags.Var((*oneFilter)(&f.Filter), "filter", "only the payloads for which this `XPath` is true")
	flags.StringToStringVar(&f.Namespaces, "ns", nil, "`PREFIX=URI` for the prefixes in --filter")
	flags.Var((*oneFilter)(&f.Selector), "selector", "only the messages for whose properties this SQL-92 `condition` is true")
	flags.Var((*oneFilter)(&f.Tags), "tags", "only the messages with these `properties`, as in region=eu,floor=3")
	flags.Var((*oneFilter)(&f.TopicRegex), "topic-regex", "only the messages in whose topic this regular `expression` finds a match")
	flags.Var((*oneFilter)(&f.Source), "source", "only the events of the source with this `name`")
}

// oneFilter refuses a second, which would take the place of the first unseen.
type oneFilter string

func (f *oneFilter) String() string { return string(*f) }
func (*oneFilter) Type() string     { return "string" }

func (f *oneFilter) Set(text string) error {
	if *f != "" {
		return errors.New("the flag is given twice: join the two in one")
	}
	*f = oneFilter(text)
	return nil
}

const reorderUsage = "hold messages for this `duration`, so that those from several nodes come in the order of time"

func createSubscriptionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create URL [TOPICS]", Short: "Have the messages on some topics, or on all, sent to a consumer",
		Example: `  belfry subscription create https://example.com/wsn '{urn:shop}orders//.' --name billing
  belfry subscription create https://example.com/hook alarms --format cloudevents`,
		Args: arguments(1, 2, "the consumer's address", "belfry subscription create https://example.com/wsn orders"),
	}
	spec, flags := new(resource.SubscriptionSpec), cmd.Flags()
	addSpec(flags, &spec.PullPointSpec)
	addFilters(flags, &spec.Filters)
	addStart(flags, &spec.Start)
	flags.StringVar(&spec.ReorderWindow, "reorder-window", "", reorderUsage)
	flags.BoolVar(&spec.Gzip, "gzip", false, "compress the deliveries")
	flags.StringVar(&spec.Reliable, "reliable", "", "`protocol` that numbers the deliveries: wsrm, ws-reliability, ws-reliability-poll or ws-reliability-callback")
	flags.StringVar(&spec.Format, "format", resource.SOAP, "`format` of the deliveries: soap or cloudevents")
	flags.StringVar(&spec.SOAPVersion, "soap-version", "1.1", "`version` of SOAP: 1.1 or 1.2")
	flags.BoolVar(&spec.Raw, "raw", false, "send each payload as the SOAP body, without Notify")
	flags.IntVar(&spec.MaxBatch, "max-batch", 0, "the most messages in one delivery (default: the broker's)")
	subtopics := flags.Bool("include-subtopics", false, "a topic includes those below it (default: the broker's)")
	o := operate(cmd, func(o *operator, args []string) error {
		if spec.Consumer, spec.Topics = args[0], resource.Patterns(append(args, "")[1]); flags.Changed("include-subtopics") {
			spec.Subtopics = subtopics
		}
		var s resource.Subscription
		if err := o.call(http.MethodPost, "/subscriptions", nil, spec, &s); err != nil {
			return err
		}
		return o.details(s, subscriptionDetails(s))
	})
	o.completeFlag("format", fixedWords(resource.SOAP, resource.CloudEvents))
	return o.completing(fixedWords(), topicNames)
}

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Make those subscriptions of a file that do not exist yet",
		Long: `Make the subscriptions of a YAML, JSON or CSV file, or of standard input for "-". One that
exists already is left as it is, so this can be run again. But if one that the file names has been
moved since, its entry is an error until it has the new consumer. A file with an error changes nothing.

  - consumer: https://example.com/wsn
    topics: "{urn:shop}orders//."
    name: billing

The other keys are owner, filter, namespaces, selector, tags, topic_regex, source, include_subtopics,
format, soap_version, raw, max_batch, gzip, reliable, reorder_window, since, after, lifetime and
message_lifetime. In CSV they name the columns.`,
		Args: arguments(1, 1, "a file", "belfry subscription import subscriptions.yaml"),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only check the file, and say what is missing")
	operate(cmd, func(o *operator, args []string) error {
		doc, err := readInput(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		result, err := importInSteps(o, doc, *dryRun)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return o.show(result, func() error { return printImport(o, result) })
	})
	cmd.ValidArgsFunction = nil // which offers files
	return cmd
}

// importInSteps keeps each request short, and has progress to show.
func importInSteps(o *operator, doc []byte, dryRun bool) (all resource.Import, err error) {
	query := url.Values{"most": {"1000"}, "dry_run": {strconv.FormatBool(dryRun)}}
	for created := map[int]bool{}; ; {
		var step resource.Import
		if err := o.call(http.MethodPost, "/subscriptions/import", query, doc, &step); err != nil {
			return all, err
		}
		for i, entry := range step.Entries {
			if created[i] = created[i] || entry.Outcome == resource.Created; created[i] {
				step.Entries[i].Outcome = resource.Created
			}
		}
		all = resource.Import{Created: all.Created + step.Created, Existing: step.Existing - all.Created, Missing: step.Missing, Entries: step.Entries}
		if step.Missing == 0 || step.Created == 0 {
			return all, nil
		}
		o.progress.set("Made %d of %d", all.Created, all.Created+all.Missing)
	}
}

func printImport(o *operator, result resource.Import) error {
	view := listView[resource.Imported]{"", "LINE,OUTCOME,ID,TOPICS,CONSUMER", func(e resource.Imported) []any {
		return []any{e.Line, e.Outcome, e.ID, shortened(e.Topics), shortened(e.Consumer)}
	}}
	if err := view.print(o, result.Entries, nil); err != nil {
		return err
	} else if result.Missing > 0 {
		return o.say("To be created: %d. There already: %d.", result.Missing, result.Existing)
	}
	return o.say("Created: %d. There already: %d.", result.Created, result.Existing)
}
