package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

func TestHealthMetricsAndLogs(t *testing.T) {
	t.Parallel()
	n := serve(t, "--log-format", "json")
	for path, want := range map[string]int{
		"/healthz": 200, "/readyz": 200, "/api/v1": 200, "/api/v1/": 200, "/api/v1/nothing": 404, "/nothing": 404,
		"/api/v1/subscriptions/none": 404, "/api/v1/pullpoints?limit=0": 400, "/wsn/NotificationBroker": 405,
	} {
		if status, reply := n.request(http.MethodGet, path, ""); status != want {
			t.Errorf("%s: %d %s", path, status, reply)
		}
	}
	n.PullPoint("t:a")
	n.Publish("t:a", "1", "2")
	n.Post(n.Broker(), "<t:Mischief/>")
	_, metrics := n.request(http.MethodGet, "/metrics", "")
	for line := range strings.Lines(metrics) {
		if !strings.HasPrefix(line, "belfry_") && !strings.HasPrefix(line, "#") || strings.Contains(line, "Mischief") {
			t.Errorf("a stray metric: %s", line)
		}
	}
	contains(t, "/metrics", metrics, "belfry_messages_published_total 2\n", "belfry_backlog_messages 2\n", "belfry_subscriptions 1\n",
		`belfry_soap_requests_total{operation="Notify",status="202"} 1`)
	for line := range strings.Lines(n.stderr.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestSettingsAreKeptByTheManager(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "2GiB")
	n.set("\uFEFF" + `{"message-lifetime": "30d", "max-subscriptions": 5}`)
	for body, cause := range map[string]string{`{"colour": "red"}`: "not a setting", `{"disk-budget": "120%"}`: "120%", "[": "JSON object"} {
		if status, reply := n.request(http.MethodPatch, "/api/v1/settings", body); status != http.StatusBadRequest || !strings.Contains(reply, cause) {
			t.Errorf("%s: %d %s", body, status, reply)
		}
	}
	n.crash()
	n.set(`{"max-subscriptions": null}`)
	got := api[map[string]string](n, "/settings")
	Equal(t, "settings", []string{got["mailbox-quota"], got["message-lifetime"], got["max-subscriptions"]}, "2GiB", "30d", "1000000")
}

func TestListsComeInPages(t *testing.T) {
	t.Parallel()
	n := serve(t)
	for range 5 {
		n.PullPoint("t:a")
	}
	for _, path := range []string{"/subscriptions", "/pullpoints"} {
		ids, sizes := map[string]bool{}, []int(nil)
		for after, more := "", true; more; more = after != "" {
			got := api[page[resource]](n, path+"?limit=2&after="+after)
			for _, item := range got.Items {
				ids[item.ID] = true
			}
			sizes, after = append(sizes, len(got.Items)), got.Next
		}
		Equal(t, path, append(sizes, len(ids)), 2, 2, 1, 5)
		for id := range ids {
			n.request(http.MethodDelete, "/api/v1"+path+"/"+id, "")
		}
		Equal(t, "after deleting", api[page[resource]](n, path).Items)
	}
}
