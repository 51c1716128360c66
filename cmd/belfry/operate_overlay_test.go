package main

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/topology"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// oneByOne reads a list in pages of one item.
func oneByOne[T any](n *node, path string) (all []T) {
	n.T.Helper()
	for after, more := "", true; more; more = after != "" {
		got := api[page[T]](n, path+"?limit=1&after="+url.QueryEscape(after))
		all, after = append(all, got.Items...), got.Next
	}
	return all
}

func (n *node) patternsIn(shard, table string) (patterns []string) {
	n.T.Helper()
	for _, entry := range oneByOne[topology.Entry](n, "/shards/"+shard+"/"+table) {
		patterns = append(patterns, entry.Kind+" "+strings.Join(entry.Patterns, ""))
	}
	slices.Sort(patterns)
	return patterns
}

func TestAnOverlayIsOperatedFromAnyNode(t *testing.T) {
	t.Parallel()
	w := startWAN(t, "east west")
	east, west, consumer := w.nodes[0], w.nodes[1], NewConsumer(t, nil)
	existing := east.Subscribe(consumer.URL+"/1", "t:b|t:a")
	importingMakesNoDoubles(t, east, west, consumer.URL)
	east.Publish("t:c", "1")
	consumer.Expect("1")

	Equal(t, "a cTable", west.patternsIn("n1", "ctable"), "subscription {urn:t}b|{urn:t}a")
	Equal(t, "a home's bTable", west.patternsIn("n1", "btable"), "gateway {urn:t}c", "gateway {urn:t}d")
	Equal(t, "a gateway's bTable", west.patternsIn("east", "btable"), "home {urn:t}a", "home {urn:t}b")
	Equal(t, "a gTable", east.patternsIn("west", "gtable"), "gateway {urn:t}a", "gateway {urn:t}b")
	Equal(t, "the lists", []int{
		len(oneByOne[resource](east.node, "/subscriptions")), len(oneByOne[resource](east.node, "/nodes")),
		len(oneByOne[resource](east.node, "/shards")), len(oneByOne[resource](east.node, "/links")), len(oneByOne[string](west.node, "/topics")),
	}, 3, 2, 4, 6, 1)
	contains(t, "the commands", west.do("table", "show", "east")+west.do("link", "list")+west.do("shard", "list"), "gtable  {urn:t}c", "east to west  up", "gateway  west")
	west.run("", "table", "show", "north").exits(3, "no home or gateway")

	// These have a body, and are carried out at the other node.
	pullPoint := calling[documents.PullPoint](east.node, http.MethodPost, "/pullpoints", `{}`)
	feeder := west.subscribed(`{"consumer": "` + pullPoint.Address + `", "topics": "{urn:t}e"}`)
	contains(t, "the address", feeder, west.URL+"/wsn/subscriptions/"+strings.Split(pullPoint.ID, ".")[0])
	west.hasProblem(http.MethodPatch, apiPath(existing), `{"consumer": "nowhere"}`, http.StatusBadRequest, "not an http or https URL")
	west.Publish("t:e", "2")
	waittest.For(t, "the message", func() bool { return west.describe(pullPoint.Address).Backlog == 1 })
	west.explains(feeder, `{"topic": "{urn:t}e"}`, "waiting")
	Equal(t, "expired", idsOf(printed[[]documents.Subscription](west.node, "subscription", "expire", "--idle", "1ns")), path.Base(feeder))

	contains(t, "draining", east.do("node", "drain", "n2", "--wait", "30s")+east.do("node", "list"), "n2 is drained", "up, drained")
	east.do("node", "resume", "n2")
	east.run("", "node", "remove", "n3").exits(3, `no node "n3"`)

	west.kill()
	late := east.subscribed(`{"consumer": "` + consumer.URL + `", "topics": "f"}`)
	east.explains(late, `{"topic": "f"}`, "unconfirmed", "shard-down")
	worst := east.run("", "subscription", "list", "--trouble")
	east.hasProblem(http.MethodGet, "/subscriptions", "", http.StatusServiceUnavailable, "the home ")
	worst.exits(5, "do not answer")
	contains(t, "the worst", worst.stdout.String(), path.Base(late), "unconfirmed")
}

func importingMakesNoDoubles(t *testing.T, east, west *member, consumer string) {
	file := fmt.Sprintf(`- consumer: %[1]s/1
  topics: ["{urn:t}a", "{urn:t}b"]
- {consumer: "%[1]s/2", topics: "{urn:t}c"}
- {consumer: "%[1]s/3", topics: "{urn:t}d", name: third}
- {consumer: "%[1]s/2", topics: "{urn:t}c"}
`, consumer)
	counts := func(m *member, query, file string) []int {
		result := calling[documents.Import](m.node, http.MethodPost, "/subscriptions/import"+query, file)
		return []int{result.Created, result.Existing, result.Missing}
	}
	west.run(file+"- consumer: ftp://a", "subscription", "import", "-").exits(1, "line 6: the consumer's address cannot be used")
	west.hasProblem(http.MethodPost, "/subscriptions/import", file+"- {consumer: '"+consumer+"', name: third}", http.StatusBadRequest, "line 6: line 4 has the name")
	west.hasProblem(http.MethodPost, "/subscriptions/import", file+"- {consumer: '"+consumer+"/3', topics: '{urn:t}d', name: other}", http.StatusBadRequest, "line 6: line 4 asks for the same")
	Equal(t, "a dry run", counts(west, "?dry_run=true", file), 0, 2, 2)
	Equal(t, "one step", counts(west, "?most=1", file), 1, 2, 1)
	fromWindows := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(file, "\n", "\r\n")))
	contains(t, "the rest", west.run(fromWindows, "subscription", "import", "-").succeeds(), "4     created", "5     repeated", "Created: 1. There already: 3.")
	Equal(t, "again, in the other cluster", counts(east, "", file), 0, 4, 0)
	Equal(t, "as CSV", counts(east, "", "Consumer;Topics\n"+consumer+"/3;{urn:t}d"), 0, 1, 0)
	east.hasProblem(http.MethodPost, "/subscriptions/import", strings.Replace(file, "}d", "}e", 1), http.StatusConflict, `line 4: the subscription named "third"`)
}

func TestANodeIsRemovedThroughItself(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2)
	contains(t, "the removal", c.nodes[1].do("node", "remove", "n2", "--wait", "30s"), "n2 has been removed")
	Equal(t, "the nodes", printed[[]resource](c.nodes[0].node, "node", "list"), resource{ID: c.nodes[0].topology().Nodes()[0].ID, Name: "n1"})
}
