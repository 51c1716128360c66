package main

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// contract checks requests and their replies against the broker's OpenAPI document.
type contract struct {
	*node
	doc *openapi3.T
	// kept has the ids of the operations whose success has been checked.
	kept map[string]bool
}

func contractOf(n *node) contract {
	_, text := n.request(http.MethodGet, "/api/v1/openapi.json", "")
	doc, err := openapi3.NewLoader().LoadFromData([]byte(text))
	if err == nil {
		err = doc.Validate(n.T.Context())
	}
	if err != nil {
		n.T.Fatal(err)
	}
	for _, schema := range doc.Components.Schemas { // so that a key that is not described is an error
		schema.Value.AdditionalProperties.Has = new(false)
	}
	return contract{n, doc, map[string]bool{}}
}

func (c contract) check(status int, line, mediaType, body string) {
	c.T.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(c.T.Context(), method, c.URL+"/api/v1"+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", mediaType)
	route, parameters, err := must(gorillamux.NewRouter(c.doc)).FindRoute(request)
	if err != nil {
		c.T.Fatalf("%s: %v", line, err)
	}
	options := &openapi3filter.Options{
		AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, ExcludeRequestBody: mediaType != "application/json",
	}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(c.T.Context(), input); err != nil {
		c.T.Errorf("%s: %v", line, err)
	}
	maps.Copy(request.Header, c.HTTPHeader)
	response := must(HTTP.Do(request))
	defer response.Body.Close()
	reply := string(must(io.ReadAll(response.Body)))
	err = openapi3filter.ValidateResponse(c.T.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(strings.NewReader(reply)), Options: options,
	})
	if err != nil || response.StatusCode != status {
		c.T.Errorf("%s: %d, want %d: %.1000v\n%.1000s", line, response.StatusCode, status, err, reply)
	}
	c.kept[route.Operation.OperationID] = c.kept[route.Operation.OperationID] || status/100 == 2
}

func (c contract) succeeds(line, body string) {
	c.T.Helper()
	c.check(http.StatusOK, line, "application/json", body)
}

