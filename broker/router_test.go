package broker

import (
	"slices"
	"strings"
	"testing"
)

// The permissions test of cmd/belfry finds the API's routes and the SOAP operations by their descriptions. These have none.
// Services, processes and sources have their own tests of rights there.
func TestNoRouteIsUnknownToThePermissionsTest(t *testing.T) {
	known := strings.Fields(`/healthz /readyz /metrics / /console /services/{name} /processes/{name}
		/wsn/NotificationBroker /wsn/CreatePullPoint /wsn/pullpoints/{id} /wsn/subscriptions/{id} /wsn/registrations/{id} /wsn/acknowledgements/{id}
		/onvif/{service} /onvif/{source}/{service} /wsn/events/{id} /wsn/sources/{id}`)
	for _, path := range pathsOutsideTheAPI(startInMemory(t)) {
		if !slices.Contains(known, path) {
			t.Errorf("say who may use %q", path)
		}
	}
}
