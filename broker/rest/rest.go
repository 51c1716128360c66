// Package rest calls the admin API, for Belfry's own tools. It is no part of the offered API.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Call sends a request, and decodes the JSON of its reply into result. A refusal's error is in the broker's words.
func Call(ctx context.Context, method, url string, body []byte, result any) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = body == nil // only a salvage sends many in a row
	response, err := Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return json.NewDecoder(response.Body).Decode(result)
	}
	var refusal struct{ Error string }
	if json.NewDecoder(response.Body).Decode(&refusal) == nil && refusal.Error != "" {
		return errors.New(refusal.Error)
	}
	return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
}
