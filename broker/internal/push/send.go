package push

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// answer is how a request went.
type answer struct {
	verdict    verdict
	cause      string
	retryAfter time.Duration
}

func (p *pusher) send(ctx context.Context, outbox *home.Outbox, letters []home.Letter) answer {
	if outbox.Sending != nil {
		return p.sendNumbered(ctx, outbox, letters)
	}
	return p.answerOf(p.post(ctx, outbox.Subscription, letters))
}

func (ps *Pushers) answerOf(response *http.Response, reply []byte, err error) answer {
	switch {
	case errors.Is(err, outbound.ErrNoReply):
		return answer{verdict: strained, cause: err.Error()}
	case err != nil:
		return answer{verdict: unavailable, cause: err.Error()}
	}
	return judge(response, reply, ps.home.Now())
}

func (ps *Pushers) post(ctx context.Context, s *home.Subscription, letters []home.Letter) (*http.Response, []byte, error) {
	if s.Terms.Courier {
		parcel, err := services.Unpack(letters[0].Payload)
		if err != nil {
			return nil, nil, err
		}
		return ps.config.Client.Send(ctx, s.Consumer.Address, parcel.Header, parcel.Body)
	} else if s.Terms.CloudEvents {
		header, body := webhook(s.Terms, letters)
		if s.Terms.Gzip {
			body = soap.Gzip(header, body)
		}
		return ps.config.Client.Send(ctx, s.Consumer.Address, header, body)
	}
	return ps.postEnvelope(ctx, s.Terms, envelope(s, letters))
}

func (ps *Pushers) postEnvelope(ctx context.Context, terms *home.Terms, env *soap.Envelope) (*http.Response, []byte, error) {
	if !terms.Gzip {
		return ps.config.Client.Post(ctx, env)
	}
	header := http.Header{}
	env.SetRequestHeaders(header)
	return ps.config.Client.Send(ctx, env.Header.To, header, soap.Gzip(header, env.Bytes()))
}

func envelope(s *home.Subscription, letters []home.Letter) *soap.Envelope {
	var body soap.Body = &soap.Raw{Notification: letters[0].Notification}
	if !s.Terms.Raw {
		notify := &soap.Notify{Messages: make([]soap.Notification, len(letters))}
		for i := range letters {
			notify.Messages[i] = letters[i].Notification
		}
		body = notify
	}
	return s.Manner.Envelope(s.Consumer.Endpoint(), body, requestID(s, letters))
}

// requestID is the same whenever the same messages go to the same subscription.
func requestID(s *home.Subscription, letters []home.Letter) string {
	text := append(make([]byte, 0, 64*(1+len(letters))), s.Id...)
	for i := range letters {
		text = append(text, letters[i].ID...)
	}
	sum := sha256.Sum256(text)
	return soap.UUID([16]byte(sum[:]))
}

// judge blames the content only where the consumer clearly does. To mistake a
// wrong password or a missing route for that would dead-letter the whole backlog.
func judge(response *http.Response, reply []byte, now time.Time) answer {
	status := response.StatusCode
	if status/100 == 2 {
		return answer{verdict: taken}
	}
	a := answer{verdict: unavailable, cause: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)), retryAfter: retry.After(response.Header, now)}
	fault := soap.FaultIn(reply, response.Header.Get("Content-Type"))
	if fault != nil {
		a.cause += fmt.Sprintf(": %.400v", fault)
	}
	switch status {
	case http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		a.verdict = rejected
	case http.StatusBadRequest:
		if fault == nil || blamesContent(fault) {
			a.verdict = rejected
		}
	case http.StatusInternalServerError:
		if a.verdict = strained; fault != nil && blamesContent(fault) {
			a.verdict = rejected
		}
	case http.StatusGatewayTimeout:
		a.verdict = strained
	}
	return a
}

func blamesContent(f *wsn.Fault) bool {
	return f.Code == wsn.Sender && f.Kind != wsn.ResourceUnknown && !soap.AboutAddressing(f)
}
