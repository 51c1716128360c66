package main

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"

	documents "github.com/belfry-mq/belfry/broker/resource"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func (n *node) subscribed(spec string) string {
	n.T.Helper()
	return calling[documents.Subscription](n, http.MethodPost, "/subscriptions", spec).Address
}

func (n *node) explains(subscription, question, verdict string, words ...string) {
	n.T.Helper()
	answer := calling[documents.Explanation](n, http.MethodPost, apiPath(subscription)+"/why", question)
	answer.Subscription = documents.Subscription{}
	contains(n.T, question, string(must(json.Marshal(answer))), append(words, `"verdict":"`+verdict+`"`)...)
}

func TestWhyAMessageHasNotCome(t *testing.T) {
	t.Parallel()
	n := serve(t, adminFlags(t)...).asAdmin()
	shop, watcher := n.addAccount("shop", `"subscribe": ["{urn:t}a/open"]`), n.addAccount("watcher", `"role": "read-only"`)
	to := func(answer Answer, more string) string {
		return n.subscribed(`{"consumer": "` + NewConsumer(t, answer).URL + `", ` + more + `}`)
	}
	const onA = `"topics": "{urn:t}a"`
	filtered := to(nil, onA+`, "filter": "s:total > 5", "namespaces": {"s": "urn:s"}`)
	failing, picky := to(answering(http.StatusServiceUnavailable), onA), to(answering(http.StatusUnprocessableEntity), onA)
	expiring := to(answering(http.StatusServiceUnavailable), onA+`, "message_lifetime": "1ms"`)
	owned, paused := to(nil, `"topics": "{urn:t}a//.", "owner": "shop"`), to(nil, onA)
	pulled := n.Subscribe(n.PullPoint(), "t:a")
	n.patch(apiPath(paused), `{"paused": true}`)
	n.Publish("t:a", "1", "2", "3")
	n.awaitTrouble(failing, documents.Failing)
	n.awaitMetric("messages_dead_lettered_total", 3)
	n.awaitMetric("messages_expired_total", 3)
	waiting := api[page[documents.Message]](n, apiPath(paused)+"/messages").Items
	third, aboutA := `{"message_id": "`+waiting[2].ID+`"}`, `{"topic": "{urn:t}a"}`

	n.explains(filtered, `{"topic": "a"}`, "no-match", "Only the namespaces differ")
	n.explains(filtered, `{"topic": "{urn:t}a/b"}`, "no-match", "those below it")
	n.explains(filtered, aboutA, "none", "Give the payload")
	n.explains(filtered, `{"topic": "{urn:t}a", "payload": "<o><total>7</total></o>"}`, "filter-false")
	n.explains(filtered, `{"topic": "{urn:t}a", "payload": "<o xmlns='urn:s'><total>7</total></o>"}`, "none")
	n.explains(filtered, third, "none", "No message with that id")
	n.explains(failing, third, "failing", "HTTP 503", "before it are 2")
	n.explains(picky, third, "dead-lettered", "HTTP 422")
	n.explains(picky, `{"topic": "{urn:t}a", "payload": "other"}`, "dead-lettered", "payloads differ", "It may be among")
	n.explains(paused, `{}`, "paused", "3 such messages wait")
	n.explains(pulled, third, "waiting", "in the PullPoint")
	watcher.explains(owned, aboutA, "forbidden", "shop may not read", `"withheld"`, "3 so far")
	n.hasProblem(http.MethodPost, apiPath(filtered)+"/why", `{"payload": "<o>"}`, http.StatusBadRequest, "the payload")
	contains(t, "the command", n.administer("", "subscription", "why", path.Base(expiring), "{urn:t}a").succeeds(), "expired: ", "3 so far")

	fussy := to(answering(http.StatusBadRequest), `"topics": "js"`)
	n.plainly(http.StatusAccepted, "1", http.MethodPost, "/publish?topic=js", `{"order":17}`, plainJSON, "Authorization: Bearer "+adminToken)
	n.awaitMetric("messages_dead_lettered_total", 4)
	n.explains(fussy, `{"topic": "js", "payload": "{\"order\":17}"}`, "dead-lettered", "One such message is")

	// What is shown, and to whom.
	Equal(t, "the owner's", idsOf(api[page[documents.Subscription]](shop, "/subscriptions").Items), path.Base(owned))
	shop.hasProblem(http.MethodPost, apiPath(picky)+"/why", aboutA, http.StatusNotFound, "no subscription")
	shop.hasProblem(http.MethodPost, "/pullpoints", `{"owner": "admin"}`, http.StatusForbidden, "only an admin")
	n.hasProblem(http.MethodPost, "/pullpoints", `{"owner": "nobody"}`, http.StatusBadRequest, "no account")
	if m := api[page[documents.Message]](watcher, apiPath(picky)+"/dead-letters").Items[0]; !m.Hidden || m.Payload != "" || waiting[0].Payload == "" {
		t.Errorf("an account that may read no topic sees %+v, and the admin %+v", m, waiting[0])
	}
}
