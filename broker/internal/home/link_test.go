package home

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/topics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pair is two homes, of which the second has a PullPoint.
type pair struct {
	t           *testing.T
	from, to    *Home
	ahead, back *exchange.Peer // each as the other sees it
	pullPoint   string
}

func newPair(t *testing.T) *pair {
	p := &pair{t: t, from: open(t, "o-1"), to: open(t, "o-2")}
	p.ahead, p.back = must(p.from.Exchange.Peer("o-2")), must(p.to.Exchange.Peer("o-1"))
	p.pullPoint = must(p.to.CreatePullPoint(access.WithOwner(t.Context(), "me"), new(soap.CreatePullPoint)))
	return p
}

func (p *pair) subscribe(expression string) string {
	request := &soap.Subscribe{
		Consumer: wsn.Endpoint{Address: "http://any" + PullPointPath + p.pullPoint}, Topics: []topics.Expression{storedExpression(expression)},
	}
	return must(p.to.Subscribe(access.WithOwner(p.t.Context(), "me"), Caller{}, request, p.to.Now())).Id
}

// publish reports whether the message is on its way to the other home.
func (p *pair) publish(topic wsn.Topic, text string) bool {
	before := p.ahead.Waiting().Count()
	message := wsn.Message{Topic: topic, Payload: wsn.Element{XML: []byte("<t:m>" + text + "</t:m>")}}
	must(p.from.Publish(access.WithOwner(p.t.Context(), "me"), "", soap.Session{}, []soap.Notification{{Message: message}}))
	return p.ahead.Waiting().Count() > before
}

func TestTheFirstPeerIsToldOfEarlierSubscriptions(t *testing.T) {
	p := &pair{t: t, to: open(t, "o-2")}
	ctx := access.WithOwner(t.Context(), "me")
	p.pullPoint = must(p.to.CreatePullPoint(ctx, new(soap.CreatePullPoint)))
	ended, kept, covering := p.subscribe("ended"), p.subscribe("a/b"), p.subscribe("a/*")
	must(0, p.to.Unsubscribe(ctx, ended))
	feed := must(p.to.Exchange.Peer("o-1")).Feed()
	defer feed.Close()
	soaptest.Equal(t, "unreached", p.to.Unreached(kept), "o-1")
	posted := func() []string {
		update, _ := feed.Next()
		feed.Taken()
		return convert(update.Post, (*exchange.Notice).GetKey)
	}
	soaptest.Equal(t, "posted at first", posted(), "want a/*")
	soaptest.Equal(t, "unreached", p.to.Unreached(kept))
	must(0, p.to.Unsubscribe(ctx, covering))
	soaptest.Equal(t, "posted next", posted(), "want a/b")
}

func TestALinkTakesEachMessageOnceAndAllowsNoGap(t *testing.T) {
	p := newPair(t)
	p.subscribe("a")
	var batches []*exchange.Batch
	track := func() *exchange.Track { return p.ahead.Tracks()[0] }
	for _, text := range soaptest.Numbers(1, 4) {
		p.publish("a", text)
		batch, _ := track().Next(0)
		batches = append(batches, batch)
	}
	last, _ := track().Next(2)
	if _, err := p.back.Take(last); err == nil {
		t.Error("a batch was taken that leaves a gap")
	}
	var taken []int
	for _, i := range []int{0, 0, 2, 1} {
		taken = append(taken, must(p.back.Take(batches[i])))
	}
	soaptest.Equal(t, "new in each batch", taken, 1, 0, 2, 0)
	pulled := must(p.to.Pull(access.WithOwner(t.Context(), "me"), p.pullPoint, &soap.GetMessages{Maximum: soap.All}, func(int64) error { return nil }))
	soaptest.Equal(t, "pulled", soaptest.Texts(pulled), "1", "2", "3")
	if must(track().Free(p.back.Taken(sched.Default)).Wait()); p.ahead.Waiting().Count() != 0 {
		t.Error("what was taken is still there")
	}
}

func TestLanesThatAreBehindShareALinkByWeightAndOneThatKeepsUpNeverWaits(t *testing.T) {
	p, classes := newPair(t), sched.DefaultClasses()
	p.from.shard.SetWeights(classes.Weights())
	c := new(shard.Command)
	for class, count := range []int{1, 12, 0, 12} { // each is a batch
		for range count {
			c.Publish = append(c.Publish, &shard.Message{Priority: classes.Lane(class), Body: make([]byte, 300<<10), Mailboxes: []mailbox.ID{p.ahead.Mailbox}})
		}
	}
	must(p.from.shard.Submit(c).Wait())
	tracks, sent := p.ahead.Tracks(), make([]uint64, 3)
	send := func(i int) {
		if batch, _ := tracks[i].Next(sent[i]); batch != nil {
			sent[i] = batch.Through
		}
	}
	for sent[1] < 9 {
		send(2)
		send(1)
	}
	send(0)
	soaptest.Equal(t, "batches of critical, high and low", sent, 1, 9, 2)
	tracks[1].Rest() // as when its stream breaks
	for range 10 {
		send(2)
	}
	soaptest.Equal(t, "once low is alone", sent, 1, 9, 12)
}

func TestABulletinInPiecesNeverLeavesAPeerWantingTooLittle(t *testing.T) {
	p := newPair(t)
	long := strings.Repeat("x", 3000)
	var ids []string
	for n := range 200 {
		ids = append(ids, p.subscribe(fmt.Sprint(long, "/n", n)))
	}
	send := func(feed *exchange.Feed, reading *exchange.Reading, check func()) (pieces int) {
		for update, _ := feed.Next(); update != nil; update, _ = feed.Next() {
			check()
			if err := reading.Take(update); err != nil {
				t.Fatal(err)
			}
			feed.Taken()
			pieces++
		}
		return pieces
	}
	feed, reading := p.back.Feed(), p.ahead.Reading()
	pieces := send(feed, reading, func() {
		if !p.publish("other", "x") || !slices.Equal(p.to.Unreached(ids[0]), []string{"o-1"}) {
			t.Error("half a bulletin counts as all of it")
		}
	})
	if pieces < 2 || p.publish("other", "x") || p.to.Unreached(ids[0]) != nil {
		t.Errorf("after %d pieces the bulletin is not in force", pieces)
	}

	wide := p.subscribe(long + "/*")
	send(feed, reading, func() {})
	if err := p.to.Unsubscribe(access.WithOwner(t.Context(), "me"), wide); err != nil {
		t.Fatal(err)
	}
	// By a new stream, which has no word of what has been removed.
	send(p.back.Feed(), p.ahead.Reading(), func() {
		for _, n := range []int{0, 77, 199} {
			if !p.publish(wsn.Topic(fmt.Sprint(long, "/n", n)), "x") {
				t.Error("a wide pattern has gone before the narrow ones have come")
			}
		}
	})
	if stale, _ := feed.Next(); p.publish(wsn.Topic(long+"/other"), "x") || reading.Take(stale) == nil {
		t.Error("a pattern or a stream has outlived its successor")
	}
}
