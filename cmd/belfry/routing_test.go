package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestAMessagePublishedRightAfterASubscribeElsewhereIsDelivered(t *testing.T) {
	subscribeHereAndPublishThere(t, startCluster(t, 3, steady...), 100)
}

func subscribeHereAndPublishThere(t *testing.T, c *cluster, rounds int) {
	const workers = 20
	consumer := NewConsumer(t, nil)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for n := worker * rounds; n < (worker+1)*rounds && !t.Failed(); n++ {
				here, there, topic := c.nodes[n%3], c.nodes[(n+1+n/3%2)%3], fmt.Sprint("t:n", n)
				subscribed, err1 := here.Try(here.Broker(), here.Envelope(Subscribe(consumer.URL, topic)))
				published, err2 := there.Try(there.Broker(), there.Envelope(Notify(topic, fmt.Sprint(n))))
				if err1 != nil || err2 != nil || subscribed.Status != http.StatusOK || published.Status != http.StatusAccepted {
					t.Errorf("%v %s, and then %v %s", err1, subscribed.Doc, err2, published.Doc)
				}
			}
		})
	}
	running.Wait()
	Equal(t, "delivered", slices.Sorted(slices.Values(Texts(consumer.Await(workers*rounds)))), slices.Sorted(slices.Values(Numbers(0, workers*rounds)))...)
}

func TestOnlyWhatIsWantedCrossesALink(t *testing.T) {
	c := startCluster(t, 3, steady...)
	from, wanting, idle := c.nodes[0], c.nodes[1], c.nodes[2]
	sent, received := `link_messages_total{direction="sent"}`, `link_messages_total{direction="received"}`
	pullPoint := wanting.PullPoint()
	told := func(what string, changes float64) {
		t.Helper()
		// A Subscribe returns when all that came before it has been taken. Each notice goes to two homes.
		wanting.Subscribe(pullPoint, fmt.Sprint("t:marker", int(changes)))
		waittest.For(t, what, func() bool { return wanting.metric("link_notices_total") == 2*changes })
	}
	wide := wanting.Subscribe(pullPoint, "t:a//.")
	told("the first subscriber", 2)
	again, narrow := wanting.Subscribe(pullPoint, "t:a//."), wanting.Subscribe(pullPoint, "t:a/b")
	told("no word of a second, or of one that is covered", 3)

	local := from.PullPoint("t:local")
	from.Publish("t:local", Numbers(0, 100)...)
	from.Publish("t:nobody", Numbers(0, 100)...)
	from.Publish("t:a/b", "wanted")
	Equal(t, "pulled", wanting.collect(pullPoint, 3), "wanted", "wanted", "wanted")
	Equal(t, "pulled at the source", from.Drain(local), Numbers(0, 100)...)
	from.awaitMetric(sent, 1)
	Equal(t, "received", []float64{from.metric(received), wanting.metric(received), idle.metric(received)}, 0, 1, 0)
	Equal(t, "sent on", []float64{wanting.metric(sent), idle.metric(sent)}, 0, 0)

	wanting.Select(wide, "<wsnt:Unsubscribe/>", "/*")
	told("no word of one that leaves another behind", 4)
	wanting.Select(again, "<wsnt:Unsubscribe/>", "/*")
	told("the narrow pattern in place of the wide", 7)
	from.Publish("t:a/c", "unwanted")
	from.Publish("t:a/b", "still wanted")
	Equal(t, "pulled", wanting.collect(pullPoint, 1), "still wanted")
	wanting.Select(narrow, "<wsnt:Unsubscribe/>", "/*")
	told("the last to leave", 9)
	from.Publish("t:a/b", "unwanted")
	from.Publish("t:marker9", "last")
	Equal(t, "pulled", wanting.collect(pullPoint, 1), "last")
	from.awaitMetric(sent, 3)
	wanting.awaitMetric("messages_delivered_total", 5)
	from.awaitMetric("messages_delivered_total", 100)
}

func TestAClusterIsOneBroker(t *testing.T) {
	isOneBroker(t, startCluster(t, 3, steady...), "names, sessions and keys", namesSessionsAndKeys)
}

func TestAnOverlayIsOneBroker(t *testing.T) {
	c := newCluster(t, steady...)
	c.add("--cluster", "east")
	c.add("--cluster", "west", "--routing", "star")
	c.add("--cluster", "north")
	c.settle()
	isOneBroker(t, c, "a message right after a Subscribe", func(t *testing.T, c *cluster) { subscribeHereAndPublishThere(t, c, 20) })
}

