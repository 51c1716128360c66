package admin

import (
	"encoding/json"
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/peer"
)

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

// readChanges takes a JSON merge patch, in which null becomes "".
func readChanges(r *http.Request, example string) (map[string]string, error) {
	var values map[string]json.RawMessage
	if err := readObject(r, &values, example); err != nil {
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
