package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/broker/usage"
)

// route is one operation of the API. The router and the OpenAPI document are both made of these.
type route struct {
	// path is below the root.
	method, path string
	// needs is the least role. Where that is Client, an account has its own resources, an
	// admin everybody's, and a read-only account everybody's for a GET.
	needs access.Role
	// unaudited leaves a request that is no GET out of the audit log.
	unaudited bool

	about string
	// query has the meaning of each parameter, after "Required: " if it is, or "true: " for a switch.
	query map[string]string
	// takes and gives are values of the types that go as JSON, or else a media.
	takes, gives any

	handle handler
}

// media is the type of a body that is not JSON.
type media string

// routes must have a literal path before one with a parameter in its place.
func (a api) routes() []route {
	return slices.Concat(a.indexRoutes(), a.subscriptionRoutes(), a.pullPointRoutes(), a.registrationRoutes(), a.sourceRoutes(),
		a.serviceRoutes(), a.instanceRoutes(), a.processRoutes(), a.topicRoutes(), a.archiveRoutes(), a.ruleRoutes(), a.overlayRoutes(), a.disasterRoutes(),
		a.accountRoutes(), a.messagingRoutes(), a.healthRoutes(), a.statsRoutes(), a.backupRoutes(), a.profileRoutes())
}

func (a api) indexRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "", needs: access.Client, handle: a.index,
		about: "Show the version, and what there is to GET.", gives: index{},
	}, {
		method: http.MethodGet, path: "/openapi.json", needs: access.Client, handle: a.openAPI,
		about: "Describe this API.", gives: object{},
	}}
}

type index struct {
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Links   map[string]string `json:"links"`
}

func (a api) index(*http.Request) (any, error) {
	links := map[string]string{}
	for _, route := range a.routes() {
		if route.method == http.MethodGet && strings.Count(route.path, "/") == 1 {
			links[route.path[1:]] = root + route.path
		}
	}
	return index{"belfry", a.Version, links}, nil
}

func (a api) ruleRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/settings", needs: access.ReadOnly, handle: a.settings,
		about: "Show the settings in force.", gives: map[string]string{},
	}, {
		method: http.MethodPatch, path: "/settings", needs: access.Admin, handle: a.changeSettings,
		about: "Change some settings. null restores a default.", takes: object{}, gives: map[string]string{},
	}, {
		method: http.MethodGet, path: "/priorities", needs: access.ReadOnly, handle: a.priorities,
		about: "Show the priority rules.", query: map[string]string{"version": "The number of an earlier version."}, gives: priority.Rules{},
	}, {
		method: http.MethodPut, path: "/priorities", needs: access.Admin, handle: a.storePriorities,
		about: "Replace the priority rules.", takes: media("application/yaml"), gives: priority.Rules{},
	}, {
		method: http.MethodDelete, path: "/priorities", needs: access.Admin, handle: a.clearPriorities,
		about: "Remove the priority rules.", gives: priority.Rules{},
	}, {
		method: http.MethodGet, path: "/usage", needs: access.ReadOnly, handle: a.usage,
		about: "Show the storage that was taken in a period.", gives: usage.Report{},
		query: map[string]string{
			"from": "A month, a day or a whole hour, in UTC. The default is this month.", "to": "Where the period ends.",
			"by": "mailbox or owner.", "format": "json or csv.",
		},
	}}
}
