package broker

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gorilla/mux"
	"github.com/prometheus/client_golang/prometheus"
)

// The permissions test of cmd/belfry finds the API's routes and the SOAP operations by their descriptions. These have none.
// Services, processes and sources have their own tests of rights there.
func TestNoRouteIsUnknownToThePermissionsTest(t *testing.T) {
	b, err := Start(Config{Listen: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}, Env{Disk: vfs.NewMem()})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	b.metrics.registerer = prometheus.NewRegistry() // for a second router
	known := strings.Fields(`/healthz /readyz /metrics / /console /services/{name} /processes/{name}
		/wsn/NotificationBroker /wsn/CreatePullPoint /wsn/pullpoints/{id} /wsn/subscriptions/{id} /wsn/registrations/{id} /wsn/acknowledgements/{id}
		/onvif/{service} /onvif/{source}/{service} /wsn/events/{id} /wsn/sources/{id}`)
	_ = b.router().Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		if path, _ := route.GetPathTemplate(); !strings.HasPrefix(path, "/api/v1") && !strings.HasPrefix(path, "/console/") && !slices.Contains(known, path) {
			t.Errorf("say who may use %q", path)
		}
		return nil
	})
}
