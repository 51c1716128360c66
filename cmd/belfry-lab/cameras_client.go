package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/wsn/soap"
)

// cameraClient pulls the events of all cameras. It looks only for their numbers, to leave the processor to the node.
type cameraClient struct {
	*camerasRun
	address  string
	got      []bool
	repeated int
	delays   []float64 // in milliseconds
}

var cameraHTTP = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 100, DisableCompression: true}}

func askEventService(ctx context.Context, address string, body soap.Body) ([]byte, error) {
	request, err := (&soap.Envelope{Version: soap.V12, Body: body}).NewRequest(ctx, address)
	if err != nil {
		return nil, err
	}
	response, err := cameraHTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	doc := make([]byte, max(0, response.ContentLength))
	if _, err = io.ReadFull(response.Body, doc); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %.400s", body.Operation(), doc)
	}
	return doc, err
}

func (c *cameraClient) subscribe(ctx context.Context) error {
	doc, err := askEventService(ctx, c.URL+"/onvif/event_service", new(soap.CreatePullPointSubscription))
	reply, readErr := soap.Read(doc, "", soap.Limits{ONVIF: true})
	if made, ok := reply.Body.(*soap.CreatePullPointSubscriptionResponse); ok {
		c.address = made.Subscription.Address
	}
	return cmp.Or(err, readErr)
}

// pull gives up some time after the last event was due.
func (c *cameraClient) pull(ctx context.Context) error {
	for giveUp := c.due(c.Events).Add(time.Minute); len(c.delays) < c.Events && time.Now().Before(giveUp); {
		doc, err := askEventService(ctx, c.address, &soap.PullMessages{Timeout: 5 * time.Second, Limit: 100})
		if err != nil {
			return err
		}
		for _, rest := range bytes.Split(doc, []byte(`Value="#`))[1:] {
			digits, _, _ := bytes.Cut(rest, []byte(`"`))
			number, err := strconv.Atoi(string(digits))
			if err != nil || number >= c.Events {
				return fmt.Errorf("an event has the number %q", digits)
			} else if c.got[number] {
				c.repeated++
				continue
			}
			c.got[number], c.delays = true, append(c.delays, float64(time.Since(c.due(number)).Milliseconds()))
		}
	}
	return nil
}
