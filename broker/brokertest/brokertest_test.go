package brokertest_test

import (
	"context"
	"log/slog"
	"testing"

	"go.uber.org/goleak"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/brokertest"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"), // which waits out its last probe
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"),
	)
}

func TestABrokerKeepsItsDataThroughRestarts(t *testing.T) {
	n := brokertest.Start(t, func(c *broker.Config) { c.Settings = map[string]string{"max-pullpoints": "1"} })
	c := Client{T: t, URL: n.URL}
	pullPoint := c.PullPoint("t:a")
	c.Refused(c.Broker(), "<wsnt:CreatePullPoint/>", wsn.UnableToCreatePullPoint, "limit of 1")
	for i, stop := range []func(){n.Stop, n.Kill} {
		c.Publish("t:a", Numbers(i, i+1)...)
		stop()
		if _, err := c.Try(c.Broker(), c.Envelope(Notify("t:a", "refused"))); err == nil {
			t.Error("a node answers after it has stopped")
		}
		n.Restart()
	}
	Equal(t, "pulled", c.Drain(pullPoint), "0", "1")
}

func TestAClusterGoesOnWithoutANode(t *testing.T) {
	c := brokertest.StartCluster(t, 3)
	client, err := sdk.New(c.Nodes[0].URL, sdk.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	texts := make(chan string, 10)
	ctx, leave := context.WithCancel(t.Context())
	s, err := client.Subscribe(ctx, "a", func(_ context.Context, m wsn.Message) error {
		text, _ := sdk.TextOf(m)
		texts <- text
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, stop := range []func(){c.Nodes[0].Kill, c.Nodes[1].Stop} {
		stop()
		want := Numbers(i, i+1)[0]
		if err := client.Publish(t.Context(), sdk.Text("a", want)); err != nil {
			t.Fatal(err)
		}
		Equal(t, "handled", []string{waittest.Receive(t, "a message", texts)}, want)
		c.Nodes[i].Restart()
		c.Settle()
	}
	if leave(); s.Wait() != nil {
		t.Error(s.Wait())
	}
}

func TestAPowerCutOfTheWholeClusterLosesNothing(t *testing.T) {
	cluster, consumer := brokertest.StartCluster(t, 3), NewConsumer(t, nil)
	c := Client{T: t, URL: cluster.Nodes[0].URL}
	Client{T: t, URL: cluster.Nodes[1].URL}.Subscribe(consumer.URL, "t:load")
	pullPoint := c.PullPoint("t:load")
	var ledger Ledger
	for round := range 3 {
		goal := ledger.Count() + 100
		wait := ledger.Load(c, uint64(round), func() bool { return true })
		waittest.For(t, "load", func() bool { return ledger.Count() >= goal })
		for _, n := range cluster.Nodes {
			n.Kill()
		}
		wait()
		for _, n := range cluster.Nodes {
			n.Restart()
		}
		cluster.Settle()
	}
	ledger.Check(c, consumer, pullPoint)
}
