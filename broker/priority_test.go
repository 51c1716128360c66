package broker_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/store"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestAsTheDiskFillsTheLowestClassIsRefusedFirst(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	_, c := start(t, broker.Env{Disk: store.Disk{FS: disk}}, nil)
	const rules = "rules: [{class: critical, topic: '{urn:t}c'}, {class: low, topic: '{urn:t}l'}]"
	if err := rest.Call(t.Context(), http.MethodPut, c.URL+"/api/v1/priorities", []byte(rules), new(json.RawMessage)); err != nil {
		t.Fatal(err)
	}
	for free, want := range map[uint64]string{520 << 20: "cnl", 500 << 20: "cn", 300 << 20: "c", 250 << 20: ""} {
		disk.free.Store(free)
		waittest.For(t, "only these to be taken: "+want, func() bool {
			taken := ""
			for topic := range strings.SplitSeq("cnl", "") {
				if c.Post(c.Broker(), Notify("t:"+topic, "x")).Status == http.StatusAccepted {
					taken += topic
				}
			}
			return taken == want
		})
	}
}

func TestTheTimeOfPublicationRisesThoughTheNextLeadersClockIsBehind(t *testing.T) {
	var clock clock
	env := broker.Env{Now: clock.now, Disk: store.Disk{FS: vfs.NewMem()}}
	b, c := start(t, env, nil)
	pullPoint := strings.TrimPrefix(c.PullPoint("t:a"), c.URL)
	c.Publish("t:a", "1", "2")
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	clock.pass(-time.Minute)
	_, c = start(t, env, nil)
	c.Publish("t:a", "3")
	if m := c.Pull(c.URL + pullPoint); !m[0].Published.Before(m[1].Published) || !m[1].Published.Before(m[2].Published) {
		t.Errorf("they are of %v, %v and %v", m[0].Published, m[1].Published, m[2].Published)
	}
}
