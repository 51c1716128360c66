package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// explained is what the command says of one message.
type explained struct {
	Topic     wsn.Topic `json:"topic"`
	Publisher string    `json:"publisher"`
	pde.Explanation
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain FILE",
		Short: "Tell which class a message gets, and by which rule",
		Long: `Tell which class each message in FILE gets, by which rule, and what the rules have read
in it. FILE is a SOAP Notify, or a bare payload with --topic; - is standard input.
Nothing is published.`,
		Example: `  belfry priority explain notify.xml
  belfry priority explain reading.xml --topic '{urn:plant}boiler' --rules rules.yaml`,
		Args: oneArgument("a file with a message", "belfry priority explain notify.xml"),
	}
	flags := cmd.Flags()
	rulesFile := flags.String("rules", "", "take the rules from this `file`, and not from the broker")
	topic := flags.String("topic", "", "`topic` of a bare payload, as in {urn:plant}alarms/fire")
	publisher := flags.String("publisher", "", "`address` of the publisher, for a message without a ProducerReference")
	loadRules := func(o *operator) (*pde.Rules, error) {
		if flags.Changed("rules") {
			return readRules(*rulesFile, cmd.InOrStdin())
		}
		var stored priority.Rules
		if err := o.get("/priorities", &stored); err != nil {
			return nil, fmt.Errorf("get the broker's rules (--rules needs no broker): %w", err)
		}
		if stored.Document == "" {
			return pde.None().Rules(), nil
		}
		return pde.Parse([]byte(stored.Document))
	}
	return operate(cmd, func(o *operator, args []string) error {
		if args[0] == "-" && *rulesFile == "-" {
			return errors.New("the message and the rules cannot both come from standard input")
		}
		document, err := readInput(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		messages, err := readMessages(document, wsn.Topic(*topic), flags.Changed("topic"))
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		rules, err := loadRules(o)
		if err != nil {
			return err
		}
		results, err := explainAll(rules, messages, *publisher)
		if err != nil {
			return err
		}
		return o.show(map[string]any{"messages": results}, func() error {
			for i, x := range results {
				x.print(cmd.OutOrStdout(), i+1)
			}
			return nil
		})
	}).takingFiles()
}

// readMessages returns those of a Notify, or else a payload on the topic that the user has given.
func readMessages(document []byte, topic wsn.Topic, hasTopic bool) ([]soap.Notification, error) {
	const needsTopic = "give a bare payload its --topic"
	root, err := xml.Root(document)
	if err != nil {
		return nil, err
	}
	payload := soap.Notification{Message: wsn.Message{Payload: wsn.Element{XML: root}}}
	envelope, err := soap.Read(document, "", soap.Limits{})
	switch body := envelope.Body.(type) {
	case *soap.Notify:
		if hasTopic {
			return nil, errors.New("a Notify names its own topics, so leave out --topic")
		}
		return body.Messages, nil
	case *soap.Raw:
		payload = body.Notification
	case nil:
		if envelope.Operation != "" {
			return nil, err
		}
		if !hasTopic {
			return nil, fmt.Errorf("%w; %s", err, needsTopic)
		}
	default:
		return nil, fmt.Errorf("the envelope holds %s, and no Notify", body.Operation())
	}
	if payload.Topic = cmp.Or(topic, payload.Topic); payload.Topic == "" && !hasTopic {
		return nil, errors.New("the envelope holds no Notify; " + needsTopic)
	}
	return []soap.Notification{payload}, nil
}

// explainAll makes the same filters as the manager does, so it meets the same false positives as a broker.
func explainAll(rules *pde.Rules, messages []soap.Notification, publisher string) (results []explained, err error) {
	engine, err := pde.NewEngine(rules, rules.Summarise())
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		steps, err := m.Topic.Steps()
		if err != nil {
			return nil, err
		}
		x, payload := explained{Topic: m.Topic, Publisher: publisher}, filter.Message{Payload: m.Payload}
		if m.Producer != nil {
			x.Publisher = m.Producer.Address
		}
		x.Explanation = engine.Explain(pde.Message{Topic: steps, Publisher: x.Publisher, Tree: payload.Tree})
		results = append(results, x)
	}
	return results, nil
}

func (x explained) print(w io.Writer, number int) {
	fmt.Fprintf(w, "Message %d, on %s", number, cmp.Or(x.Topic, "no topic"))
	if x.Publisher != "" {
		fmt.Fprintf(w, ", from %s", x.Publisher)
	}
	why := "by default, since no rule matches"
	if x.Rule != nil {
		why = fmt.Sprintf("by %v on line %d", x.Rule, x.Rule.Line)
	}
	if x.FalsePositive {
		why = fmt.Sprintf(`by a false positive of a Bloom filter; with "exact: true" it would be %s, %s`, x.ExactClass, why)
	}
	fmt.Fprintf(w, ": %s, %s\n", x.Class, why)
	for _, field := range x.Fields {
		if field.Value == nil {
			fmt.Fprintf(w, "  %s is absent\n", field.Path)
		} else {
			fmt.Fprintf(w, "  %s = %.200q\n", field.Path, *field.Value)
		}
	}
}
