package workload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"syscall"
	"time"

	"github.com/belfry-mq/belfry/cmd/internal/rig/ledger"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

const (
	// A publisher pauses up to so long between requests of up to so many messages.
	maxPause = 300 * time.Millisecond
	maxBatch = 40
	// Once enough are acknowledged, requests are small, so that a slow run does not get ever slower.
	maxLateBatch = 3
	// One request in largeEvery is a message too large for one log entry.
	largeEvery, largeBytes = 200, 600 << 10
	usualBytes             = 200
)

// startPublishers makes every third impatient, and the last a plain one. Only those
// are ever refused, or left in doubt.
func (w *Workload) startPublishers(ctx, pacing context.Context, web *http.Client, dice *rand.Rand) {
	for i, p := range w.Publishers {
		var client ledger.Client = w.sites[i].client
		dice, patient := split(dice), false
		switch {
		case i == len(w.Publishers)-1:
			client = impatient{plain{web, w.sites, w.sites[i].Home, split(dice)}, dice}
		case i%3 == 2:
			client = impatient{client, dice}
		default:
			patient = true
		}
		w.busy.Go(func() {
			for retry.Wait(pacing, time.Duration(dice.Int64N(int64(maxPause)))) == nil {
				count, padding := 1+dice.IntN(maxBatch), dice.IntN(usualBytes)
				if dice.IntN(largeEvery) == 0 {
					count, padding = 1, largeBytes
				}
				if w.Enough() {
					count = min(count, maxLateBatch)
				}
				if err := p.Publish(ctx, client, count, padding); err == nil {
					w.wanted.Add(-int64(count))
				} else if patient {
					w.fail(fmt.Errorf("the SDK has given up on %s: %w", p.Topic, err))
				}
			}
		})
	}
}

// impatient gives up on a request after anything from 16 ms to 4 s.
type impatient struct {
	ledger.Client
	dice *rand.Rand
}

func (c impatient) Publish(ctx context.Context, messages ...wsn.Message) error {
	ctx, cancel := context.WithTimeout(ctx, 16*time.Millisecond<<c.dice.IntN(9))
	defer cancel()
	return c.Client.Publish(ctx, messages...)
}

// plain knows no session, and never tries again. It sends to one home through
// any node, as if behind a load balancer.
type plain struct {
	web   *http.Client
	sites []site
	home  string
	dice  *rand.Rand
}

func (c plain) Publish(ctx context.Context, messages ...wsn.Message) error {
	notify := new(soap.Notify)
	for _, m := range messages {
		notify.Messages = append(notify.Messages, soap.Notification{Message: m})
	}
	envelope := soap.Envelope{Version: soap.V11, Body: notify}
	request, err := envelope.NewRequest(ctx, pick(c.dice, c.sites).URL+"/wsn/NotificationBroker?home="+c.home)
	if err != nil {
		return err
	}
	response, err := c.web.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return err
	} else if err != nil {
		return errors.Join(err, sdk.ErrMaybeStored)
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body) // half a fault is none
	switch fault := soap.FaultIn(reply, response.Header.Get("Content-Type")); {
	case response.StatusCode == http.StatusAccepted:
		return nil
	case fault != nil && !fault.OutcomeUnknown:
		return fault
	}
	return sdk.ErrMaybeStored
}
