package main

import (
	"math/rand/v2"
	"strings"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// These call the console's modules with what a broker cannot be made to send on cue. The tab must be at /console/.

func readsEventsHoweverTheyAreCut(b *tab) {
	random := rand.New(rand.NewPCG(7, 7))
	pieces := []string{"a", " ", ":", "data:", "é", "🔔", "\u2028", "\n", "{}"}
	var stream string
	var want []string
	for range 200 {
		name, data, end := []string{"message", "lost"}[random.IntN(2)], "", []string{"\n", "\r\n"}[random.IntN(2)]
		for range random.IntN(8) {
			data += pieces[random.IntN(len(pieces))]
		}
		if stream += ": a comment" + end + end + "id: 1" + end; name != "message" {
			stream += "event:" + name + end
		}
		stream += "data: " + strings.ReplaceAll(data, "\n", end+"data: ") + end + end
		want = append(want, name+" "+data)
	}
	var chunks [][]byte
	for rest := []byte(stream + "data: unfinished\n"); len(rest) > 0; {
		n := 1 + random.IntN(min(len(rest), 40))
		chunks, rest = append(chunks, rest[:n]), rest[n:]
	}
	Equal(b.t, "the events", evaluate[[]string](b, `import("./events.js").then(({eventsOf}) => {
		const chunks = %s.map(text => Uint8Array.from(atob(text), c => c.charCodeAt(0)));
		const body = new ReadableStream({pull: c => chunks.length ? c.enqueue(chunks.shift()) : c.close()});
		return Array.fromAsync(eventsOf(new Response(body)), e => e.event + " " + e.data);
	})`, chunks), want...)
}

// The node b goes, with its shard, and comes back with its own counter at 0.
func takesNoRestartForTraffic(b *tab) {
	Equal(b.t, "published, delivered and EDOR", evaluate[[]string](b, `import("./history.js").then(({History}) => {
		const history = new History();
		const shard = n => ({delivered: n, dead_lettered: 0, expired: 0, evicted: 0, classes: {low: {on_time: n * 0.75, late: n * 0.25, lost: 0}}});
		[
			[{a: 100, b: 500}, {x: shard(100), y: shard(900)}],
			[{a: 120, b: 510}, {x: shard(104), y: shard(904)}],
			[{a: 140}, {x: shard(104)}],
			[{a: 160, b: 0}, {x: shard(108), y: shard(904)}],
		].forEach(([published_by_node, shards], i) =>
			history.add({at: new Date(2000 * i).toISOString(), classes: ["low"], total: shard(0), published_by_node, shards}));
		return history.samples.map(s => [s.rates.published, s.rates.delivered, s.edor.low ?? "none"].join(" "));
	})`), "15 4 0.75", "10 0 none", "10 2 0.75")
}
