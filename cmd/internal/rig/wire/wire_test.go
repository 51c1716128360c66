package wire

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

func TestABottleneckQueuesDelaysAndHoldsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		way, began := Bottleneck(1000, 2*time.Second), time.Now()
		for i, want := range [][2]time.Duration{{0, 3}, {0, 4}, {1, 5}, {2, 6}} {
			due := way(t.Context(), 1000)
			if got := [2]time.Duration{time.Since(began) / time.Second, due.Sub(began) / time.Second}; got != want {
				t.Errorf("packet %d is taken and arrives after %d s, want %d", i, got, want)
			}
		}
	})
}

func TestOnlyConnectIsServed(t *testing.T) {
	reply := httptest.NewRecorder()
	Link{}.Connect(t.Context(), reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:1/", nil))
	if reply.Code != http.StatusForbidden {
		t.Errorf("got %d", reply.Code)
	}
}
