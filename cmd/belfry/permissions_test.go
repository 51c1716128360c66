package main

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// An audience says which statuses the wrong accounts get, and who the right one is. Nobody gets 401.
// The accounts are owner, which has the resources and the topic t:a; other, which has t:b; viewer; and admin.
type audience struct {
	right string
	wrong map[string]int
}

var (
	admins    = audience{"admin", map[string]int{"owner": http.StatusForbidden, "viewer": http.StatusForbidden}}
	operators = audience{"viewer", map[string]int{"owner": http.StatusForbidden}}
	// The others are let in, and get or change nothing of the owner's.
	sharers   = audience{"owner", map[string]int{"other": http.StatusOK}}
	topicUser = audience{"owner", map[string]int{"other": http.StatusForbidden, "viewer": http.StatusForbidden}}
	readers   = audience{"owner", map[string]int{"viewer": http.StatusForbidden}}
	seer      = audience{"owner", map[string]int{"other": http.StatusNotFound}}
	changer   = audience{"owner", map[string]int{"other": http.StatusNotFound, "viewer": http.StatusNotFound}}
)

const aSubscription = `{"consumer": "http://127.0.0.1:1/", "topics": "{urn:t}a"}`

// routeTable has every route. The right account gets 200, unless a status says why not.
var routeTable = []struct {
	request string
	audience
	body   string
	status int
}{
	{"GET ", sharers, "", 0},
	{"GET /openapi.json", sharers, "", 0},
	{"GET /whoami", sharers, "", 0},
	{"GET /topics", sharers, "", 0},
	{"POST /publish?topic={urn:t}a", topicUser, "text", http.StatusAccepted},
	{"GET /events?topics={urn:t}a&resume=0s", topicUser, "", 0},

	{"GET /subscriptions", sharers, "", 0},
	{"POST /subscriptions", topicUser, aSubscription, 0},
	{"POST /subscriptions/import", topicUser, "[" + aSubscription + "]", 0},
	{"POST /subscriptions/expire?idle=1ms&paused", sharers, "", 0},
	{"GET /subscriptions/{id}", seer, "", 0},
	{"PATCH /subscriptions/{id}", changer, `{"paused": true}`, 0},
	{"DELETE /subscriptions/{id}", changer, "", 0},
	{"POST /subscriptions/{id}/why", seer, `{"topic": "{urn:t}a"}`, 0},
	{"POST /subscriptions/{id}/replay", changer, `{"since": "1h"}`, http.StatusBadRequest}, // nothing is archived
	{"DELETE /subscriptions/{id}/replay", changer, "", 0},
	{"GET /subscriptions/{id}/load?for=1ms", seer, "", 0},
	{"GET /subscriptions/{id}/messages", seer, "", 0},
	{"GET /subscriptions/{id}/dead-letters", seer, "", 0},
	{"DELETE /subscriptions/{id}/dead-letters", changer, "", 0},
	{"POST /subscriptions/{id}/dead-letters/resend", changer, "", 0},

	{"GET /pullpoints", sharers, "", 0},
	{"POST /pullpoints", readers, "{}", 0},
	{"POST /pullpoints/expire?idle=1ms", sharers, "", 0},
	{"GET /pullpoints/{id}", seer, "", 0},
	{"DELETE /pullpoints/{id}", changer, "", 0},
	{"GET /pullpoints/{id}/load?for=1ms", seer, "", 0},
	{"GET /pullpoints/{id}/messages", seer, "", 0},
	{"GET /pullpoints/{id}/dead-letters", seer, "", 0},
	{"DELETE /pullpoints/{id}/dead-letters", changer, "", 0},
	{"POST /pullpoints/{id}/dead-letters/resend", changer, "", 0},

	{"GET /registrations", sharers, "", 0},
	{"GET /registrations/{id}", seer, "", 0},
	{"DELETE /registrations/{id}", changer, "", 0},

	{"POST /sources?no_check", admins, `{"name": "unknown", "url": "127.0.0.1:1"}`, 0},
	{"GET /sources", operators, "", 0},
	{"GET /sources/{name}", operators, "", 0},
	{"GET /sources/{name}/properties", sharers, "", 0},
	{"PATCH /sources/{name}?no_check", admins, "{}", 0},
	{"DELETE /sources/{name}", admins, "", 0},
	{"POST /instances", topicUser, `{"service": "unknown", "mailbox": "m"}`, 0},
	{"GET /instances", sharers, "", 0},
	{"GET /instances/{id}", seer, "", 0},
	{"DELETE /instances/{id}", changer, "", 0},
	{"POST /instances/{id}/heartbeat", changer, "", 0},
	{"POST /instances/{id}/answers", changer, `{"call": "none"}`, http.StatusNotFound},
	{"GET /services", sharers, "", 0},
	{"GET /services/{name}", seer, "", 0},
	{"PATCH /services/{name}", topicUser, "{}", 0},
	{"DELETE /services/{name}", admins, "", 0},
	{"POST /processes", admins, `{"main": "none", "files": {}}`, http.StatusBadRequest},
	{"GET /processes", sharers, "", 0},
	{"GET /processes/{name}", operators, "", http.StatusNotFound},
	{"DELETE /processes/{name}", admins, "", http.StatusNotFound},
	{"GET /processes/{name}/sla", operators, "", http.StatusNotFound},
	{"PUT /processes/{name}/sla", admins, `{"sla": "goal: least load"}`, http.StatusNotFound},
	{"DELETE /processes/{name}/sla", admins, "", http.StatusNotFound},
	{"POST /processes/{name}/agents/{agent}/move", admins, "", http.StatusBadRequest},
	{"GET /processes/{name}/instances", operators, "", http.StatusNotFound},
	{"GET /processes/{name}/instances/{instance}", operators, "", http.StatusNotFound},
	{"DELETE /processes/{name}/instances/{instance}", admins, "", http.StatusNotFound},

	{"POST /accounts", admins, `{"name": "unknown"}`, 0},
	{"GET /accounts", operators, "", 0},
	{"GET /accounts/{name}", operators, "", 0},
	{"PATCH /accounts/{name}", admins, `{"role": "read-only"}`, 0},
	{"DELETE /accounts/{name}", admins, "", 0},

	{"GET /settings", operators, "", 0},
	{"PATCH /settings", admins, "{}", 0},
	{"GET /archive", sharers, "", 0},
	{"GET /topic-policies", operators, "", 0},
	{"PUT /topic-policies", admins, "policies: []", 0},
	{"DELETE /topic-policies", admins, "", 0},
	{"GET /aggregates", operators, "", 0},
	{"PATCH /aggregates", admins, "{}", 0},
	{"GET /topic-namespaces", operators, "", 0},
	{"POST /topic-namespaces", admins, `<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" targetNamespace="urn:x"/>`, 0},
	{"DELETE /topic-namespaces?uri=urn:x", admins, "", 0},
	{"GET /priorities", operators, "", 0},
	{"PUT /priorities", admins, byInitial, 0},
	{"DELETE /priorities", admins, "", 0},

	{"GET /status", operators, "", 0},
	{"GET /stats", operators, "", 0},
	{"GET /usage", operators, "", 0},
	{"GET /topology", operators, "", 0},
	{"GET /trace?topic=a", operators, "", 0},
	{"GET /links", operators, "", 0},
	{"GET /nodes", operators, "", 0},
	{"GET /nodes/{name}", operators, "", http.StatusNotFound},
	{"GET /shards", operators, "", 0},
	{"GET /shards/{name}/ctable", operators, "", http.StatusNotFound},
	{"GET /shards/{name}/btable", operators, "", http.StatusNotFound},
	{"GET /shards/{name}/gtable", operators, "", http.StatusNotFound},

	{"POST /backup", admins, "", 0},
	{"GET /profiles/{name}", admins, "", http.StatusNotFound},
	{"POST /nodes/{name}/drain", admins, "", http.StatusNotFound},
	{"POST /nodes/{name}/resume", admins, "", http.StatusNotFound},
	{"DELETE /nodes/{name}", admins, "", http.StatusNotFound},
	{"POST /clusters/{name}/lose", admins, "", http.StatusNotFound},
	{"POST /shards/{name}/salvage", admins, "", http.StatusNotFound},
	{"POST /manager/recover", admins, "", http.StatusConflict},
}