func TestOpenAPIDescribesWhatIsServed(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...).asAdmin()
	c := contractOf(n)
	pullPoint, picky := n.PullPoint("t:a"), n.Subscribe(NewConsumer(t, answering(http.StatusUnprocessableEntity)).URL, "t:a")
	n.Subscribe(NewConsumer(t, answering(http.StatusServiceUnavailable)).URL, "t:a")
	n.Post(n.Broker(), register("", "t:a"))
	n.Publish("t:a", "1")
	n.awaitMetric("messages_dead_lettered_total", 1)
	registration, self := api[page[resource]](n, "/registrations").Items[0].ID, api[page[resource]](n, "/nodes").Items[0].Name
	instance := n.advertise("shop", openVendor(t, "a").url(), `"attributes": {"price": 1}, "terms": {"cache": {"get": "1s"}}`)
	running := n.startWaiting("p")
	n.addCamera("gate", 0)
	filled := strings.NewReplacer("/api/v1", "", "sources/{name}", "sources/gate", "processes/{name}", "processes/p", "{instance}", running, "{agent}/move", "p/move?to="+self,
		"instances/{id}", "instances/"+instance, "services/{name}", "services/shop", "subscriptions/{id}", apiPath(picky)[1:], "pullpoints/{id}", apiPath(pullPoint)[1:],
		"{id}", registration, "accounts/{name}", "accounts/admin", "profiles/{name}", "profiles/heap",
		"{name}", self, "/load", "/load?for=1ms", "/trace", "/trace?topic=a")

	for template, item := range c.doc.Paths.Map() {
		response := must(HTTP.Do(must(http.NewRequestWithContext(t.Context(), http.MethodTrace, n.URL+"/api/v1"+filled.Replace(template), nil))))
		response.Body.Close()
		Equal(t, "the methods of "+template, strings.Split(response.Header.Get("Allow"), ", "), slices.Sorted(maps.Keys(item.Operations()))...)
		if item.Get != nil && path.Base(template) != "events" { // which never ends
			c.succeeds("GET "+filled.Replace(template), "")
		}
	}
	c.succeeds("POST /subscriptions", `{"consumer": "`+pullPoint+`", "topics": ["a", "b"], "include_subtopics": true}`)
	c.check(http.StatusOK, "POST /subscriptions/import?dry_run=true", "text/plain", "consumer: "+pullPoint)
	c.check(http.StatusOK, "POST /topic-namespaces", "application/xml", `<TopicNamespace xmlns="http://docs.oasis-open.org/wsn/t-1" targetNamespace="urn:n"/>`)
	c.check(http.StatusOK, "PUT /priorities", "application/yaml", "rules: []")
	c.check(http.StatusOK, "PUT /topic-policies", "application/yaml", archiveAll)
	c.check(http.StatusAccepted, "POST /publish?topic=a", "text/plain", "hello")
	for _, line := range []string{
		`POST /pullpoints {"name": "p", "lifetime": "1h"}`, `PATCH /subscriptions/{id} {"paused":true}`, `POST /subscriptions/{id}/why {"topic":"b"}`,
		"GET /archive", `POST /subscriptions/{id}/replay {"since":"1h"}`, "DELETE /subscriptions/{id}/replay", "DELETE /topic-policies",
		`PATCH /settings {"max-pullpoints":5}`, `PATCH /aggregates {"all":"a|b"}`, "DELETE /priorities", "DELETE /topic-namespaces?uri=urn:n",
		"POST /subscriptions/expire?idle=1ms&dry_run=true", "POST /pullpoints/expire?idle=1ms&dry_run=true", "POST /nodes/{name}/resume",
		"POST /subscriptions/{id}/dead-letters/resend", "DELETE /subscriptions/{id}/dead-letters", "DELETE /subscriptions/{id}",
		"POST /pullpoints/{id}/dead-letters/resend", "DELETE /pullpoints/{id}/dead-letters", "DELETE /pullpoints/{id}", "DELETE /registrations/{id}",
		`POST /instances {"service":"shop","mailbox":"m"}`, `POST /instances/{id}/heartbeat {"load":1}`, `PATCH /services/{name} {"via":[]}`,
		"DELETE /instances/{id}", "DELETE /services/{name}",
		"POST /sources " + sourceOf("yard", startCamera(t, 0)), `PATCH /sources/{name} {"lease":"5m"}`, "DELETE /sources/{name}",
		`PUT /processes/{name}/sla {"sla":"goal: least load"}`, "DELETE /processes/{name}/sla", "POST /processes/{name}/agents/{agent}/move",
		"POST /processes " + string(must(json.Marshal(processOf("q", waitsForEver, "")))), "DELETE /processes/{name}/instances/{instance}", "DELETE /processes/{name}",
		`POST /accounts {"name":"b"}`, `PATCH /accounts/b {"publish":["a"]}`, "DELETE /accounts/b",
	} {
		words := append(strings.SplitN(filled.Replace(line), " ", 3), "")
		c.succeeds(words[0]+" "+words[1], words[2])
	}
	c.check(http.StatusNotFound, "GET "+apiPath(picky), "", "")
	c.check(http.StatusConflict, "POST /nodes/"+self+"/drain", "", "")
	c.check(http.StatusBadRequest, "POST /subscriptions", "application/json", `{"consumer": "nowhere"}`)
	contract{n.sending(), c.doc, c.kept}.check(http.StatusUnauthorized, "GET /nodes", "", "")

	var unchecked []string
	for _, item := range c.doc.Paths.Map() {
		for _, operation := range item.Operations() {
			if !c.kept[operation.OperationID] {
				unchecked = append(unchecked, operation.OperationID)
			}
		}
	}
	slices.Sort(unchecked)
	Equal(t, "the operations that stream, or need more nodes or a waiting call", unchecked,
		"deleteNodesByName", "getEvents", "postBackup", "postClustersByNameLose", "postInstancesByIdAnswers", "postManagerRecover", "postNodesByNameDrain", "postShardsByNameSalvage")
}
