package admin

import (
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/access"
)

// Access is what accounts need of the node.
type Access struct{}

func (a api) accountRoutes() []route { return nil }

// guarded returns a route's handler, for those who may use it.
func (a api) guarded(route route) handler {
	return func(r *http.Request) (any, error) {
		return route.handle(r.WithContext(access.Overseeing(r.Context())))
	}
}
