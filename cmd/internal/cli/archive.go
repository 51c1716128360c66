package cli

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker/resource"
)

const (
	sinceUsage = "begin with what is archived from this `time` on: 2027-01-31T08:00:00Z, or how long ago, such as 1h"
	afterUsage = "begin with what is archived after the message with this `id`"
)

func addStart(flags *pflag.FlagSet, start *resource.Start) {
	flags.StringVar(&start.Since, "since", "", sinceUsage)
	flags.StringVar(&start.After, "after", "", afterUsage)
}

func archiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "archive [TOPICS]", Short: "Search the archived messages by topic, time and id", Args: cobra.MaximumNArgs(1),
		Long: `List the archived messages that you may read, in the order of time. "belfry policy" says
which topics are archived, and "belfry sub --since" delivers them again.`,
		Example: `  belfry archive 'orders//.' --since 2h --until 1h
  belfry archive --id urn:uuid:019b7380-5c2e-4d0e-9f0e-2a51c3a1d7be`,
	}
	period := filters(cmd, map[string]string{"since": "only those from this `time` on, or from so long ago, such as 1h", "until": "only those before this `time`"})
	list := addMessageList(cmd, listView[resource.Message]{"No such message is archived.", "ID,TOPIC,PUBLISHED,PAYLOAD", func(m resource.Message) []any {
		return []any{m.ID, m.Topic, m.PublishedAt, shortened(payloadOf(m))}
	}})
	return operate(cmd, func(o *operator, args []string) error {
		query := period()
		query["topics"] = args
		return list(o, "/archive", query)
	}).completing(topicNames)
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay ID", Short: "Deliver archived messages again, and then go on live", Args: subscriptionNoun.one("replay"),
		Example: "  belfry subscription replay billing --since 2027-01-31T08:00:00Z",
	}
	start, stop := new(resource.Start), cmd.Flags().Bool("stop", false, "give up the rest of the replay that is under way")
	addStart(cmd.Flags(), start)
	cmd.MarkFlagsOneRequired("since", "after", "stop")
	cmd.MarkFlagsMutuallyExclusive("since", "after", "stop")
	return operate(cmd, func(o *operator, args []string) error {
		var s resource.Subscription
		method, body, outcome := http.MethodPost, any(start), `is being replayed: see "belfry subscription show"`
		if *stop {
			method, body, outcome = http.MethodDelete, nil, "skips to the messages that it would have got live"
		}
		if err := subscriptionNoun.call(o, method, args[0], "/replay", body, &s); err != nil {
			return err
		}
		if *stop && (s.Replay == nil || s.Replay.Done) {
			outcome = "is live"
		}
		return o.done(s, "The subscription %s %s.", args[0], outcome)
	}).completing(idsAndNames(subscriptionNoun.path))
}

func replayOf(s resource.Subscription) string {
	r := s.Replay
	if r == nil {
		return ""
	}
	state := "under way"
	if r.Done {
		state = "over"
	} else if r.WaitingFor != "" {
		state = "waiting, since " + r.WaitingFor
	}
	return fmt.Sprintf("%s from %s, %s", soMany(int(r.Copied), "message"), r.Since.Format(time.RFC3339), state)
}