// soapTable has every operation. Each is tried at each service that has it.
var soapTable = map[string]string{
	"Notify":                        Notify("t:a", "x"),
	"Subscribe":                     Subscribe("http://127.0.0.1:1/", "t:a"),
	"GetCurrentMessage":             Element("wsnt:GetCurrentMessage", Topic("wsnt:Topic", "Simple", "t:a")),
	"RegisterPublisher":             register("", "t:a"),
	"CreatePullPoint":               "<wsnt:CreatePullPoint/>",
	"GetMessages":                   "<wsnt:GetMessages/>",
	"Renew":                         Renew("PT1H"),
	"PauseSubscription":             "<wsnt:PauseSubscription/>",
	"ResumeSubscription":            "<wsnt:ResumeSubscription/>",
	"Unsubscribe":                   "<wsnt:Unsubscribe/>",
	"DestroyPullPoint":              "<wsnt:DestroyPullPoint/>",
	"DestroyRegistration":           destroyRegistration,
	"Destroy":                       "<wsrf-rl:Destroy/>",
	"SetTerminationTime":            Element("wsrf-rl:SetTerminationTime", Element("wsrf-rl:RequestedLifetimeDuration", "PT1H")),
	"GetResourceProperty":           property("PROPERTY"),
	"GetMultipleResourceProperties": Element("wsrf-rp:GetMultipleResourceProperties", Element("wsrf-rp:ResourceProperty", "PROPERTY")),
	"GetResourcePropertyDocument":   "<wsrf-rp:GetResourcePropertyDocument/>",
	"QueryResourceProperties": Element("wsrf-rp:QueryResourceProperties",
		Element(`wsrf-rp:QueryExpression Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116"`, "/*")),
}

