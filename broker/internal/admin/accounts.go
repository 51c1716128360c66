package admin

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cluster/manager"
)

// Access is what accounts need of the node.
type Access struct {
	Gate   *access.Gate
	Random func(n int) []byte
	// Changing is held from reading an account or a source until it is stored.
	Changing *sync.Mutex
}

func (a api) accountRoutes() []route {
	one := account.Account{}
	return []route{
		{method: http.MethodGet, path: "/whoami", needs: access.Client, about: "Say who the caller is", gives: account.Caller{}, handle: a.whoami},
		{method: http.MethodGet, path: "/accounts", needs: access.ReadOnly, about: "List the accounts", query: paged(nil), gives: rest.Page[account.Account]{}, handle: a.accounts},
		{method: http.MethodPost, path: "/accounts", needs: access.Admin, about: "Make an account", takes: account.Change{}, gives: one, handle: a.changingAccounts(a.addAccount)},
		{method: http.MethodGet, path: "/accounts/{name}", needs: access.ReadOnly, about: "Show an account", gives: one, handle: a.account},
		{method: http.MethodPatch, path: "/accounts/{name}", needs: access.Admin, about: "Change an account", takes: account.Change{}, gives: one, handle: a.changingAccounts(a.changeAccount)},
		{method: http.MethodDelete, path: "/accounts/{name}", needs: access.Admin, about: "Remove an account, and leave its resources", gives: struct{}{}, handle: a.changingAccounts(a.removeAccount)},
	}
}

func (a api) whoami(r *http.Request) (any, error) {
	caller := access.Of(r.Context())
	return account.Caller{Name: string(caller.Name), Role: caller.Role.String(), Accounts: a.Rules().Accounts != nil}, nil
}

func (a api) accounts(r *http.Request) (any, error) {
	all := slices.Collect(described(slices.Values(a.Rules().Accounts.All()), (*access.Account).Describe))
	return pageOf(r, all, func(found account.Account) string { return found.Name })
}

func (a api) findAccount(name string) (*access.Account, error) {
	if found := a.Rules().Accounts.Find(access.Owner(name)); found != nil {
		return found, nil
	}
	return nil, problemf(http.StatusNotFound, "there is no account %.80q", name)
}

func (a api) account(r *http.Request) (any, error) {
	found, err := a.findAccount(mux.Vars(r)["name"])
	if err != nil {
		return nil, err
	}
	return found.Describe(), nil
}

const accountExample = `{"name": "cameras", "publish": ["doors//."], "addresses": ["10.1.0.0/16"]}`

// changingAccounts has a handler see the latest state, or an old one could bring a withdrawn right back.
func (a api) changingAccounts(handle handler) handler {
	return func(r *http.Request) (any, error) {
		a.Access.Changing.Lock()
		defer a.Access.Changing.Unlock()
		if err := a.Node.Refresh(r.Context()); err != nil {
			return nil, err
		}
		return handle(r)
	}
}

func (a api) addAccount(r *http.Request) (any, error) {
	change := account.Change{Rights: account.Rights{Role: access.Client.String()}}
	if err := readObject(r, &change, accountExample); err != nil {
		return nil, err
	} else if a.Rules().Accounts.Find(access.Owner(change.Name)) != nil {
		return nil, problemf(http.StatusConflict, "there is an account %.80q already", change.Name)
	}
	return a.storeAccount(r, access.Definition{}, change)
}

func (a api) changeAccount(r *http.Request) (any, error) {
	old, err := a.findAccount(mux.Vars(r)["name"])
	if err != nil {
		return nil, err
	}
	definition := old.Definition()
	change := account.Change{Name: string(old.Name), Rights: definition.Rights}
	if err := readObject(r, &change, `{"subscribe": ["doors//."]}`); err != nil {
		return nil, err
	} else if change.Name != string(old.Name) {
		return nil, problemf(http.StatusBadRequest, "an account cannot be renamed")
	}
	return a.storeAccount(r, definition, change)
}

func (a api) storeAccount(r *http.Request, definition access.Definition, change account.Change) (any, error) {
	if err := definition.Apply(change, a.Access.Random); err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	stored := definition.Describe(change.Name)
	text, _ := json.Marshal(stored) // it has nothing that JSON lacks
	if note(r, "result", string(text)); change.Password != nil {
		note(r, "password", "changed")
	}
	return stored, a.change(r, &manager.Command{Definitions: map[string]string{access.Prefix + change.Name: definition.Encode()}})
}

func (a api) removeAccount(r *http.Request) (any, error) {
	old, err := a.findAccount(mux.Vars(r)["name"])
	if err != nil {
		return nil, err
	}
	return struct{}{}, a.change(r, &manager.Command{Definitions: map[string]string{access.Prefix + string(old.Name): ""}})
}
