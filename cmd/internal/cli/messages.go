package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
)

func messagesCommand(n noun) *cobra.Command {
	cmd := &cobra.Command{Use: "messages ID", Short: "List the messages that wait, and remove none", Args: n.one("messages")}
	list := addMessageList(cmd, listView[resource.Message]{"No message waits there.", "ID,TOPIC,CLASS,AGE,PAYLOAD", func(m resource.Message) []any {
		return []any{m.ID, m.Topic, m.Class, ageOf(m.StoredAt), shortened(payloadOf(m))}
	}})
	return operate(cmd, func(o *operator, args []string) error {
		path, err := n.find(o, args[0])
		var s resource.Subscription
		if err == nil {
			err = o.get(path, &s)
		}
		if err != nil {
			return err
		}
		if s.PullPoint != "" && s.Backlog == 0 {
			o.remark("Its messages wait in the PullPoint %s:", s.PullPoint)
			path = pullPointNoun.path + "/" + s.PullPoint
		}
		return list(o, path+"/messages", url.Values{})
	}).completing(idsAndNames(n.path))
}

// addMessageList gives a command the flags that choose messages, and returns what prints those at a path.
func addMessageList(cmd *cobra.Command, view listView[resource.Message]) func(o *operator, path string, query url.Values) error {
	id := filters(cmd, map[string]string{"id": "show the message with this `id`, in full"})
	most := cmd.Flags().UintP("limit", "n", 100, "list no more than so many; 0 is all")
	return func(o *operator, path string, query url.Values) error {
		maps.Copy(query, id())
		messages, err := fetchAll[resource.Message](o, http.MethodGet, path, query, int(*most))
		if err == nil && query.Has("id") && len(messages) == 0 {
			return exitError{exitNotFound, errors.New(view.none)}
		} else if err != nil || !query.Has("id") || o.json {
			return view.print(o, messages, err)
		}
		return printMessage(o, messages[0])
	}
}

func printMessage(o *operator, m resource.Message) error {
	err := o.details(m, [][]any{
		{"ID", m.ID}, {"Topic", m.Topic}, {"Class", m.Class}, {"Published", m.PublishedAt}, {"Waiting since", m.StoredAt}, {"Rejected", m.RejectedAt}, {"Reason", m.Reason},
		{"Properties", selector.Tags(m.Properties)},
	})
	if err == nil {
		_, err = fmt.Fprintf(o.cmd.OutOrStdout(), "\n%s\n", printableLines(strings.ReplaceAll(payloadOf(m), "\r\n", "\n")))
	}
	return err
}

func payloadOf(m resource.Message) string {
	if m.Hidden {
		return "(you may not read this topic)"
	} else if text, ok := sdk.TextOf(wsn.Message{Payload: wsn.Element{XML: []byte(m.Payload)}}); ok {
		return text
	}
	return m.Payload
}
