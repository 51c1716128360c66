package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// sub is one run of the command.
type sub struct {
	name, save         string
	filters            resource.Filters
	start              resource.Start
	window             time.Duration
	count              int
	json, delete, gzip bool
	timeout            time.Duration
}

func subCommand() *cobra.Command {
	s := new(sub)
	cmd := &cobra.Command{
		Use:   "sub [TOPICS]",
		Short: "Print the messages on some topics, or on all",
		Long: `Print each message's topic and payload, until Ctrl-C.

TOPICS is a topic, or a pattern: "a/*" is the children of a, "a//." is a and all
below it, and "|" joins patterns. A namespace goes in braces.`,
		Example: `  belfry sub greetings
  belfry sub '{urn:shop}orders//.' --json
  belfry sub orders --filter 'o:total > 100' --ns o=urn:shop
  belfry sub orders --selector "region = 'eu' AND total > 100"
  belfry sub --source gate --json
  belfry sub orders --since 1h
  belfry sub scans --save incoming
  belfry sub orders --name billing
  belfry sub --name billing --delete`,
		Args: cobra.MaximumNArgs(1),
	}
	connect := addURL(cmd)
	cmd.Flags().StringVar(&s.name, "name", "", "keep the subscription under this `name`, collecting messages between runs")
	cmd.Flags().BoolVar(&s.delete, "delete", false, "delete the subscription of that name, and its messages")
	addFilters(cmd.Flags(), &s.filters)
	addStart(cmd.Flags(), &s.start)
	durationFlag(cmd.Flags(), &s.window, "reorder-window", 0, reorderUsage)
	cmd.Flags().BoolVar(&s.gzip, "gzip", false, "have the messages compressed on their way")
	cmd.Flags().StringVar(&s.save, "save", "", "put streams together in this `folder`, and print their paths")
	cmd.Flags().IntVarP(&s.count, "count", "n", 0, "stop after this many messages")
	cmd.Flags().BoolVar(&s.json, "json", false, "print one JSON object a line")
	durationFlag(cmd.Flags(), &s.timeout, "timeout", 10*time.Second, "how long to wait for the broker at the start")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := connect()
		if err != nil {
			return err
		}
		return s.run(cmd, client, append(args, "")[0])
	}
	return cmd
}

func (s *sub) run(cmd *cobra.Command, client *sdk.Client, topics string) error {
	if s.delete && s.name == "" {
		return exitError{exitUsage, errors.New("--delete needs --name")}
	} else if s.count < 0 {
		return exitError{exitUsage, errors.New("--count cannot be negative")}
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	impatience := time.AfterFunc(s.timeout, stop)
	if s.delete {
		return client.Unsubscribe(ctx, s.name)
	}
	options, err := s.options(cmd.ErrOrStderr())
	if err != nil {
		return exitError{exitUsage, err}
	}
	var printErr error
	printed, hint := 0, sync.OnceFunc(func() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning: a stream is coming in fragments, which --save would put together.")
	})
	handler := sdk.Handler(func(_ context.Context, m wsn.Message) error {
		if sdk.IsFragment(m) {
			hint()
		}
		printErr = s.print(cmd.OutOrStdout(), m)
		if printed++; printed == s.count || printErr != nil {
			stop()
		}
		return printErr
	})
	if s.save != "" {
		if handler, err = saving(s.save, handler); err != nil {
			return err
		}
	}
	subscription, err := client.Subscribe(ctx, topics, handler, options...)
	if impatience.Stop(); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Subscribed to %s. Waiting for messages.\n", strings.TrimSuffix(cmp.Or(topics, "every topic")+" of the source "+s.filters.Source, " of the source "))
	err = subscription.Wait()
	return cmp.Or(printErr, err)
}

func (s *sub) options(warnings io.Writer) ([]sdk.SubscribeOption, error) {
	start, err := s.start.Request(time.Now())
	options := []sdk.SubscribeOption{
		sdk.WithName(s.name), sdk.WithSince(start.Since), sdk.WithAfter(start.After), sdk.WithReorderWindow(s.window),
		sdk.WithLossHandler(func(loss wsn.Loss) {
			fmt.Fprintf(warnings, "Warning: messages expired or were evicted before they could be delivered: %d (%d in all).\n", loss.Count, loss.Total)
		}),
	}
	add := func(wanted bool, option sdk.SubscribeOption) {
		if wanted {
			options = append(options, option)
		}
	}
	f := s.filters
	add(f.Filter != "", sdk.WithFilter(f.Filter, f.Namespaces))
	add(f.Selector != "", sdk.WithSelector(f.Selector))
	add(f.Tags != "", sdk.WithTags(f.Tags))
	add(f.TopicRegex != "", sdk.WithTopicRegex(f.TopicRegex))
	add(f.Source != "", sdk.WithSource(f.Source))
	add(s.gzip, sdk.WithGzip())
	if f.Source != "" {
		err = cmp.Or(err, resource.CheckSourceName(f.Source))
	}
	return options, err
}

func (s *sub) print(w io.Writer, m wsn.Message) error {
	text, isText := sdk.TextOf(m)
	if !s.json {
		if !isText {
			text = shown(m.Payload)
		}
		line := fmt.Sprintf("%s\t%s", m.Topic, text)
		if onTerminal(w) {
			line = printableLines(line)
		}
		_, err := fmt.Fprintln(w, line)
		return err
	}
	line := struct {
		ID         string         `json:"id"`
		Topic      wsn.Topic      `json:"topic"`
		Class      string         `json:"class,omitempty"`
		Published  time.Time      `json:"published_at,omitzero"`
		Payload    string         `json:"payload"`
		Text       string         `json:"text,omitempty"`
		Properties map[string]any `json:"properties,omitempty"`
		ONVIF      *onvif.Fields  `json:"onvif,omitempty"`
	}{m.ID, m.Topic, m.Class, m.Published, shown(m.Payload), text, m.Properties, onvif.FieldsOf(m)}
	return printJSONLine(w, line)
}

// shown returns a payload as a document, without the envelope's prefixes that it never mentions.
func shown(payload wsn.Element) string {
	payload.Namespaces = xml.Mentioned(payload.XML, payload.Namespaces)
	return string(payload.Standalone())
}
