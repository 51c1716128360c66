package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// keptFolders has, for each format, a data folder and a backup that hold every kind of record.
const keptFolders = "testdata/stored"

const (
	keptKey     = `<belfry:Messages><belfry:Message key="order-17"/></belfry:Messages>`
	keptSession = `<belfry:Session id="a-session" number="1"/>`
)

// keptLarge spans several log entries.
var keptLarge = "n" + strings.Repeat("0123456789", 60_000)

// kept is what the node that has written a folder said of it.
type kept struct {
	At  time.Time
	URL string
	// The addresses of four PullPoints, and the id of a sequence.
	Billing, Large, Ended, Salvaged, Sequence string
	// Answers has those of the admin API, by their paths.
	Answers map[string]any

	backup string
}

func TestStoredDataOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= store.Format; format++ {
		dir, k := filepath.Join(keptFolders, fmt.Sprint(format)), new(kept)
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "answers.json"))), k); err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint("folder ", format), func(t *testing.T) {
			data, shop := t.TempDir(), openVendor(t, "a")
			if err := os.CopyFS(data, os.DirFS(filepath.Join(dir, "data"))); err != nil {
				t.Fatal(err)
			}
			n := k.open(t, data, broker.Overlay{Node: "n1", Cluster: "east", PeerListen: freeAddress(t), Token: "a secret"}, shop.address)
			links := len(k.Answers["/links"].(map[string]any)["items"].([]any))
			waittest.For(t, "each shard to have a leader", func() bool { return len(api[page[any]](n, "/links").Items) >= links })
			for path, want := range k.Answers {
				_, reply := n.request(http.MethodGet, "/api/v1"+path, "")
				var got any
				_ = json.Unmarshal([]byte(strings.ReplaceAll(reply, n.URL, k.URL)), &got) // or it differs
				for _, difference := range lacking(path, want, got) {
					t.Error(difference)
				}
			}
			if moved := api[workflow.ProcessDetails](n, "/processes/moved"); len(moved.Unreached) != 1 {
				t.Errorf("an agent has moved to the dead site, which is not asked: %+v", moved)
			}
			k.goesOn(n)
			n.advertise("shop", shop.url())
			shop.expect("waiting")
			contains(t, "the call that was under way", api[page[deadLetter]](n, n.awaitQueue("shop", 0, 1)+"/dead-letters").Items[0].Payload, "under way")
			Equal(t, "the large message", n.Drain(k.at(n, k.Large)), keptLarge)
			contains(t, "the camera's state", fmt.Sprint(n.view("gate").pull("PT10S")), "gate Initialized motion=true")
		})
		t.Run(fmt.Sprint("backup ", format), func(t *testing.T) {
			data := filepath.Join(t.TempDir(), "data")
			launch(t, "", "restore", must(filepath.Abs(filepath.Join(dir, "backup.belfry"))), "--data", data).succeeds()
			n := k.open(t, data, broker.Overlay{}, "")
			contains(t, "the bill, which needs every home", fmt.Sprint(api[any](n, "/usage?from=2020-01")), filepath.Base(k.Ended))
			k.goesOn(n)
		})
	}
}

// open starts a node, whose clock stands at the time of writing, and which can dial one address only.
func (k *kept) open(t *testing.T, data string, overlay broker.Overlay, reachable string) *node {
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", DataDir: data, Overlay: overlay, Log: slog.New(slog.DiscardHandler)}, broker.Env{
		Now: func() time.Time { return k.At },
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != reachable {
				return nil, errors.New("unplugged")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	waittest.Receive(t, "the node to be ready", b.Ready())
	return (&node{Client: Client{T: t, URL: b.URL()}}).asAdmin()
}

func (k *kept) at(n *node, address string) string { return strings.Replace(address, k.URL, n.URL, 1) }

// goesOn uses what the admin API does not show.
func (k *kept) goesOn(n *node) {
	current := Ask[*soap.GetCurrentMessageResponse](n.Client, n.Broker(), Element("wsnt:GetCurrentMessage", Topic("wsnt:Topic", "Concrete", "t:a")))
	contains(n.T, "the current message", fmt.Sprintf("%s", current), "n numbered")
	n.With(keptKey).Publish("t:a", "n repeated by key")
	n.With(keptSession).Publish("t:a", "n repeated by number")
	n.With(inSequence(k.Sequence, 1)).Post(n.Broker(), Notify("t:a", "n first"))
	n.bearing(tokenOf("shop")).Publish("t:a", "high")
	Equal(n.T, "for another receiver", Texts(n.Pull(k.at(n, k.Billing), lease("other", "PT1H"))), "critical", "high", "n keyed", "n numbered", "n first", "n second", "low")
	Equal(n.T, "for the one that has a lease", Texts(n.Pull(k.at(n, k.Billing), lease("r", "PT1H"))), "n leased")
	contains(n.T, "what was salvaged", fmt.Sprint(api[any](n, apiPath(k.Salvaged)+"/messages")), "n salvaged")
	Equal(n.T, "the waiting instance's reply", []string{n.outcome(n.processURL("waiting"), "<t:more>7</t:more>")}, "since 7")
}

// passing matches the places that say what a node is doing, and not what it has stored.
var passing = regexp.MustCompile(`^/subscriptions/[^/]*\.(unreached|trouble|failures|failing_since|next_retry_at|last_error)$` +
	`|^/sources/gate\.(state|since|events|last_event_at|last_event_topic)$|^/services/shop\.(live|instances\[0\]\.(state|figures))$` +
	`|^/links\.items\[\d\]\.(state|path)$`)

// lacking lists what got lacks of want. A later release may add fields.
func lacking(at string, want, got any) (differences []string) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !passing.MatchString(at + "." + name) {
				differences = append(differences, lacking(at+"."+name, value, fields[name])...)
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return []string{fmt.Sprintf("%s has %d items, and had %d", at, len(items), len(want))}
		}
		for i := range want {
			differences = append(differences, lacking(fmt.Sprintf("%s[%d]", at, i), want[i], items[i])...)
		}
	default:
		if want != got {
			return []string{fmt.Sprintf("%s is %v, and was %v", at, got, want)}
		}
	}
	return differences
}
