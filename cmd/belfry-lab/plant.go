package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
)

// plant makes up priority rules and events for some sites, and evaluates the
// rules in the plainest way, sharing no code with the engine.
type plant struct {
	sites []site
	// All sites use the same names, and each has rules about a part of them.
	gateways []string
	values   [len(plantFields)][]string
}

type site struct {
	topics [][]wsn.Name // by plantKinds
	rules  []plantRule
}

// plantRule asks nothing where it has nil, or no range.
type plantRule struct {
	class                  int
	topic                  string // below the site, or "" for the whole site
	gateways, zones, codes []string
	from, below            float64
}

// reading is an event, as indexes into a plant's lists. It is small because a broker labels
// a message that it has just read, and does not fetch a million of them from memory.
type reading struct {
	site, kind, gateway uint16
	values              [len(plantFields)]uint16
}

const zone, code, temperature = 0, 1, 2

var (
	plantClasses = [...]string{"critical", "high", "normal", "low"}
	plantKinds   = [...]string{"alarm", "boiler", "door", "meter"}
	plantFields  = [...]string{"zone", "@code", "temperature"}
)

// plantOf returns one with 1000 × scale³ rule instances, in six groups.
func plantOf(scale int) *plant {
	p := &plant{gateways: names("http://gateway-%d.plant.example/", 10*scale)}
	zones, codes := names("zone-%d", 20*scale), names("E%04d", 10*scale)
	p.values = [...][]string{zone: zones, code: codes, temperature: slices.Concat(names("%d.2", 100*scale), names("%d.5", 100*scale))}
	random := rand.New(rand.NewPCG(2, 2))
	some := func(all []string, n int) (picked []string) {
		for _, i := range random.Perm(len(all))[:n*scale] {
			picked = append(picked, all[i])
		}
		return picked
	}
	for number := range 5 * scale {
		// The sites' ranges overlap, and cut each other into 5 × scale intervals.
		from := float64(10*number) + 0.5
		s := site{rules: []plantRule{ // 50 + 40 + 40 + 30 + 10 + 30 instances, times scale²
			{class: critical, topic: "alarm", zones: some(zones, 10), codes: some(codes, 5)},
			{class: critical, topic: "boiler", zones: some(zones, 8), from: from, below: from + float64(50*scale)},
			{class: high, gateways: some(p.gateways, 4), zones: some(zones, 10)},
			{class: high, topic: "door", gateways: some(p.gateways, 6), codes: some(codes, 5)},
			{class: normal, topic: "meter", zones: some(zones, 5), codes: some(codes, 2)},
			{class: low, topic: "meter", gateways: some(p.gateways, 3), zones: some(zones, 10)},
		}}
		for _, kind := range plantKinds {
			s.topics = append(s.topics, []wsn.Name{{Space: "urn:plant", Local: fmt.Sprint("site", number)}, {Space: "urn:plant", Local: kind}})
		}
		p.sites = append(p.sites, s)
	}
	return p
}

func names(format string, n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprintf(format, i))
	}
	return list
}

func (p *plant) document() []byte {
	text := []byte("rules:\n")
	list := func(key string, values []string) {
		if values != nil {
			text = fmt.Appendf(text, "%s: [%s]\n", key, strings.Join(values, ", "))
		}
	}
	for number, s := range p.sites {
		for _, r := range s.rules {
			below := "/."
			if r.topic != "" {
				below = r.topic
			}
			text = fmt.Appendf(text, "- class: %s\n  topic: '{urn:plant}site%d/%s'\n", plantClasses[r.class], number, below)
			list("  publisher", r.gateways)
			text = append(text, "  fields:\n"...)
			list("    zone", r.zones)
			list("    '@code'", r.codes)
			if r.below > 0 {
				text = fmt.Appendf(text, "    temperature: {min: %v, below: %v}\n", r.from, r.below)
			}
		}
	}
	return text
}

// draw picks evenly, and only names that the plant has. So nearly every event
// has to be looked up in the filters, and no part of them is busier than another.
func (p *plant) draw(random *rand.Rand) reading {
	below := func(n int) uint16 { return uint16(random.IntN(n)) }
	e := reading{site: below(len(p.sites)), kind: below(len(plantKinds)), gateway: below(len(p.gateways))}
	for field, values := range p.values {
		e.values[field] = below(len(values))
	}
	return e
}

func (p *plant) value(e *reading, field int) string { return p.values[field][e.values[field]] }

func (p *plant) classOf(e *reading) (class int, matched bool) {
	accepts := func(list []string, value string) bool { return list == nil || slices.Contains(list, value) }
	degrees, _ := strconv.ParseFloat(p.value(e, temperature), 64) // plantOf wrote it
	// The most urgent rule is first.
	for _, r := range p.sites[e.site].rules {
		if (r.topic == "" || r.topic == plantKinds[e.kind]) && accepts(r.gateways, p.gateways[e.gateway]) && accepts(r.zones, p.value(e, zone)) &&
			accepts(r.codes, p.value(e, code)) && (r.below == 0 || r.from <= degrees && degrees < r.below) {
			return r.class, true
		}
	}
	return normal, false
}
