package admin

import (
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster/manager"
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
	// query has the meaning of each parameter.
	query map[string]string
	// takes and gives are values of the types that go as JSON, or else a media.
	takes, gives any

	handle handler
}

// media is the type of a body that is not JSON.
type media string

func (a api) routes() []route {
	return slices.Concat(a.operatorRoutes(), a.accountRoutes(), a.messagingRoutes(), a.healthRoutes(), a.statsRoutes(), a.backupRoutes())
}

func (a api) operatorRoutes() []route {
	return []route{
		{method: http.MethodGet, path: "", needs: access.Client, handle: a.index},
		{method: http.MethodGet, path: "/settings", needs: access.ReadOnly, handle: a.settings},
		{method: http.MethodPatch, path: "/settings", needs: access.Admin, handle: a.changeSettings},
		{method: http.MethodGet, path: "/subscriptions", needs: access.Client, handle: fromAllHomes[any](a, a.subscriptions)},
		{method: http.MethodGet, path: "/subscriptions/{id}", needs: access.Client, handle: a.atHome(a.subscription)},
		{method: http.MethodDelete, path: "/subscriptions/{id}", needs: access.Client, handle: a.atHome(unsubscribe)},
		{method: http.MethodGet, path: "/subscriptions/{id}/dead-letters", needs: access.Client, handle: a.atHome(subscriptionDeadLetters)},
		{method: http.MethodGet, path: "/subscriptions/{id}/load", needs: access.Client, handle: a.atHome(a.subscriptionLoad)},
		{method: http.MethodGet, path: "/pullpoints", needs: access.Client, handle: fromAllHomes[any](a, pullPoints)},
		{method: http.MethodGet, path: "/pullpoints/{id}", needs: access.Client, handle: a.atHome(pullPoint)},
		{method: http.MethodDelete, path: "/pullpoints/{id}", needs: access.Client, handle: a.atHome(destroyPullPoint)},
		{method: http.MethodGet, path: "/pullpoints/{id}/dead-letters", needs: access.Client, handle: a.atHome(pullPointDeadLetters)},
		{method: http.MethodGet, path: "/pullpoints/{id}/load", needs: access.Client, handle: a.atHome(pullPointLoad)},
		{method: http.MethodGet, path: "/registrations", needs: access.Client, handle: fromAllHomes[any](a, a.registrations)},
		{method: http.MethodGet, path: "/registrations/{id}", needs: access.Client, handle: a.atHome(a.registration)},
		{method: http.MethodDelete, path: "/registrations/{id}", needs: access.Client, handle: a.atHome(destroyRegistration)},
		{method: http.MethodGet, path: "/topics", needs: access.Client, handle: a.atHome(listTopics)},
		{method: http.MethodGet, path: "/topic-namespaces", needs: access.ReadOnly, handle: a.namespaces},
		{method: http.MethodPost, path: "/topic-namespaces", needs: access.Admin, handle: a.loadNamespace},
		{method: http.MethodDelete, path: "/topic-namespaces", needs: access.Admin, handle: a.removeNamespace},
		{method: http.MethodGet, path: "/aggregates", needs: access.ReadOnly, handle: a.aggregates},
		{method: http.MethodPatch, path: "/aggregates", needs: access.Admin, handle: a.changeAggregates},
		{method: http.MethodGet, path: "/priorities", needs: access.ReadOnly, handle: a.priorities},
		{method: http.MethodPut, path: "/priorities", needs: access.Admin, handle: a.storePriorities},
		{method: http.MethodDelete, path: "/priorities", needs: access.Admin, handle: a.clearPriorities},
		{method: http.MethodGet, path: "/usage", needs: access.ReadOnly, handle: a.usage},
		{method: http.MethodGet, path: "/topology", needs: access.ReadOnly, handle: a.topology},
		{method: http.MethodDelete, path: "/nodes/{name}", needs: access.Admin, handle: a.removeNode},
		{method: http.MethodPost, path: "/nodes/{name}/drain", needs: access.Admin, handle: a.ordering(manager.Verb_VERB_DRAIN)},
		{method: http.MethodPost, path: "/nodes/{name}/resume", needs: access.Admin, handle: a.ordering(manager.Verb_VERB_RESUME)},
		{method: http.MethodPost, path: "/clusters/{name}/lose", needs: access.Admin, handle: a.loseCluster},
		{method: http.MethodPost, path: "/shards/{name}/salvage", needs: access.Admin, handle: a.salvage},
		{method: http.MethodPost, path: "/manager/recover", needs: access.Admin, handle: a.recoverManager},
		{method: http.MethodGet, path: "/trace", needs: access.ReadOnly, handle: a.trace},
	}
}