// isOneBroker runs the tests that hold for any three nodes, and one more.
func isOneBroker(t *testing.T, c *cluster, name string, more func(*testing.T, *cluster)) {
	for name, test := range map[string]func(*testing.T, *cluster){
		"through a load balancer":      everyOperationThroughABalancer,
		"current messages and topics":  currentMessagesAndTopics,
		name:                           more,
		"demand":                       demandFromAnyNode,
		"settings and registrations":   settingsAndRegistrations,
		"an aggregate that changes":    aggregateThatChanges,
		"the lists of the admin API":   listsOfAllHomes,
		"a message that has come back": messageThatHasComeBack,
	} {
		t.Run(name, func(t *testing.T) {
			for _, m := range c.nodes {
				m.T = t
			}
			c.t = t
			test(t, c)
		})
	}
}

func everyOperationThroughABalancer(t *testing.T, c *cluster) {
	front := c.balance()
	for round := range 3 { // so that each request meets each node
		client, consumer := Client{T: t, URL: front.URL, Version: []soap.Version{soap.V11, soap.V12}[round%2]}, NewConsumer(t, nil)
		pullPoint, subscription := client.PullPoint("t:lb"), client.Subscribe(consumer.URL, "", full("t:lb"))
		if !strings.HasPrefix(subscription, front.URL+"/") {
			t.Errorf("%s is not at the balancer", subscription)
		}
		for _, request := range []string{"<wsnt:PauseSubscription/>", Renew("PT1H"), property("wsnt:CreationTime"), "<wsnt:ResumeSubscription/>"} {
			client.Select(subscription, request, "/*")
		}
		own := client.Broker() + "?home=" + homeOf(c.nodes[0].topology(), c.nodes[round].name).Name
		for _, text := range Numbers(0, 30) {
			client.Accepted(own, Notify("t:lb", text))
		}
		consumer.Expect(Numbers(0, 30)...)
		Equal(t, "pulled", c.nodes[round].collect(pullPoint, 30), Numbers(0, 30)...)
		poll := make(chan Reply, 1)
		go func() {
			reply, _ := client.Try(pullPoint, client.Envelope(Element("wsnt:GetMessages", "<belfry:Wait>PT1M</belfry:Wait>")))
			poll <- reply
		}()
		client.Accepted(pullPoint, Notify("t:lb", "direct"))
		Equal(t, "polled", polled(t, poll), "direct")
		client.Select(subscription, "<wsnt:Unsubscribe/>", "/*")
		client.Select(pullPoint, "<wsnt:DestroyPullPoint/>", "/*")
		for _, gone := range []string{pullPoint, strings.Replace(pullPoint, "-", "-99", 1), front.URL + "/wsn/pullpoints/nonsense"} {
			client.Refused(gone, "<wsnt:GetMessages/>", wsn.ResourceUnknown, "")
		}
	}
}

func currentMessagesAndTopics(t *testing.T, c *cluster) {
	c.nodes[0].Refused(c.nodes[0].Broker(), currentMessage("t:now"), wsn.NoCurrentMessageOnTopic, "")
	for _, from := range slices.Concat(c.nodes, c.nodes[:1]) {
		from.Publish("t:now", from.name)
		from.Publish("t:only-"+from.name, "x")
		for _, m := range c.nodes {
			Equal(t, "the current message", m.Select(m.Broker(), currentMessage("t:now"), "//t:m"), from.name)
		}
	}
	for _, m := range c.nodes {
		Equal(t, "the topic set", m.Select(m.Broker(), property("wstop:TopicSet"), "count(//t:*[starts-with(local-name(), 'only-')])"), "3")
		contains(t, "the topics", fmt.Sprint(api[page[string]](m.node, "/topics?limit=1000").Items), "only-n1", "only-n2", "only-n3")
	}
	m := c.nodes[1]
	pullPoint := m.PullPoint()
	m.Subscribe(pullPoint, "", filter(Topic("wsnt:TopicExpression", "Full", "t:probe"), producer("//t:only-n3")))
	waittest.For(t, "a filter to see another home's topic", func() bool { m.Publish("t:probe", "x"); return len(m.Drain(pullPoint)) > 0 })
}

func namesSessionsAndKeys(t *testing.T, c *cluster) {
	consumer, pullPoints := NewConsumer(t, nil), map[string]bool{}
	for _, m := range slices.Backward(c.nodes) {
		m.Subscribe(consumer.URL, "t:once", "<belfry:Name>push</belfry:Name>")
		address := m.Select(m.Broker(), Element("wsnt:CreatePullPoint", "<belfry:Name>pull</belfry:Name>"), "//wsa:Address")[0]
		pullPoints[c.nodes[0].via(address)] = true
	}
	for _, m := range c.nodes {
		m.With(`<belfry:Session id="s" number="1"/>`).Publish("t:once", "in a session")
	}
	consumer.Expect("in a session")
	for _, m := range slices.Backward(c.nodes) {
		m.With(`<belfry:Messages><belfry:Message key="k"/></belfry:Messages>`).Publish("t:once", "keyed")
	}
	for _, m := range c.nodes {
		m.Publish("t:once", "last")
	}
	consumer.Expect("in a session", "keyed", "last", "last", "last")
	if len(pullPoints) != 1 {
		t.Errorf("one name has given %v", pullPoints)
	}
}

