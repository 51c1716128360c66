package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// param is FormValue, but never takes the body for a form, as which curl sends everything.
func param(r *http.Request, name string) string { return r.URL.Query().Get(name) }

// switchOf reads a parameter that is true or false. Named without a value, it is true.
func switchOf(r *http.Request, name string) (bool, error) {
	text := param(r, name)
	if text == "" {
		return r.URL.Query().Has(name), nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, problemf(http.StatusBadRequest, "%s is %.20q, and not true or false", name, text)
	}
	return on, nil
}

// knowing refuses a parameter that a route does not have. A misspelt dry_run or filter must not be overlooked.
func knowing(parameters map[string]string, handle handler) handler {
	return func(r *http.Request) (any, error) {
		if relay.Arrived(r.Context()) { // the first node has looked
			return handle(r)
		}
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return nil, problemf(http.StatusBadRequest, "the parameters are not percent-encoded: %.200v", err)
		}
		for name, values := range query {
			if _, known := parameters[name]; !known {
				offered := cmp.Or(strings.Join(slices.Sorted(maps.Keys(parameters)), ", "), "none")
				return nil, problemf(http.StatusBadRequest, "there is no parameter %.40q here: it takes %s", name, offered)
			} else if len(values) > 1 && name != "ns" {
				return nil, problemf(http.StatusBadRequest, "the parameter %s is given twice", name)
			}
		}
		return handle(r)
	}
}

const maxBodyBytes = 16 << 20

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problemf(http.StatusRequestEntityTooLarge, "the request is larger than the limit of %d MiB", maxBodyBytes>>20)
	} else if err != nil {
		return nil, problemf(http.StatusBadRequest, "the request has broken off: %v", err)
	}
	return body, nil
}

// readObject decodes a request's JSON into v, and refuses a key that v lacks.
func readObject(r *http.Request, v any, example string) error {
	doc, err := readBody(r)
	if err != nil {
		return err
	}
	if doc, err = xml.PlainText(doc, "utf-8"); err == nil {
		err = decodeStrictly(doc, v)
	}
	if err != nil {
		return problemf(http.StatusBadRequest, "send a JSON object such as %s: %.300s", example, strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func decodeStrictly(doc []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return errors.New(strings.TrimSpace(wrong.Field + " cannot be a JSON " + wrong.Value))
	} else if errors.Is(err, io.EOF) {
		return errors.New("the body is empty")
	} else if err == nil && len(bytes.TrimSpace(doc[decoder.InputOffset():])) > 0 {
		return errors.New("more follows the object")
	}
	return err
}
