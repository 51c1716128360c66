package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belfry-mq/belfry/cmd/internal/bench"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestServeNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	p := launch(t, "", "serve", "--listen", "127.0.0.1:0")
	url := p.says(`msg=ready url=(\S+)`)[1]
	Client{T: t, URL: url}.Publish("t:a", "1")
	if _, err := os.Stat(filepath.Join(p.cmd.Dir, "belfry-data", "FORMAT")); err != nil || p.signal(os.Interrupt) != 0 {
		t.Errorf("no data folder, or no clean stop: %v", err)
	}
	contains(t, "the help", launch(t, "", "serve", "--help").succeeds(), `(default "127.0.0.1:8470")`, "(default 16MiB)")
}

func TestPubAndSub(t *testing.T) {
	t.Parallel()
	n := serve(t)
	sub := n.run("", "sub", "greetings|{urn:shop}orders//.", "--count", "8")
	sub.says("Subscribed")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("<?xml version='1.0' encoding='UTF-16'?>\r\n<é/>\r\n")
	n.run("", "pub", "elsewhere", "unseen").succeeds()
	n.run("", "pub", "greetings", "Hello, <world> & co").succeeds()
	n.run("", "pub", "greetings", "<3", "--text").succeeds()
	for range 2 {
		n.run("", "pub", "{urn:shop}orders/new", `<order id="17"/>`, "--key", "17").succeeds()
	}
	n.run("", "pub", "greetings", "-f", write(t, filepath.Join(t.TempDir(), "windows.xml"), utf16)).succeeds()
	n.run("<?xml version='1.0' encoding='ISO-8859-1'?><\xe9/>", "pub", "greetings", "-f", "-").succeeds()
	n.run("\uFEFFone\r\n\r\n<two/>\nthree", "pub", "greetings").succeeds()
	Equal(t, "printed", strings.Split(sub.succeeds(), "\n"), "greetings\tHello, <world> & co", "greetings\t<3",
		"{urn:shop}orders/new\t<order id=\"17\"/>", "greetings\t<é/>", "greetings\t<é/>", "greetings\tone", "greetings\t<two/>", "greetings\tthree", "")
	if left := n.metric("subscriptions") + n.metric("pullpoints"); left != 0 {
		t.Errorf("%v resources are left", left)
	}
}

func TestANamedSubCollectsBetweenRuns(t *testing.T) {
	t.Parallel()
	n := serve(t)
	first := n.run("", "sub", "a", "--name", "mine")
	first.says("Subscribed")
	if status := first.signal(syscall.SIGTERM); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	n.run("", "pub", "a", "0", "1", "2", "3\u009b\u202e", "4").succeeds()
	Equal(t, "the second run", strings.Fields(n.run("", "sub", "a", "--name", "mine", "-n", "3").succeeds()), "a", "0", "a", "1", "a", "2")
	contains(t, "the third", n.run("", "sub", "a", "--name", "mine", "-n", "1", "--json").succeeds(), `"id":"urn:uuid:`, `"topic":"a"`, `"text":"3\u009b\u202e"`)
	n.run("", "sub", "b", "--name", "mine").fails(`"mine" exists`)
	n.run("", "sub", "--name", "mine", "--delete").succeeds()
	n.awaitMetric("backlog_messages", 0)
	n.run("", "sub", "--name", "mine", "--delete").fails(`named "mine"`)
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	n, nobody := serve(t), "http://"+freeAddress(t)
	for cause, args := range map[string][]string{
		"name a topic":           {"pub"},
		"is a pattern":           {"pub", "a/*", "x"},
		"does not match":         {"pub", "a", "<a></b>"},
		"U+0007":                 {"pub", "a", "bell\a"},
		"no such file":           {"pub", "a", "-f", "missing.xml"},
		"needs --user":           {"pub", "a", "x", "--password-file", "secret"},
		"90s, 12h or 7d":         {"pub", "a", "x", "--timeout", "1 week"},
		"exactly one":            {"pub", "a", "1", "2", "--key", "k"},
		"namespace in braces":    {"sub", "t:a"},
		"--size must be":         {"bench", "--size", "1"},
		`see "belfry sub --help`: {"sub", "--colour"},
	} {
		n.run("", args...).fails(cause)
	}
	n.run("", "pub", "a", "x", "--timeout", "1d").succeeds()
	n.hasProblem(http.MethodGet, "/subscriptions?ownr=x", "", http.StatusBadRequest, `no parameter "ownr"`)
	n.run("", "sub", "--delete").exits(2, "needs --name")
	n.run("", "process", "deploy", "route.yaml", "route.bpel").exits(2, "the .bpel file first")
	launch(t, "", "serve", "belfry.yaml").exits(2, "--config belfry.yaml")
	launch(t, "", "demo", "rout").exits(2, "loan and route")
	launch(t, "", "demo", "--nodes", "0").exits(2, "from 1 to 9")
	n.Refused(n.PullPoint(), "<GetMessages/>", "", "not in the namespace")
	if status, reply := n.request(http.MethodPost, "/", "<a/>"); status != http.StatusMethodNotAllowed || !strings.Contains(reply, "/wsn/NotificationBroker") {
		t.Errorf("a POST to the console gets %d: %s", status, reply)
	}
	for cause, args := range map[string][]string{
		"connection refused": {"pub", "a", "x", "--url", nobody, "--timeout", "300ms"},
		"is unavailable":     {"sub", "--url", nobody, "--timeout", "300ms"},
		"404 Not Found":      {"pub", "a", "x", "--url", n.URL + "/wrong"},
		"not an http":        {"pub", "a", "x", "--url", "ftp://x"},
		"mailbox-quota: ":    {"serve", "--mailbox-quota", "lots"},
		"is not a size":      {"serve", "--max-request", "big"},
		"is negative":        {"serve", "--max-depth", "-1"},
		"neither text":       {"serve", "--log-format", "xml"},
	} {
		launch(t, "", args...).fails(cause)
	}
}

func benchReport(t testing.TB, p *process) (report bench.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(p.succeeds()), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestBenchAccountsForEveryMessageAcrossACrash(t *testing.T) {
	t.Parallel()
	n := serve(t)
	p := n.run("", "bench", "--duration", "1h", "--warmup", "0s", "--connections", "4", "--consumers", "2", "--batch", "2", "--rate", "400", "--json")
	p.says(`published +\d+/s +delivered +[1-9]\d*/s`)
	n.crash()
	waittest.For(t, "publishing to resume", func() bool { return n.metric("messages_published_total") > 100 })
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	r := benchReport(t, p)
	if r.Delivered < 2*r.Acknowledged || r.Lost+r.Reordered+r.Corrupt > 0 || r.Refused+r.Unknown == 0 || r.DeliveryLatency.P50 <= 0 {
		t.Errorf("got %+v", r)
	}
	n.awaitMetric("subscriptions", 0)
}

// BenchmarkEndToEnd is "belfry bench" with its defaults. The target on 2 cores is 10,000 a second.
func BenchmarkEndToEnd(b *testing.B) {
	for b.Loop() {
		r := benchReport(b, serve(b).run("", "bench", "--json"))
		if r.DeliveredPerSecond < 10_000 {
			b.Errorf("below the target:\n%s", &r)
		}
		b.ReportMetric(r.DeliveredPerSecond, "notifications/s")
		b.ReportMetric(r.DeliveryLatency.P99, "p99-ms")
	}
}
