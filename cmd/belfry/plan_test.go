package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/retry"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// planning runs "belfry plan", and keeps a simulation short.
func planning(t *testing.T, line string, more ...string) *process {
	t.Helper()
	if strings.HasPrefix(line, "broker") {
		line += " --messages 10000"
	}
	return launch(t, "", append(strings.Fields("plan "+line), more...)...)
}

// prediction has the keys that scripts rely on.
type prediction struct {
	ResponsePaper       []float64 `json:"response_paper"`
	ResponseMean        []float64 `json:"response_mean"`
	DelayMean           []float64 `json:"delay_mean"`
	DelayP99            []float64 `json:"delay_p99"`
	Classes             []string
	Arrival, Loss, EDOR []float64
	Load, Headroom      float64
}

func predict(t *testing.T, line string, more ...string) (p prediction) {
	t.Helper()
	if err := json.Unmarshal([]byte(planning(t, line+" --json", more...).succeeds()), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func roughly(t *testing.T, what string, got []float64, share float64, want ...float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w float64) bool { return math.Abs(g-w) <= share*w }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestPlanReactor(t *testing.T) {
	t.Parallel()
	p := predict(t, "reactor --arrival 0.4,0.4 --service 2,2 --buffer 5,5")
	roughly(t, "the figures", slices.Concat(p.ResponsePaper, p.ResponseMean, p.Loss), 0.01, 0.83, 1.33, 0.80, 0.86, 0.00026, 0.00026)
	contains(t, "the table", planning(t, "reactor --arrival 1,1,9 --service 9,9,9 --buffer 2,2,2").succeeds(), "\n3      9/s", "score a refused event as zero")

	svg := filepath.Join(t.TempDir(), "curves.svg")
	contains(t, "the sweep", planning(t, "reactor --sweep --svg", svg).succeeds(), "response_paper cross near arrival1 = 1.03")
	contains(t, "the curves", string(must(os.ReadFile(svg))), "<polyline", ">class 2<", ">seconds<", ">1.03<")
	contains(t, "its JSON", planning(t, "reactor --sweep buffer2=1:3 --json").succeeds(), `"parameter":"buffer","class":2,"values":[1,2,3]`, `"crossings":[`)
}

func TestPlanBroker(t *testing.T) {
	t.Parallel()
	p := predict(t, "broker --arrival 5,10,20,15 --service 100")
	Equal(t, "the classes", p.Classes, "critical", "high", "normal", "low")
	roughly(t, "the figures", slices.Concat(p.Loss, p.EDOR, []float64{p.Load, p.Headroom}), 0.01, 0, 0, 0, 0, 1, 1, 1, 1, 0.5, 2)

	contains(t, "an overload", planning(t, "broker --arrival 10,300 --service 100 --weights 1,1").succeeds(),
		"The backlog of class2 grows without bound, by 210 messages a second", "must fall to 0.32x", "4.99x (backlog)")

	times := write(t, filepath.Join(t.TempDir(), "times.csv"), must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Time (ms)\r\n10\r\n30\r\n")))
	p = predict(t, "broker --arrival 1 --arrivals constant --overhead 5ms --deadline 0.02", "--times", times)
	roughly(t, "measured times", slices.Concat(p.DelayMean, p.DelayP99, p.EDOR), 0.03, 0.025, 0.035, 0.5)
}

// watchedBroker stands for one with a slow consumer, a PullPoint, and a silent subscription.
func watchedBroker(t *testing.T) string {
	classes := sched.DefaultClasses()
	pulled := priority.Load{Seconds: 2, Arrived: []int64{0, 0, 20, 0}, Room: 1000, Classes: priority.Describe(&classes, func(sched.Lane) time.Duration { return time.Hour })}
	pushed, silent := pulled, pulled
	pushed.MaxBatch, silent.Arrived = 10, make([]int64, 4)
	for i := range 20 {
		pushed.Pushes = append(pushed.Pushes, priority.Push{Messages: 1 + i%2, Seconds: 0.03 + 0.01*float64(i%2)})
	}
	text := func(reply any) string { return string(must(json.Marshal(reply))) }
	replies := map[string]string{
		"subscriptions?limit=1000&after=":        `{"items": [{"id": "h.quiet", "delivered": 5}], "next": "h.quiet"}`,
		"subscriptions?limit=1000&after=h.quiet": `{"items": [{"id": "h.busy", "delivered": 3, "backlog": 3}, {"id": "h.feed"}]}`,
		"subscriptions/h.feed":                   `{"id": "h.feed", "pullpoint": "h.point"}`,
		"subscriptions/h.quiet":                  `{"id": "h.quiet"}`,
		"pullpoints/h.point":                     `{"id": "h.point"}`,
		"subscriptions/h.busy/load?for=10s":      text(pushed),
		"subscriptions/h.quiet/load?for=10s":     text(silent),
		"pullpoints/h.point/load?for=2s":         text(pulled),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, ok := replies[strings.TrimPrefix(r.RequestURI, "/api/v1/")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
			reply = fmt.Sprintf(`{"detail": "nothing at %s"}`, r.URL.Path)
		}
		fmt.Fprint(w, reply)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPlanMeasuresABroker(t *testing.T) {
	t.Parallel()
	line := "broker --url " + watchedBroker(t)
	busiest := planning(t, line)
	contains(t, "the plan", busiest.succeeds(), "normal    10.0/s   100/s", "load is 12.0% of what the consumer can take, with 20.0 ms for each request of at most 10")
	busiest.says("busiest subscription is h.busy")

	overridden := predict(t, line+" --batch 1 --arrival 0,0,1,0 --arrivals constant")
	roughly(t, "the load and the longest delay", []float64{overridden.Load, overridden.DelayP99[2]}, 0.01, 0.03, 0.03)
	for _, id := range []string{"h.feed", "h.point"} {
		roughly(t, "a PullPoint's load", []float64{predict(t, line+" --for 2s --service 50 --subscription "+id).Load}, 0.01, 0.2)
	}
	planning(t, line+" --subscription h.feed").fails("cannot time the reader of PullPoint h.point")
	planning(t, line+" --subscription h.quiet").fails("no message came in 10s")
	planning(t, line+" --subscription h.gone").fails("nothing at /api/v1/subscriptions/h.gone")
	planning(t, line+" --arrival 1,2").fails("the broker has 4 classes")
	planning(t, line+" --for 2m").fails("at most 60s")
}

func TestPlanMeasuresTheRealBroker(t *testing.T) {
	t.Parallel()
	n := serve(t, "--priorities", rulesFile(t, byInitial))
	consumer := NewConsumer(t, func(http.ResponseWriter, Delivery) bool { return retry.Wait(t.Context(), 20*time.Millisecond) == nil }) // a slow one
	subscription := n.Subscribe(consumer.URL, "t:a", Policy("<belfry:MaxBatch>1</belfry:MaxBatch>"))
	traffic, stop := context.WithCancel(t.Context())
	var publishing sync.WaitGroup
	publishing.Go(func() {
		for sent := 2; traffic.Err() == nil; sent += 2 {
			n.Publish("t:a", "c", "l")
			waittest.For(t, "the deliveries", func() bool { return n.metric("messages_delivered_total") == float64(sent) })
		}
	})
	defer func() { stop(); publishing.Wait() }()
	load := api[priority.Load](n, apiPath(subscription)+"/load?for=3s")
	if len(load.Pushes) == 0 || load.Pushes[0].Seconds < 0.02 || load.TransitSeconds <= 0 || load.MaxBatch != 1 {
		t.Errorf("the broker has seen %+v", load)
	}
	p := predict(t, "broker --for 3s --url "+n.URL)
	Equal(t, "classes", p.Classes, "critical", "high", "normal", "low")
	if p.Arrival[0] == 0 || p.Arrival[0] != p.Arrival[3] || p.Arrival[1]+p.Arrival[2] != 0 || p.Load < 0.02*2*p.Arrival[0] {
		t.Errorf("the plan is %+v", p)
	}
}

func TestPlanAddsTheTransitToEveryDelay(t *testing.T) {
	t.Parallel()
	p := predict(t, "broker --arrival 1,1 --service 100 --times constant --arrivals constant --transit 200ms --deadline 205ms,1s")
	roughly(t, "delays", p.DelayMean, 0.001, 0.21, 0.21)
	Equal(t, "on time", p.EDOR, 0, 1)
	planning(t, "broker --arrival 1 --service 9 --transit soon").fails("--transit")
}

func TestPlanSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	for line, cause := range map[string]string{
		"reactor --arrival 1,NaN":                       `"NaN" is not a rate`,
		"reactor --arrival 1, 2":                        `"" is not a rate`,
		"reactor --arrival 1 2":                         `"2" belongs to no flag`,
		"reactor --buffer 999,999":                      "3000001 states, and the limit is 500000",
		"reactor --sweep lambda":                        "as in arrival1=0.4:2.0:0.1",
		"broker":                                        "give the rates",
		"broker --arrival 1":                            "--service",
		"broker --arrival 1,2,3 --service 9,9":          "--service has 2 values",
		"broker --arrival 1 --service 9 --times normal": "exponential, constant or a file",
		"broker --arrivals 1,2 --service 9":             "the rates are given with --arrival",
	} {
		planning(t, line).fails(cause)
	}
}
