package sdk

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Serve is [Client.Advertise] for a service that the broker cannot dial, as behind NAT. It needs no listening
// port: it takes the calls from a mailbox, and gives each to handler as an HTTP request. A reply may have up to 11 MiB.
// When ctx ends, the calls that it has taken are still answered; [Instance.Wait] waits for them.
func (c *Client) Serve(ctx context.Context, ad Advertisement, handler http.Handler) (*Instance, error) {
	if ad.Address != "" || handler == nil {
		return nil, fmt.Errorf("%w advertisement: Serve takes a handler, and no Address", ErrInvalid)
	}
	ad.MaxInFlight = cmp.Or(ad.MaxInFlight, 16)
	i, err := c.advertise(ctx, ad, rand.Text(), handler)
	if err == nil {
		go i.run(ctx, func(serving context.Context) { i.pull(serving, ctx) })
	}
	return i, err
}

// pull takes calls until ctx ends. It takes no lease, since a call that may have been executed must not come again.
func (i *Instance) pull(ctx, offered context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	busy := make(chan struct{}, i.ad.MaxInFlight)
	for failures := 0; ctx.Err() == nil; {
		busy <- struct{}{} // to wait for room
		<-busy
		admitted := i.admitted.Load()
		pulled, err := ask[*soap.GetMessagesResponse](ctx, i.client, target{Endpoint: wsn.Endpoint{Address: admitted.PullPoint}},
			&soap.GetMessages{Maximum: cap(busy) - len(busy), Wait: longPoll})
		if gone := errors.Is(err, wsn.ResourceUnknown); gone && offered.Err() != nil {
			return
		} else if gone && failures > 0 { // or the heartbeats see to it first
			err = i.renew(offered, admitted)
		}
		if err != nil || pulled == nil {
			if failures++; failures > 1 && err != nil && offered.Err() == nil {
				i.client.log.Warn("could not get calls; still trying", "service", i.ad.Service, "error", err)
			}
			_ = retry.Wait(ctx, callBackoff.Delay(failures, mathrand.Float64()))
			continue
		}
		failures = 0
		for _, n := range pulled.Messages {
			busy <- struct{}{}
			calls.Go(func() {
				answer := i.answer(context.WithoutCancel(ctx), n.Payload)
				<-busy
				i.post(context.WithoutCancel(ctx), admitted.ID, answer)
			})
		}
	}
}

func (i *Instance) answer(ctx context.Context, payload wsn.Element) (answer *services.Answer) {
	parcel, err := services.Unpack(payload)
	if err != nil {
		i.client.log.Warn("passed over a message in the mailbox", "service", i.ad.Service, "error", err)
		return nil
	}
	w := &recorder{Answer: services.Answer{Call: parcel.ID}, header: http.Header{}}
	defer func() {
		if cause := recover(); cause != nil {
			i.client.log.Error("a handler panicked", "service", i.ad.Service, "cause", cause, "stack", string(debug.Stack()))
			answer = &services.Answer{Call: parcel.ID, Status: http.StatusInternalServerError}
		}
	}()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(parcel.Body)) // which is sound
	request.Header = parcel.Header
	i.ServeHTTP(w, request)
	if w.WriteHeader(http.StatusOK); w.TooLarge {
		w.Body = nil
	} else if _, set := w.Answer.Header["Content-Type"]; !set && len(w.Body) > 0 { // as net/http would
		w.Answer.Header["Content-Type"] = []string{http.DetectContentType(w.Body)}
	}
	return &w.Answer
}

func (i *Instance) post(ctx context.Context, id string, answer *services.Answer) {
	if answer == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := i.client.api(ctx, http.MethodPost, at("/instances/"+id+"/answers"), answer, nil); err != nil {
		i.client.log.Warn("could not answer a call", "service", i.ad.Service, "error", err)
	}
}

// recorder is the response to a call from a mailbox.
type recorder struct {
	services.Answer
	header http.Header
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.Status == 0 && status >= http.StatusOK {
		r.Status, r.Answer.Header = status, r.header.Clone()
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	if r.WriteHeader(http.StatusOK); r.TooLarge || len(r.Body)+len(data) > services.MaxAnswerBytes {
		r.TooLarge = true
		return 0, wsn.ReplyTooLarge
	}
	r.Body = append(r.Body, data...)
	return len(data), nil
}
