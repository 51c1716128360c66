package outbound

import (
	"context"
	"net/http"
)

// SendWith is Send with any headers.
func (c *Client) SendWith(ctx context.Context, address string, header http.Header, body []byte) (*http.Response, []byte, error) {
	return c.post(ctx, address, header, body)
}
