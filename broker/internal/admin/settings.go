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

const maxSettingsBytes = 64 << 10

func (a api) settings(*http.Request) (any, error) {
	state, _ := a.Manager.State()
	return settings.Effective(state.Settings), nil
}

// changeSettings takes a JSON merge patch: null restores a default.
func (a api) changeSettings(r *http.Request) (any, error) {
	changes, err := readChanges(http.MaxBytesReader(nil, r.Body, maxSettingsBytes))
	if err != nil {
		return nil, problemf(http.StatusBadRequest, `send a JSON object such as {"mailbox-quota": "2GiB"}: %v`, err)
	}
	if _, err := settings.Parse(changes); err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	if err := a.Manager.Do(r.Context(), &manager.Command{Settings: changes}); err != nil {
		return nil, err
	}
	if err := a.Enforce(); err != nil {
		return nil, err
	}
	return a.settings(r)
}

func readChanges(body io.Reader) (map[string]string, error) {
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
