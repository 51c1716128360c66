package workload

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// slowness is what a slow consumer takes for a message, or for a push.
const slowness = 200 * time.Millisecond

func (w *Workload) losesReply() bool { return w.LosingReplies.Load() > 0 && rand.IntN(3) == 0 }

// lossy loses the replies of brokers.
type lossy struct {
	http.RoundTripper
	workload *Workload
}

func (l lossy) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil && l.workload.losesReply() {
		return nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
	}
	return response, err
}

// lossyConsumer loses the replies of a consumer.
func (w *Workload) lossyConsumer(consumer http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if w.losesReply() {
			consumer.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		consumer.ServeHTTP(reply, r)
	})
}

// ail holds a consumer up for as long as it is dead, and a little if it is slow.
func (w *Workload) ail(ctx context.Context) error {
	for w.DeadConsumers.Load() > 0 && retry.Wait(ctx, 10*time.Millisecond) == nil {
		continue
	}
	if w.SlowConsumers.Load() > 0 {
		return retry.Wait(ctx, slowness)
	}
	return ctx.Err()
}

func (w *Workload) frailHandler(s *ledger.Subscriber) sdk.Handler {
	return func(ctx context.Context, m wsn.Message) error {
		if err := w.ail(ctx); err != nil {
			return err
		}
		return s.Handle(ctx, m)
	}
}

// frailConsumer is a plain one, which sees repeats. While it is dead, it hangs up or hangs.
func (w *Workload) frailConsumer(s *ledger.Subscriber) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || w.DeadConsumers.Load() > 0 && rand.IntN(3) > 0 || w.ail(r.Context()) != nil {
			panic(http.ErrAbortHandler)
		}
		envelope, err := soap.Read(body, r.Header.Get("Content-Type"), soap.Limits{})
		notify, ok := envelope.Body.(*soap.Notify)
		if !ok {
			w.fail(errors.Join(errors.New("a push is no Notify"), err))
			panic(http.ErrAbortHandler)
		}
		for _, n := range notify.Messages {
			_ = s.Handle(r.Context(), n.Message) // it never fails
		}
		reply.WriteHeader(http.StatusAccepted)
	})
}