// guarded is an overlay with those accounts. The owner's resources are at its first node.
type guarded struct {
	*testing.T
	owner, at *node
}

func (g guarded) as(name string) *node {
	if name == "admin" {
		return g.at.asAdmin()
	}
	return g.at.bearing(tokenOf(name))
}

// make returns the id of a new resource of the owner's, of the kind that a path has, and else that of any.
func (g guarded) make(kind string) string {
	switch {
	case strings.Contains(kind, "pullpoints"):
		return path.Base(g.owner.createPullPoint(""))
	case strings.Contains(kind, "instances"), strings.Contains(kind, "services"):
		return g.owner.advertise("unknown", "http://127.0.0.1:1/")
	case strings.Contains(kind, "registrations"):
		return path.Base(g.owner.Select(g.owner.Broker(), register(""), "//wsn-br:ConsumerReference")[0])
	case strings.Contains(kind, "subscriptions"):
		return path.Base(g.owner.Subscribe("http://127.0.0.1:1/", "t:a"))
	}
	return "{urn:t}a"
}

// try does not read a stream, which has no end.
func (g guarded) try(n *node, method, target, body string) (int, string) {
	request := must(http.NewRequestWithContext(g.Context(), method, n.URL+target, strings.NewReader(body)))
	request.Header.Set("Content-Type", "text/plain")
	maps.Copy(request.Header, n.HTTPHeader)
	response := must(HTTP.Do(request))
	defer response.Body.Close()
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return response.StatusCode, ""
	}
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (g guarded) tryRoutes() {
	untried := map[string]bool{}
	for template, methods := range api[struct {
		Paths map[string]map[string]json.RawMessage
	}](g.as("owner"), "/openapi.json").Paths {
		for method := range methods {
			untried[strings.ToUpper(method)+" "+strings.TrimPrefix(template, "/api/v1")] = true
		}
	}
	for _, row := range routeTable {
		route, _, _ := strings.Cut(row.request, "?")
		delete(untried, route)
		method, target, _ := strings.Cut(row.request, " ")
		id := g.make(target)
		target = "/api/v1" + strings.NewReplacer("{id}", id, "{name}", "unknown", "{instance}", "unknown", "{urn:t}", "%7Burn:t%7D").Replace(target)
		check := func(who string, n *node, want int) string {
			status, reply := g.try(n, method, target, row.body)
			if status != want {
				g.Errorf("%s as %s: got %d, want %d: %.300s", row.request, who, status, want, reply)
			}
			return reply
		}
		check("nobody", g.at, http.StatusUnauthorized)
		for who, want := range row.wrong {
			if reply := check(who, g.as(who), want); want == http.StatusOK && strings.Contains(reply, id) && route != "GET /openapi.json" {
				g.Errorf("%s as %s shows the owner's %s", row.request, who, id)
			}
		}
		if row.wrong["viewer"] == 0 && strings.Contains(route, "{id}") {
			check("viewer", g.as("viewer"), http.StatusOK)
		}
		check(row.right, g.as(row.right), cmp.Or(row.status, http.StatusOK))
	}
	if len(untried) > 0 {
		g.Errorf("the table lacks %v", untried)
	}
}

