package home

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"testing"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard/shardtest"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

type noPushers struct{}

func (noPushers) Wake(string, mailbox.ID)      {}
func (noPushers) Part(*Subscription, *Sending) {}
func (noPushers) Forget(string)                {}

var twoHomes = &manager.Roster{Overlay: "o", LastGroup: 2, Groups: []*manager.Group{
	{Name: "o-1", Kind: manager.Kind_KIND_HOME}, {Name: "o-2", Kind: manager.Kind_KIND_HOME},
}}

func open(t *testing.T, name string) *Home {
	t.Helper()
	rules, _ := settings.RulesOf(new(manager.State))
	h, err := Open(t.Context(), shardtest.Start(t, nil).Leader, Config{
		Config: exchange.Config{
			Name: name, Roster: func() *manager.Roster { return twoHomes }, Down: func(string) bool { return false },
			Log: slog.New(slog.DiscardHandler), Room: func(int64, float64) (func(), error) { return func() {}, nil },
		},
		Rules:  func() *settings.Rules { return rules },
		Allows: func(context.Context, string) error { return nil }, Random: func(n int) []byte { b := make([]byte, n); _, _ = rand.Read(b); return b },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Start(noPushers{}, nil))
	return h
}

func TestResourcesNamesAndKeysBelongToTheirOwner(t *testing.T) {
	h := open(t, "o-1")
	mine, theirs := access.WithOwner(t.Context(), "me"), access.WithOwner(t.Context(), "them")
	create := func(ctx context.Context) string {
		id, err := h.CreatePullPoint(ctx, &soap.CreatePullPoint{Name: "q"})
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	pullPoint := create(mine)
	if create(mine) != pullPoint || create(theirs) == pullPoint {
		t.Error("a name is not its owner's alone")
	}
	request := &soap.Subscribe{Consumer: wsn.Endpoint{Address: "http://any" + PullPointPath + pullPoint}}
	s, err := h.Subscribe(mine, Caller{}, request, h.Now())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := h.Subscribe(theirs, Caller{}, request, h.Now()); !errors.Is(err, wsn.SubscribeCreationFailed) {
		t.Errorf("subscribing another's PullPoint: %v", err)
	}
	_, pullErr := h.Pull(theirs, pullPoint, &soap.GetMessages{Maximum: 1}, nil)
	_, renewErr := h.Renew(theirs, s.Id, soap.Termination{}, h.Now())
	for i, err := range []error{pullErr, renewErr, h.Unsubscribe(theirs, s.Id), h.SetPaused(theirs, s.Id, true), h.DestroyPullPoint(theirs, pullPoint)} {
		if !errors.Is(err, wsn.ResourceUnknown) {
			t.Errorf("operation %d on another's resource: %v", i, err)
		}
	}
	for range h.Subscriptions(theirs, "") {
		t.Error("another's subscription is listed")
	}
	message := []soap.Notification{{Message: wsn.Message{Key: "k", Payload: wsn.Element{XML: []byte("<a/>")}}}}
	for i, ctx := range []context.Context{mine, theirs, mine} {
		if repeats, err := h.Publish(ctx, "", soap.Session{ID: "s", Number: 1}, message); err != nil || repeats != i/2 {
			t.Errorf("publication %d: %d repeats, %v", i, repeats, err)
		}
	}
}

func FuzzReceipt(f *testing.F) {
	f.Add("7.2.41")
	f.Add("1.256.1")
	f.Fuzz(func(t *testing.T, text string) {
		if id, at, ok := parseReceipt(text); ok {
			if id2, at2, ok := parseReceipt(receipt(id, at)); !ok || id2 != id || at2 != at || at.Number+1 == 0 {
				t.Errorf("%q is read as %d %v", text, id, at)
			}
		}
	})
}
