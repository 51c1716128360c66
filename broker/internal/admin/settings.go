package admin

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const maxPatchBytes = 1 << 20

func (a api) settings(*http.Request) (any, error) {
	state, _ := a.Node.State()
	return settings.Effective(state.Settings), nil
}

// changeSettings takes a JSON merge patch: null restores a default.
func (a api) changeSettings(r *http.Request) (any, error) {
	changes, err := readChanges(r, `{"mailbox-quota": "2GiB"}`)
	if err != nil {
		return nil, err
	}
	if err := a.change(r, &manager.Command{Settings: changes}); err != nil {
		return nil, err
	}
	return a.settings(r)
}

func (a api) change(r *http.Request, command *manager.Command) error {
	return a.askManager(r, &manager.Request{What: &manager.Request_Change{Change: command}}, http.StatusBadRequest)
}

// askManager returns once the outcome is in force at every node that answers. A refusal gets that status.
func (a api) askManager(r *http.Request, request *manager.Request, refused int) error {
	_, err := a.Node.Ask(r.Context(), request)
	if err == nil {
		a.Node.Spread(r.Context())
	}
	return refusedWith(refused, err)
}

// refusedWith gives a peer's refusal a status.
func refusedWith(status int, err error) error {
	if peer.Refused(err) {
		return problem{err, status}
	}
	return err
}

func readChanges(r *http.Request, example string) (map[string]string, error) {
	changes, err := decodeChanges(http.MaxBytesReader(nil, r.Body, maxPatchBytes))
	if err != nil {
		return nil, problemf(http.StatusBadRequest, "send a JSON object such as %s: %v", example, err)
	}
	return changes, nil
}

func decodeChanges(body io.Reader) (map[string]string, error) {
	doc, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	// Windows tools save JSON with a byte order mark, or in UTF-16, as they do XML.
	if doc, err = xml.ToUTF8(doc, "utf-8"); err != nil {
		return nil, err
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(bytes.TrimPrefix(doc, []byte("\uFEFF")), &values); err != nil {
		return nil, err
	}
	changes := map[string]string{}
	for name, value := range values {
		var text string
		if json.Unmarshal(value, &text) != nil { // a number or a boolean
			text = string(value)
		}
		changes[name] = text
	}
	return changes, nil
}