func (g guarded) tryOperations() {
	for _, endpoint := range []string{"NotificationBroker", "CreatePullPoint", "subscriptions/ID", "pullpoints/ID", "registrations/ID"} {
		_, wsdl := g.at.request(http.MethodGet, "/wsn/"+endpoint+"?wsdl", "")
		binding := XPath(g, []byte(wsdl), "string(//*[local-name()='service'][1]/*/@binding)")[0]
		operations := XPath(g, []byte(wsdl), "//*[local-name()='binding'][@name=substring-after('"+binding+"', ':')]/*[local-name()='operation']/@name")
		if len(operations) == 0 {
			g.Errorf("%s has no operations", endpoint)
		}
		// These are served, and not described.
		operations = append(operations, map[string][]string{"NotificationBroker": {"CreatePullPoint"}, "pullpoints/ID": {"Renew"}, "registrations/ID": {"Renew", "Notify"}}[endpoint]...)
		for _, operation := range operations {
			g.tryOperation(endpoint, operation)
		}
	}
}

func (g guarded) tryOperation(endpoint, operation string) {
	isResource, name := strings.HasSuffix(endpoint, "/ID"), "wsrf-rl:TerminationTime"
	if !isResource {
		name = "wsnt:TopicExpression"
	}
	url, body := g.at.URL+"/wsn/"+strings.Replace(endpoint, "ID", g.make(endpoint), 1), strings.Replace(soapTable[operation], "PROPERTY", name, 1)
	if body == "" {
		g.Fatalf("the table lacks %s", operation)
	}
	answers(g.at.Client, url, body, http.StatusUnauthorized)
	switch wrong := g.as("other").Client; {
	case isResource && operation == "Notify":
		g.as("admin").Refused(url, body, wsn.ResourceUnknown, "")
	case isResource:
		wrong.Refused(url, body, wsn.ResourceUnknown, "")
		g.as("admin").Refused(url, body, wsn.ResourceUnknown, "")
	case operation == "CreatePullPoint":
		answers(g.as("viewer").Client, url, body, http.StatusForbidden)
	case strings.Contains(operation, "Propert"):
		if reply := wrong.Post(url, body); reply.Status != http.StatusOK || regexp.MustCompile(`:a\b`).Match(reply.Doc) {
			g.Errorf("%s shows another's topic: %s", operation, reply.Doc)
		}
	default:
		answers(wrong, url, body, http.StatusForbidden)
	}
	if reply := g.as("owner").Post(url, body); reply.Status/100 != 2 {
		g.Errorf("%s at %s as its owner: %s", operation, endpoint, reply.Doc)
	}
}

func TestEveryRouteAndOperationAsNobodyTheWrongAccountAndTheRightOne(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, steady...)
	first := c.nodes[0].node
	if status, reply := first.request(http.MethodPost, "/api/v1/accounts", `{"name": "admin", "role": "admin", "add_token": "`+adminToken+`"}`); status != http.StatusOK {
		t.Fatal(reply)
	}
	owner := first.addAccount("owner", `"publish": ["{urn:t}a"], "subscribe": ["{urn:t}a"], "serve": ["unknown"]`)
	first.addAccount("other", `"publish": ["{urn:t}b"], "subscribe": ["{urn:t}b"]`)
	first.addAccount("viewer", `"role": "read-only"`)
	owner.Publish("t:a", "the current one")
	for _, m := range c.nodes { // so that the second forwards
		g := guarded{t, owner, m.node}
		g.tryOperations()
		g.tryRoutes()
		for target, statuses := range map[string][3]int{
			"/metrics": {401, 403, 200}, "/wsn/NotificationBroker?nodes": {401, 200, 200},
			"/healthz": {200, 200, 200}, "/readyz": {200, 200, 200}, "/": {200, 200, 200}, "/console/": {200, 200, 200},
		} {
			for i, n := range []*node{g.at, g.as("owner"), g.as("viewer")} {
				if status, _ := n.request(http.MethodGet, target, ""); status != statuses[i] {
					t.Errorf("%s for caller %d: got %d, want %d", target, i, status, statuses[i])
				}
			}
		}
	}
}
