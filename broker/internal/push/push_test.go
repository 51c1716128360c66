package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/chores"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
)

func TestOnlyAClearRejectionBlamesTheContent(t *testing.T) {
	sender, receiver := &wsn.Fault{Code: wsn.Sender}, &wsn.Fault{Code: wsn.Receiver}
	for _, c := range []struct {
		status int
		fault  *wsn.Fault
		want   verdict
	}{
		{200, nil, taken}, {204, nil, taken},
		{400, nil, rejected}, {400, sender, rejected}, {500, sender, rejected}, {413, nil, rejected}, {422, nil, rejected},
		{500, nil, strained}, {500, receiver, strained}, {504, nil, strained},
		{500, &wsn.Fault{Code: wsn.MustUnderstand}, strained},
		{302, nil, unavailable}, {401, sender, unavailable}, {404, nil, unavailable}, {415, nil, unavailable},
		{429, nil, unavailable}, {503, sender, unavailable}, {400, receiver, unavailable},
		{400, wsn.ResourceUnknown.Faultf("gone"), unavailable}, {400, wsn.ActionNotSupported.Faultf("what"), unavailable},
	} {
		for _, version := range []soap.Version{soap.V11, soap.V12} {
			reply := []byte("<html>")
			if c.fault != nil {
				reply = (&soap.Envelope{Version: version, Body: &soap.Fault{Fault: c.fault}}).Bytes()
			}
			if got := judge(&http.Response{StatusCode: c.status}, reply, time.Now()); got.verdict != c.want {
				t.Errorf("%d with %+v: got %d, want %d", c.status, c.fault, got.verdict, c.want)
			}
		}
	}
}

func TestPace(t *testing.T) {
	p := newPace()
	for i, s := range []struct {
		verdict       verdict
		first, count  int
		want          move
		wantNextCount int
	}{
		{taken, 1, 5, advance, 100},
		{unavailable, 6, 40, wait, 40}, // a retry does not grow
		{strained, 6, 40, wait, 40},
		{strained, 6, 40, wait, 20},
		{rejected, 6, 20, split, 10},
		{taken, 6, 10, advance, 20},
		{rejected, 16, 2, split, 1},
		{rejected, 16, 1, wait, 1},
		{rejected, 16, 1, wait, 1},
		{rejected, 17, 1, wait, 1}, // 16 was evicted, and its tries are not this one's
		{unavailable, 17, 1, wait, 1},
		{rejected, 17, 1, wait, 1},
		{rejected, 17, 1, giveUp, 1},
		{taken, 18, 1, advance, 2},
	} {
		got := p.step(s.verdict, mailbox.Position{Number: uint64(s.first)}, s.count)
		if next := p.count(new(home.Terms)); got != s.want || next != s.wantNextCount {
			t.Fatalf("step %d: got move %d and then %d messages, want %+v", i, got, next, s)
		}
	}
}

func TestAPoolThatIsShortOfMemorySendsLessAndThenCutsOffWhatHangs(t *testing.T) {
	items := make([]mailbox.Waiting, 100)
	for i := range items {
		items[i].Item = &mailbox.Item{Parts: []*store.Part{{Size: 4000}}}
	}
	p := newPool(10, 500<<10, 1, 10*time.Millisecond, nil)
	acquire := func(items []mailbox.Waiting, want int) *claim {
		t.Helper()
		c := p.newClaim(t.Context())
		got, err := c.load(t.Context(), items, int64(len(items))*items[0].Size(), false)
		if err != nil || len(got) != want {
			t.Fatalf("got %d items and %v, want %d", len(got), err, want)
		}
		return c
	}
	hanging := acquire(items, 100)
	if acquire(items, 4).release(); hanging.ctx.Err() != nil {
		t.Error("a request was cut off though nobody waited")
	}
	context.AfterFunc(hanging.ctx, hanging.release)
	acquire([]mailbox.Waiting{{Item: &mailbox.Item{Parts: []*store.Part{{Size: 1 << 20}}}}}, 1)
	if cause := context.Cause(hanging.ctx); !errors.Is(cause, errInTheWay) {
		t.Errorf("the hanging request ended with %v", cause)
	}
}

func TestTurnsAreBoundedAndThoseThatHangMakeWay(t *testing.T) {
	p := newPool(3, 0, 1, 20*time.Millisecond, func() *sched.Weights { return new(sched.Weights) })
	var active, most atomic.Int32
	for i := range 10 {
		p.add(sched.Default, func(c *claim) {
			if n := active.Add(1); n > most.Load() {
				most.Store(n)
			}
			defer active.Add(-1)
			if i < 9 {
				<-c.ctx.Done()
			}
		})
	}
	term := chores.New()
	p.serve(term) // it returns once the last has had its turn
	if term.Stop(); most.Load() > 3 || p.crowded() {
		t.Errorf("%d ran at once", most.Load())
	}
}

func TestTurnsGoByWeightAndInOrderWithinAClass(t *testing.T) {
	classes := sched.DefaultClasses()
	p := newPool(1, 0, 1, time.Hour, classes.Weights)
	var order []string
	for _, class := range []int{3, 2, 0} {
		for i := range 3 {
			p.add(classes.Lane(class), func(*claim) { order = append(order, fmt.Sprint(classes.List[class].Name, i)) })
		}
	}
	term := chores.New()
	p.serve(term)
	term.Stop()
	soaptest.Equal(t, "turns", order, "critical0", "critical1", "critical2", "normal0", "normal1", "low0", "normal2", "low1", "low2")
}
