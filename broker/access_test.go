package broker_test

import (
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/store"
)

// exposed is a listener on loopback that says that it is on all addresses.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8470} }

func TestAnotherAddressNeedsAnAccountOrToBeTold(t *testing.T) {
	token, disk := filepath.Join(t.TempDir(), "token"), vfs.NewMem()
	if err := os.WriteFile(token, []byte(strings.Repeat("secret", 5)), 0o600); err != nil {
		t.Fatal(err)
	}
	starts := func(a broker.Access) error {
		b, err := broker.Start(broker.Config{Listen: ":8470", Access: a, Log: slog.New(slog.DiscardHandler)}, broker.Env{Disk: store.Disk{FS: disk}, Listen: func(string, string) (net.Listener, error) {
			l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			return exposed{l}, err
		}})
		if err != nil {
			return err
		}
		return b.Close()
	}
	if err := starts(broker.Access{}); err == nil || !strings.Contains(err.Error(), "--insecure") {
		t.Errorf("with no accounts: %v", err)
	}
	for _, a := range []broker.Access{{Insecure: true}, {AdminTokenFile: token}, {}} {
		if err := starts(a); err != nil {
			t.Errorf("with %+v: %v", a, err)
		}
	}
}

func TestARealClientsTokenIsRightAtItsOwnTime(t *testing.T) {
	sample, err := os.ReadFile("../cmd/belfry/testdata/field-samples/s01-no-filter-token.xml")
	if err != nil {
		t.Fatal(err)
	}
	for now, want := range map[time.Time]int{time.Date(2025, 3, 4, 5, 7, 0, 0, time.UTC): http.StatusOK, time.Now(): http.StatusUnauthorized} {
		_, c := start(t, broker.Env{Now: func() time.Time { return now }}, nil)
		add, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+"/api/v1/accounts",
			strings.NewReader(`{"name": "viewer", "role": "admin", "password": "sample-password", "digest": true}`))
		if reply, err := c.Do(add); err != nil || reply.Status != http.StatusOK {
			t.Fatal(err, string(reply.Doc))
		}
		if reply := c.PostDoc(c.Broker(), strings.Replace(string(sample), ":0/", ":1/", 1)); reply.Status != want {
			t.Errorf("at %v: %d %s", now, reply.Status, reply.Doc)
		}
	}
}
