package plan

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// longestPipeline is how many messages a pipeline that the compiler chooses may have. The paper found longer ones slow between sites.
const longestPipeline = 2

// chooseProtocols tells nodes and edges what to send. A reader asks the holder for whatever nobody has sent, so
// request-response needs nothing.
func (g *graph) chooseProtocols() {
	for _, t := range g.transfers {
		t.protocol = g.protocolOf(t)
		for _, d := range t.data {
			switch {
			case t.protocol == Pipeline:
				for _, e := range g.route(d) {
					e.bring(d)
				}
			case t.protocol == Direct, t.protocol == Combined && t.behind == "":
				g.deposit(d, t.modified)
			}
		}
	}
}

func (g *graph) protocolOf(t *transfer) Protocol {
	hops := 0
	for _, d := range t.data {
		hops = max(hops, len(g.route(d)))
	}
	switch asked := g.Protocol; {
	case asked == Direct, asked == RequestResponse, asked == Combined && (t.behind != "" || t.leads):
		return asked
	case t.behind == "", hops < 2:
		return Direct
	case asked == Pipeline, hops <= longestPipeline:
		return Pipeline
	case t.behind == Beta:
		return Direct
	}
	return Combined
}

func (x *Edge) bring(d dependence) {
	if !slices.ContainsFunc(x.Brings, func(b *Datum) bool { return int(b.Node) == d.node && b.Slot == d.slot }) {
		x.Brings = append(x.Brings, &Datum{Node: int32(d.node), Slot: d.slot})
	}
}

// deposit has the writer send its value at once. In the modified form it is sent once the token is on its last way to the reader.
func (g *graph) deposit(d dependence, modified bool) {
	writer, reader, route := g.Nodes[d.node], g.Nodes[d.use], g.route(d)
	if modified || len(route) == 1 {
		for _, e := range route {
			if g.Nodes[e.To].Agent == reader.Agent && (len(route) == 1 || g.station[e.To] == g.station[d.use]) {
				e.bring(d)
			}
		}
	} else if !slices.ContainsFunc(writer.Deposits, func(other *Deposit) bool { return other.Slot == d.slot && other.Agent == reader.Agent }) {
		writer.Deposits = append(writer.Deposits, &Deposit{Slot: d.slot, Agent: reader.Agent})
	}
}

// route returns the edges between agents by which a token goes from the writer to the reader: one branch of each fork, and both arms of each test.
func (g *graph) route(d dependence) (route []*Edge) {
	leading, seen := g.leadingTo(d), new(bitset.BitSet)
	var walk func(id int32)
	walk = func(id int32) {
		taken := map[bool]bool{}
		for _, out := range g.Nodes[id].Out {
			e := g.Edges[out]
			if taken[e.Other] || !leading.Test(uint(e.To)) {
				continue
			}
			if taken[e.Other] = true; g.Nodes[e.From].Agent != g.Nodes[e.To].Agent {
				route = append(route, e)
			}
			if int(e.To) != d.use && !seen.Test(uint(e.To)) {
				seen.Set(uint(e.To))
				walk(e.To)
			}
		}
	}
	seen.Set(uint(d.node))
	walk(int32(d.node))
	return route
}

// leadingTo returns the nodes whose tokens may come to the reader, in the same round unless the value is carried.
func (g *graph) leadingTo(d dependence) *bitset.BitSet {
	leading := new(bitset.BitSet).Set(uint(d.use))
	for before := uint(0); leading.Count() > before; {
		before = leading.Count()
		for _, e := range slices.Backward(g.Edges) {
			aroundReader := e.Turn == Turn_TURN_AGAIN && slices.Contains(g.Nodes[d.use].Loops, e.To)
			if leading.Test(uint(e.To)) && (d.carried() || !aroundReader) {
				leading.Set(uint(e.From))
			}
		}
	}
	return leading
}
