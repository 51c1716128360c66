package admin

import (
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
)

type registration struct {
	ID        string     `json:"id"`
	Owner     string     `json:"owner"`
	CreatedAt time.Time  `json:"created_at"`
	EndsAt    time.Time  `json:"ends_at,omitzero"`
	Publisher string     `json:"publisher,omitempty"`
	Topics    []string   `json:"topics,omitempty"`
	Demand    bool       `json:"demand"`
	Upstreams []upstream `json:"upstreams,omitempty"`
}

type upstream struct {
	State     string `json:"state"`
	LastError string `json:"last_error,omitempty"`
}

func (a api) describeRegistration(r *home.Registration) any {
	result := registration{r.Id, r.Owner, shard.Time(r.CreatedAt), shard.Time(r.EndsAt), r.Publisher.GetAddress(), r.Topics, r.Demand, nil}
	for _, status := range a.Upstreams(r) {
		result.Upstreams = append(result.Upstreams, upstream{status.State, status.Cause})
	}
	return result
}

func (a api) registrations(h *home.Home, r *http.Request) (any, error) {
	return list(r, h.Registrations(r.Context(), r.FormValue("after")), a.describeRegistration)
}

func (a api) registration(h *home.Home, r *http.Request) (any, error) {
	found, err := h.Registration(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	return a.describeRegistration(found), nil
}

func destroyRegistration(h *home.Home, r *http.Request) (any, error) {
	return struct{}{}, h.DestroyRegistration(r.Context(), mux.Vars(r)["id"])
}
