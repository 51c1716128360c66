package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/belfry-mq/belfry/wsn"
)

// api sends a request to Belfry's admin API until it is answered, so it must be safe to repeat. Body and result are JSON, or nil.
func (c *Client) api(ctx context.Context, method string, path func(*bearing) string, body, result any) error {
	var doc []byte
	if body != nil {
		doc, _ = json.Marshal(body) // none of the documents can fail
	}
	return c.persist(ctx, func(try int) attempt {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		a := c.attempt(ctx, try, func(ctx context.Context, b *bearing) (*http.Request, error) {
			return http.NewRequestWithContext(ctx, method, b.root+"/api/v1"+path(b), bytes.NewReader(doc))
		}, func(response *http.Response, reply []byte) attempt { return interpretJSON(response, reply, result) })
		a.maybeStored = false // which would mean nothing
		return a
	}).err
}

func at(path string) func(*bearing) string { return func(*bearing) string { return path } }

var faultKinds = map[int]wsn.FaultKind{
	http.StatusUnauthorized: wsn.FailedAuthentication, http.StatusForbidden: wsn.AccessDenied, http.StatusNotFound: wsn.ResourceUnknown,
}

func interpretJSON(response *http.Response, reply []byte, result any) attempt {
	if response.StatusCode == http.StatusOK && (result == nil || json.Unmarshal(reply, result) == nil) {
		return attempt{}
	}
	a := interpret(response, reply)
	var problem struct{ Detail string }
	if json.Unmarshal(reply, &problem) == nil && problem.Detail != "" {
		fault := faultKinds[response.StatusCode].Faultf("%s", problem.Detail)
		if a.err = fault; a.temporary {
			fault.Code = wsn.Receiver
		}
	} else if a.err == nil {
		a.err = fmt.Errorf("%s has not answered as Belfry would", response.Request.URL.Redacted())
	}
	return a
}
