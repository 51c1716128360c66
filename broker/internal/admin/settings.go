package admin

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const maxPatchBytes = 1 << 20

func (a api) settings(*http.Request) (any, error) {
	state, _ := a.Manager.State()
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

// change returns once a command is in force.
func (a api) change(r *http.Request, command *manager.Command) error {
	a.changing.Lock()
	defer a.changing.Unlock()
	state, _ := a.Manager.State()
	if err := settings.Check(state, command); err != nil {
		return problem{err, http.StatusBadRequest}
	}
	if err := a.Manager.Do(r.Context(), command); err != nil {
		return err
	}
	return a.Enforce()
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
