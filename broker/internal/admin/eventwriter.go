package admin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/cloudevents"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
)

const eventStreamType = "text/event-stream"

// eventWriter sends server-sent events. Each write has a time-out of its own, in place of the server's for a whole reply.
type eventWriter struct {
	http.ResponseWriter
	timeout time.Duration

	pending []byte
	sentAt  time.Time
}

// Write sends at once.
func (w *eventWriter) Write(p []byte) (int, error) {
	control := http.NewResponseController(w.ResponseWriter)
	w.allow(time.Now().Add(w.timeout))
	n, err := w.ResponseWriter.Write(p)
	if err == nil {
		err = control.Flush()
	}
	w.allow(time.Time{}) // or HTTP/2 would end an idle stream
	w.sentAt = time.Now()
	return n, err
}

func (w *eventWriter) allow(until time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(until) // or the write fails too
}

// finish bounds the server's last write.
func (w *eventWriter) finish() { w.allow(time.Now().Add(w.timeout)) }

func (w *eventWriter) begin() {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
}

// add queues an event. A message has no name.
func (w *eventWriter) add(name, id string, data any) {
	if name != "" {
		w.pending = fmt.Appendf(w.pending, "event: %s\n", name)
	}
	if id != "" {
		w.pending = fmt.Appendf(w.pending, "id: %s\n", id)
	}
	w.pending = fmt.Appendf(w.pending, "data: %s\n\n", cloudevents.Encode(data))
}

// flush sends what is queued, or else a heartbeat if one is due.
func (w *eventWriter) flush(heartbeat time.Duration) (err error) {
	if w.pending == nil && time.Since(w.sentAt) >= heartbeat {
		w.pending = []byte(":\n\n")
	}
	if w.pending != nil {
		_, err = w.Write(w.pending)
	}
	w.pending = nil
	return err
}

// passOn copies the response of the node that serves the stream.
func (w *eventWriter) passOn(response *http.Response) {
	defer w.finish()
	if response.StatusCode != http.StatusOK {
		relay.Copy(w, response)
		return
	}
	defer response.Body.Close()
	w.begin()
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that the client sees it break
	}
}

// follow sends a stream until it ends, or the client has gone.
func (w *eventWriter) follow(ctx context.Context, stream *home.Stream, heartbeat time.Duration, reserve func(int64) (func(), error)) {
	defer w.finish()
	w.begin()
	w.pending = []byte("retry: 1000\n\n")
	if stream.Broken {
		w.add("lost", "", map[string]bool{"unknown": true})
	}
	for unreached := w.ready(stream); w.flush(heartbeat) == nil; {
		batch, err := stream.Next(ctx, reserve)
		if err != nil {
			w.add("end", "", map[string]string{"reason": detailOf(err)})
			_ = w.flush(heartbeat) // it may have gone
			return
		}
		if batch.Lost.Count > 0 {
			w.add("lost", batch.Told, map[string]int64{"count": batch.Lost.Count, "total": batch.Lost.Total})
		}
		for _, m := range batch.Messages {
			w.add("", m.Place, cloudevents.Of(m.Message))
		}
		if unreached && len(stream.Unreached()) == 0 {
			unreached = w.ready(stream)
		}
	}
}

// ready tells that the subscription is there, and reports whether some shards do not know of it yet.
func (w *eventWriter) ready(stream *home.Stream) (unreached bool) {
	names := append([]string{}, stream.Unreached()...)
	w.add("ready", stream.Place(), map[string]any{"subscription": stream.Subscription, "unreached": names})
	return len(names) > 0
}
