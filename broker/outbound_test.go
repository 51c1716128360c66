package broker_test

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// Whatever the broker dials here, it gets the consumer.
func TestADenialShowsAndLosesNoMessage(t *testing.T) {
	consumer := NewConsumer(t, nil)
	var resolved atomic.Value
	resolved.Store("169.254.169.254")
	_, c := start(t, broker.Env{
		LookupHost: func(context.Context, string) ([]string, error) { return []string{resolved.Load().(string)}, nil },
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != "192.0.2.1:80" {
				t.Errorf("dialled %s", address)
			}
			return new(net.Dialer).DialContext(ctx, network, strings.TrimPrefix(consumer.URL, "http://"))
		},
	}, nil)
	c.Refused(c.Broker(), Subscribe("http://[::ffff:169.254.0.1]/", "t:a"), wsn.SubscribeCreationFailed, "is link-local")
	Ask[*soap.CreatePullPointResponse](c.With(Element("wsa:MessageID", "urn:m")+Element("wsa:ReplyTo", Element("wsa:Address", "http://169.254.0.1/"))), c.Broker(), "<wsnt:CreatePullPoint/>")

	subscription, _ := url.Parse(c.Subscribe("http://consumer.invalid/", "t:a"))
	c.Publish("t:a", "1", "2")
	waittest.For(t, "the denial to be the last error", func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL+"/api/v1/subscriptions/"+path.Base(subscription.Path), nil)
		reply, _ := c.Do(request)
		return strings.Contains(string(reply.Doc), "may not call consumer.invalid:80: its address 169.254.169.254 is a cloud")
	})
	resolved.Store("192.0.2.1")
	consumer.Expect("1", "2")
}
