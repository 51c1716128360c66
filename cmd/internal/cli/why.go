package cli

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why ID [TOPIC [PAYLOAD]]", Short: "Say why a subscription's consumer has not got a message",
		Long: `Look for the message among those that wait and the dead letters, try it on the subscription's
topics, rights and filter, and check the way to the consumer. The surest reason comes
first. The more you say about the message, the fewer there are. Nothing is published.`,
		Example: `  belfry subscription why billing '{urn:shop}orders/created'
  belfry subscription why billing orders -f order.xml
  belfry subscription why billing --id urn:uuid:7d444840-9dc0-41d1-b245-5ffdce74fad2`,
		Args: arguments(1, 3, "a subscription, and the message's topic", "belfry subscription why billing orders/created"),
	}
	id, file := cmd.Flags().String("id", "", "the message's `id`"), cmd.Flags().StringP("file", "f", "", "`file` with the payload; - is standard input")
	return operate(cmd, func(o *operator, args []string) (err error) {
		args = append(args, "", "")
		question := resource.Question{Topic: args[1], Payload: args[2], MessageID: *id}
		if *file != "" && question.Payload != "" {
			return exitError{exitUsage, errors.New("give the payload either as an argument or in --file")}
		} else if *file != "" {
			question.Payload, err = readPayload(cmd, *file)
		}
		var answer resource.Explanation
		if err == nil {
			err = subscriptionNoun.call(o, http.MethodPost, args[0], "/why", question, &answer)
		}
		if err != nil {
			return err
		}
		return o.show(answer, func() error { return printExplanation(o, answer) })
	}).completing(idsAndNames(subscriptionNoun.path), topicNames)
}

func readPayload(cmd *cobra.Command, name string) (string, error) {
	doc, err := readInput(name, cmd.InOrStdin())
	if err == nil {
		doc, err = xml.PlainText(doc, "")
	}
	return string(doc), err
}

func printExplanation(o *operator, e resource.Explanation) (err error) {
	if len(e.Reasons) == 0 {
		err = o.say("Nothing is seen to be in the way, and no such message waits.")
	}
	for _, reason := range e.Reasons {
		if err = cmp.Or(err, o.say("%s: %s", reason.Cause, reason.Detail)); reason.Advice != "" {
			err = cmp.Or(err, o.say("  %s", reason.Advice))
		}
	}
	for _, note := range e.Notes {
		err = cmp.Or(err, o.say("note: %s", note))
	}
	return err
}
