package bench

import (
	"bytes"
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// badBroker does each thing wrong once, and stops the run after its tenth Notify.
type badBroker struct {
	soaptest.Client
	stop func()

	mu       sync.Mutex
	consumer string
	count    int
	late     []byte
}

func (b *badBroker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	doc, _ := io.ReadAll(r.Body)
	request, _ := soap.Read(doc, "", soap.Limits{})
	if subscribe, ok := request.Body.(*soap.Subscribe); ok {
		b.consumer = subscribe.Consumer.Address
		request.Reply(&soap.SubscribeResponse{Subscription: wsn.Endpoint{Address: "http://" + r.Host}}).Write(w, http.StatusOK)
	}
	if _, ok := request.Body.(*soap.Notify); !ok {
		return
	}
	deliveries := [][]byte{doc}
	switch b.count++; b.count {
	case 2:
		deliveries = nil
	case 3:
		deliveries = [][]byte{doc, doc}
	case 4:
		deliveries, b.late = nil, doc
	case 5:
		deliveries = [][]byte{doc, b.late}
	case 6:
		deliveries = [][]byte{bytes.Replace(doc, []byte("<Field>"), []byte("<Field>x"), 1)}
	case 7:
		http.Error(w, "busy", http.StatusServiceUnavailable)
		return
	case 8:
		panic(http.ErrAbortHandler)
	case 9: // written out again, which is no damage
		deliveries = [][]byte{bytes.ReplaceAll(doc, []byte("<Field>"), []byte("\n  <Field xmlns='urn:belfry:bench'>"))}
	case 10:
		b.stop()
	}
	for _, d := range deliveries {
		if _, err := b.Try(b.consumer, string(d)); err != nil {
			b.T.Error(err)
		}
	}
}

func TestEveryKindOfMisbehaviourIsCounted(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	server := httptest.NewServer(&badBroker{Client: soaptest.Client{T: t}, stop: stop})
	defer server.Close()
	client, _ := sdk.New(server.URL)
	r, err := Run(ctx, Config{
		Broker:   &SOAP{Publishing: Endpoint{URL: client.Endpoint()}, Subscribing: client, Topic: NewTopic(), Listen: "127.0.0.1:0"},
		Duration: time.Hour, Drain: time.Millisecond, Connections: 1, Size: 1024, Batch: 1, Consumers: 1,
		Progress: io.Discard,
	})
	if err != nil {
		t.Fatal(err)
	}
	soaptest.Equal(t, r.String(), []int64{r.Acknowledged, r.Refused, r.Unknown, r.Delivered, r.Lost, r.Repeated, r.Reordered, r.Corrupt}, 8, 1, 1, 6, 2, 1, 1, 1)
	if r.Err() == nil {
		t.Error("the run passed")
	}
}

func TestPayloadsHaveTheirSizeAndVary(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 1)), stamp{math.MaxInt32, math.MaxUint32, math.MaxInt64}
	for size := leastSize; size < 1200; size++ {
		payload := appendPayload(nil, s, size, random)
		_, xmlErr := xml.Root(payload)
		got, err := checkPayload(payload)
		if len(payload) != size || xmlErr != nil || err != nil || got != s || bytes.Equal(payload, appendPayload(nil, s, size, random)) {
			t.Fatalf("size %d: %s gives %v, %v, %v", size, payload, got, err, xmlErr)
		}
	}
}

func FuzzCheckPayload(f *testing.F) {
	f.Add(appendPayload(nil, stamp{1, 2, 3}, 300, rand.New(rand.NewPCG(1, 1))))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if _, err := checkPayload(payload); err == nil && bytes.Count(payload, []byte(" ")) < 2 {
			t.Errorf("%q passes without a stamp", payload)
		}
	})
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	h := new(histogram)
	for i := range 1000 {
		h.add(time.Duration(i+1) * time.Millisecond)
	}
	l := h.summary()
	for want, got := range map[float64]float64{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
		if got < want || got > want*1.01 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