func demandFromAnyNode(t *testing.T, c *cluster) {
	p, at, listening := newProducer(t, time.Hour, ""), c.nodes[0], c.nodes[2]
	registration := at.Select(at.Broker(), onDemand(p.url, "t:wanted"), registrationAddress)[0]
	pullPoint := listening.PullPoint()
	subscription := listening.Subscribe(pullPoint, "t:wanted")
	p.expect("Subscribe1")
	c.nodes[1].Accepted(c.nodes[1].via(registration), Notify("t:wanted", "on demand"))
	Equal(t, "pulled", listening.collect(pullPoint, 1), "on demand")
	listening.Select(subscription, "<wsnt:PauseSubscription/>", "/*")
	p.expect("Pause1")
	listening.Select(subscription, "<wsnt:ResumeSubscription/>", "/*")
	p.expect("Resume1")
	listening.Select(listening.via(registration), destroyRegistration, "/*")
	p.expect("Unsubscribe1")
}

func settingsAndRegistrations(t *testing.T, c *cluster) {
	notify := strings.Replace(Notify("t:r", "x"), "<wsnt:Message>", Element("wsnt:ProducerReference", Element("wsa:Address", "urn:me"))+"<wsnt:Message>", 1)
	c.nodes[1].set(`{"requires-registration": true}`)
	defer c.nodes[2].set(`{"requires-registration": null}`)
	for _, m := range c.nodes {
		m.Refused(m.Broker(), notify, wsn.PublisherRegistrationRejected, "")
	}
	registration := c.nodes[2].Select(c.nodes[2].Broker(), register("urn:me", "t:r"), registrationAddress)[0]
	for _, m := range c.nodes {
		m.Accepted(m.Broker(), notify)
	}
	c.nodes[2].Select(registration, destroyRegistration, "/*")
	waittest.For(t, "the registration to end everywhere", func() bool { return c.nodes[0].Post(c.nodes[0].Broker(), notify).Fault() != nil })
}

func aggregateThatChanges(t *testing.T, c *cluster) {
	c.nodes[0].patch("/aggregates", `{"all": "{urn:t}one"}`)
	pullPoint := c.nodes[1].PullPoint("all")
	c.nodes[2].Publish("t:one", "1")
	Equal(t, "pulled", c.nodes[1].collect(pullPoint, 1), "1")
	c.nodes[0].patch("/aggregates", `{"all": "{urn:t}two"}`)
	c.nodes[2].Publish("t:one", "no longer")
	c.nodes[2].Publish("t:two", "2")
	Equal(t, "pulled", c.nodes[1].collect(pullPoint, 1), "2")
}

func listsOfAllHomes(t *testing.T, c *cluster) {
	var made []string
	for _, m := range slices.Concat(c.nodes, c.nodes) {
		made = append(made, m.PullPoint())
	}
	all := api[page[resource]](c.nodes[0].node, "/pullpoints").Items
	for _, m := range c.nodes {
		for limit := 1; limit <= 4; limit++ {
			var paged []resource
			for next := (page[resource]{Next: "!"}); next.Next != ""; paged = append(paged, next.Items...) {
				if next = api[page[resource]](m.node, fmt.Sprint("/pullpoints?limit=", limit, "&after=", next.Next)); len(next.Items) == 0 {
					t.Fatal("an empty page")
				}
			}
			Equal(t, "paged", paged, all...)
		}
	}
	for i, address := range made {
		m := c.nodes[(i+1)%3]
		if id := m.describe(address).ID; !slices.ContainsFunc(all, func(r resource) bool { return r.ID == id }) {
			t.Errorf("%s is not listed", id)
		}
		deleted, _ := m.request(http.MethodDelete, "/api/v1"+apiPath(address), "")
		again, reply := m.request(http.MethodDelete, "/api/v1"+apiPath(address), "")
		Equal(t, reply, []int{deleted, again}, http.StatusOK, http.StatusNotFound)
	}
}

func messageThatHasComeBack(t *testing.T, c *cluster) {
	pullPoint := c.nodes[2].PullPoint("t:loop")
	c.nodes[0].Subscribe(c.nodes[1].Broker(), "t:loop")
	before := c.nodes[1].metric("messages_repeated_total")
	c.nodes[0].Publish("t:loop", "once")
	c.nodes[1].awaitMetric("messages_repeated_total", before+1)
	Equal(t, "pulled", c.nodes[2].collect(pullPoint, 1), "once")
}
