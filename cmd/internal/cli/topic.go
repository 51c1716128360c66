package cli

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"
)

func topicCommand() *cobra.Command {
	cmd := family("topic", "List topics, and declare them in topic namespaces",
		listTopicsCommand(), listNamespacesCommand(), loadNamespaceCommand(), unloadNamespaceCommand())
	cmd.Aliases = []string{"topics"}
	return cmd
}

func listTopicsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [PATTERN]", Short: "List the topics that are declared, or have had a message", Args: cobra.MaximumNArgs(1)}
	view := listView[string]{"There are no such topics.", "TOPIC", func(topic string) []any { return []any{topic} }}
	return operate(cmd, func(o *operator, args []string) error { return view.list(o, "/topics", url.Values{"match": args}) }).completing(topicNames)
}

type topicNamespace struct {
	URI      string `json:"uri"`
	Name     string `json:"name,omitempty"`
	Final    bool   `json:"final"`
	Document string `json:"document,omitempty"`
}

func listNamespacesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "namespaces", Short: "List the topic namespaces; --json has their documents", Args: cobra.NoArgs}
	view := listView[topicNamespace]{"There are no topic namespaces.", "URI,NAME,FINAL", func(ns topicNamespace) []any { return []any{ns.URI, ns.Name, ns.Final} }}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, "/topic-namespaces", nil) }).cmd
}

func loadNamespaceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "load FILE", Short: "Store a topic namespace, in place of the one with its URI", Args: oneArgument("a file", "belfry topic load shop.xml")}
	operate(cmd, func(o *operator, args []string) error {
		doc, err := readInput(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		var ns topicNamespace
		if err := o.call(http.MethodPost, "/topic-namespaces", nil, doc, &ns); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return o.done(ns, "Stored the topic namespace %s.", ns.URI)
	})
	cmd.ValidArgsFunction = nil // which offers files
	return cmd
}

func unloadNamespaceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unload URI", Short: "Remove a topic namespace", Args: oneArgument("a topic namespace", "belfry topic unload urn:shop")}
	return operate(cmd, func(o *operator, args []string) error {
		if err := o.call(http.MethodDelete, "/topic-namespaces", url.Values{"uri": args}, nil, new(struct{})); err != nil {
			return err
		}
		return o.done(map[string]string{"deleted": args[0]}, "Removed the topic namespace %s.", args[0])
	}).completing(wordsOf(func(ns topicNamespace) []string { return []string{ns.URI} }, "/topic-namespaces"))
}
