package admin

import (
	"errors"
	"net/http"
	"path"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/wsn"
)

// guarded returns a route's handler, for those who may use it.
func (a api) guarded(route route) handler {
	gate := a.Access.Gate
	return func(r *http.Request) (any, error) {
		if err := gate.Require(r, route.needs); err != nil {
			return a.refuse(err)
		}
		var record func(error)
		if !relay.Arrived(r.Context()) { // or the node that it came to has seen to both
			if role := access.Of(r.Context()).Role; role == access.Admin || role == access.ReadOnly && route.onlyReads() {
				r = r.WithContext(access.Overseeing(r.Context()))
			}
			if !route.onlyReads() && !route.unaudited {
				r, record = a.audited(r, route)
			}
		}
		result, err := route.handle(r)
		if (errors.Is(err, wsn.AccessDenied) || err != nil && statusOf(err) == http.StatusForbidden) && !relay.Arrived(r.Context()) {
			gate.Audit.Refused(r, err)
		} else if record != nil {
			record(err)
		}
		if err != nil && gate.Status(err, r, http.Header{}) != 0 {
			return a.refuse(err)
		}
		return result, err
	}
}

// onlyReads is also true of a question that is too long for a URL.
func (r route) onlyReads() bool { return r.method == http.MethodGet || path.Base(r.path) == "why" }

func (a api) refuse(cause error) (any, error) { return refusal{a.Access.Gate, cause}, nil }

// refusal is the reply to what access control has refused.
type refusal struct {
	gate  *access.Gate
	cause error
}

func (f refusal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply(w, nil, problem{f.cause, f.gate.Status(f.cause, r, w.Header())})
}

// ForOperators returns a handler that needs the role read-only.
func ForOperators(gate *access.Gate, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := gate.Require(r, access.ReadOnly); err != nil {
			refusal{gate, err}.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// TurnAway answers a request that the gate has not let in.
func TurnAway(gate *access.Gate, w http.ResponseWriter, r *http.Request, cause error) {
	gate.Audit.Refused(r, cause)
	reply(w, nil, problem{cause, http.StatusForbidden})
}
