package home

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func subscribeWhere(t *testing.T, h *Home, owner, topic string, conditions ...string) *Subscription {
	t.Helper()
	request := &soap.Subscribe{Consumer: wsn.Endpoint{Address: "http://consumer"}}
	if topic != "" {
		request.Topics = []topics.Expression{storedExpression(topic)}
	}
	for _, text := range conditions {
		request.Queries = append(request.Queries, soap.Query{Text: text, Namespaces: map[string]string{"p": "urn:p", "q": "urn:p"}})
	}
	s, err := h.Subscribe(access.WithOwner(t.Context(), access.Owner(owner)), Caller{}, request, h.Now())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func messageOn(topic, payload string) *filter.Message {
	steps, _ := wsn.Topic(topic).Steps()
	return &filter.Message{Topic: steps, Payload: wsn.Element{XML: []byte(payload)}}
}

func rulesWith(t *testing.T, definitions map[string]string) *settings.Rules {
	t.Helper()
	rules, err := settings.RulesOf(&manager.State{Definitions: definitions})
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func mayRead(topic string) string { return `{"role": "client", "subscribe": ["` + topic + `"]}` }

func TestAMessageMeetsOnlyTheFiltersThatNeedItsValues(t *testing.T) {
	h := open(t, "o-1")
	accounts := rulesWith(t, map[string]string{access.Prefix + "me": mayRead("a")}).Accounts
	for i := range 25 {
		subscribeWhere(t, h, "me", "a", fmt.Sprintf("@kind = 'order' and %c:id = %d and @total > %d", "pq"[i%2], i, i))
		subscribeWhere(t, h, "me", "a", fmt.Sprintf("@row = %d", i/5), fmt.Sprintf("@column = %d", i%5))
	}
	m := messageOn("a", `<m xmlns="urn:p" kind="order" row="2" column="3"><id>7</id><id>8.0</id><id>8</id></m>`)
	if met, all := len(h.concerned(nil, m, accounts)), len(h.Selecting(m.Topic)); met != 3 || all != 50 {
		t.Errorf("it has met %d of %d", met, all)
	}
}

// chance makes filters and payloads of few values, so that they often match.
type chance struct{ *rand.Rand }

func (c chance) pick(choices ...string) string { return choices[c.IntN(len(choices))] }

// fill replaces each # with a value.
func (c chance) fill(form string) string {
	for strings.Contains(form, "#") {
		form = strings.Replace(form, "#", c.pick("1", "2", "3", "02", " 3"), 1)
	}
	return form
}

func (c chance) conditions() (texts []string) {
	const costly = "count(//*[../*[../*]]) > 0"
	for range 1 + c.IntN(8)/7 {
		texts = append(texts, c.fill(c.pick("p:id = '#'", "'#' = q:id", "@n = #", "@n > # and p:id/text() = #", "boolean(//i[@k = '#' and @v = #])",
			"@n = # or @n = #", "not(p:id = #)", costly+" and @n = #", "@n = # and "+costly, "//*//*//* = '#'")))
	}
	return texts
}

// payload is sometimes too wide for the costly filters, or too deep for a field.
func (c chance) payload() string {
	text := `<m xmlns:x="urn:p" n="#">` + strings.Repeat("<x:id>#</x:id>", c.IntN(3)) + strings.Repeat(`<i k="#" v="#"/>`, c.IntN(4))
	switch c.IntN(25) {
	case 0:
		text += strings.Repeat("<b/>", 60)
	case 1:
		text += strings.Repeat("<b>", 400) + "#" + strings.Repeat("</b>", 400)
	}
	return c.fill(text + "</m>")
}

func (c chance) rules(t *testing.T) *settings.Rules {
	definitions := map[string]string{settings.AggregatePrefix + "some": c.pick("a", "b", "a|b")}
	for owner := range c.IntN(4) { // or there are no accounts
		definitions[access.Prefix+strconv.Itoa(owner)] = mayRead(c.pick("a", "*//.", "*//."))
	}
	return rulesWith(t, definitions)
}

// expectation is what running every filter comes to.
type expectation struct {
	selected      int
	passed, unfit []mailbox.ID
}

// holds evaluates the queries of a subscription, with steps to spare and with no regard to equalities.
func holds(s *Subscription, m *filter.Message) bool {
	return !slices.ContainsFunc(s.Terms.queries(), func(q soap.Query) bool {
		compiled, _ := q.Compile()
		v, _ := compiled.Evaluate(m.Tree().Element(), xpath.Env{Steps: math.MaxInt})
		return !xpath.Boolean(v)
	})
}

func runEveryFilter(h *Home, all []*Subscription, m *filter.Message, rules *settings.Rules, withheld map[string]int64) (want expectation) {
	for _, s := range all {
		if slices.ContainsFunc(s.Terms.selection(), func(e topics.Expression) bool { return !rules.Catalog.Expand(e).Matches(m.Topic) }) {
			continue
		}
		if want.selected++; h.ended(h.route(s.Id).endsAt.Load()) {
			continue
		}
		if !rules.Accounts.Account(access.Owner(s.Owner)).MayRead(m.Topic) {
			withheld[s.Id]++
		} else if _, err := h.Passes(s, m); err != nil {
			want.unfit = append(want.unfit, s.Mailbox)
		} else if holds(s, m) {
			want.passed = append(want.passed, s.Mailbox)
		}
	}
	return want
}

func TestIndexedFiltersComeToTheSameAsRunningEveryOne(t *testing.T) {
	h, c := open(t, "o-1"), chance{rand.New(rand.NewPCG(8, 8))}
	rules, withheld := c.rules(t), map[string]int64{}
	h.Reroute(rules.Catalog)
	var all []*Subscription // in the order of their mailboxes
	var passed, unfit, spared int
	for range 200 {
		for len(all) < 80 {
			all = append(all, subscribeWhere(t, h, strconv.Itoa(c.IntN(3)), c.pick("a", "a", "a", "some", ""), c.conditions()...))
		}
		i := c.IntN(len(all))
		switch s := all[i]; c.IntN(10) {
		case 0:
			rules = c.rules(t)
			h.Reroute(rules.Catalog)
		case 1:
			h.route(s.Id).endsAt.Store(1)
		case 2:
			h.replaceRoute(s)
		default:
			h.removeRoute(s)
			all = slices.Delete(all, i, i+1)
		}
		topic, payload := c.pick("a", "a", "a", "b", ""), c.payload()
		m := messageOn(topic, payload)
		want, message := runEveryFilter(h, all, messageOn(topic, payload), rules, withheld), h.match(m, rules)
		got := expectation{clients{h}.Count(m.Topic), slices.Sorted(slices.Values(message.Mailboxes)), slices.Sorted(slices.Values(message.Unfit))}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%.200s on %q: got %v, want %v", payload, topic, got, want)
		}
		for _, s := range all {
			if h.Withheld(s.Id) != withheld[s.Id] {
				t.Fatalf("%d were withheld, and not %d", h.Withheld(s.Id), withheld[s.Id])
			}
		}
		passed, unfit, spared = passed+len(got.passed), unfit+len(got.unfit), spared+got.selected-len(h.concerned(nil, m, rules.Accounts))
	}
	if min(passed, unfit, spared, len(withheld)) < 10 {
		t.Errorf("too little was tried: %d passed, %d unfit, %d spared, %d with some withheld", passed, unfit, spared, len(withheld))
	}
	for _, s := range all {
		h.removeRoute(s)
	}
	if len(h.cTable.groups) > 0 {
		t.Errorf("%d groups are left", len(h.cTable.groups))
	}
}

func TestARememberedAudienceFollowsEveryChange(t *testing.T) {
	h, rules := open(t, "o-1"), rulesWith(t, nil)
	var last *Subscription
	for range leastAudience + 1 {
		last = subscribeWhere(t, h, "me", "a")
	}
	expect := func(after, topic, payload string, want int) {
		t.Helper()
		for range 2 {
			if got := len(h.match(messageOn(topic, payload), rules).Mailboxes); got != want {
				t.Fatalf("after %s, %d get %s on %s, and not %d", after, got, payload, topic, want)
			}
		}
	}
	expect("subscribing", "a", "<m/>", leastAudience+1)
	expect("subscribing", "b", "<m/>", 0)
	steps := messageOn("a", "").Topic
	last.EndsAt = h.Now().Add(time.Hour).UnixMilli()
	h.follow(last)
	expect("a renewal", "a", "<m/>", leastAudience+1)
	if h.knownAudience(steps, rules, last.EndsAt-1) == nil || h.knownAudience(steps, rules, last.EndsAt) != nil {
		t.Error("it is not remembered just until the first subscription ends")
	}
	h.removeRoute(last)
	expect("one has left", "a", "<m/>", leastAudience)
	for _, condition := range []string{"@n > 0", "@n = 1"} {
		var filtered []*Subscription
		for range 3 {
			filtered = append(filtered, subscribeWhere(t, h, "me", "a", condition))
		}
		expect(condition, "a", `<m n="1"/>`, leastAudience+3)
		expect(condition, "a", `<m n="0"/>`, leastAudience)
		expect(condition, "a", `<m n="1"/>`, leastAudience+3)
		for _, s := range filtered {
			h.removeRoute(s)
		}
	}
	expect("the filters have gone", "a", "<m/>", leastAudience)
	rules = rulesWith(t, map[string]string{access.Prefix + "me": mayRead("b")})
	expect("a right is withdrawn", "a", "<m/>", 0)
}
