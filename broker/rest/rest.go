// Package rest calls the admin API, for Belfry's own tools. It is no part of the offered API.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Call sends a request, and decodes the JSON of its reply into result. A refusal is a *Problem.
func Call(ctx context.Context, method, url string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if request.Close = body == nil; json.Valid(body) { // only a salvage sends many in a row
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return ProblemIn(response)
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil {
		return fmt.Errorf("%s has not answered as Belfry would: %w", request.URL.Redacted(), err)
	}
	return nil
}

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// Problem is an error of the API, as in RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause.
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

// ProblemIn reads that of a response which is no success. It also has words for one that a proxy wrote.
func ProblemIn(response *http.Response) *Problem {
	p := new(Problem)
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status says enough without it
	if json.Unmarshal(body, p) != nil || p.Detail == "" {
		p.Detail = fmt.Sprintf("%s answered %s", response.Request.URL.Redacted(), response.Status)
		if bytes.Contains(body, []byte("HTTPS")) && response.StatusCode == http.StatusBadRequest && response.TLS == nil {
			p.Detail += ": that port wants an address that begins with https://"
		}
	}
	p.Title, p.Status = http.StatusText(response.StatusCode), response.StatusCode
	return p
}

// Page is part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next, if set, is the "after" of the part that follows.
	Next string `json:"next,omitempty"`
	// Unreached names the homes whose items are missing, in a list that can do without them.
	Unreached []string `json:"unreached,omitempty"`
}
