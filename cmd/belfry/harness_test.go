package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// binary is the program under test, built as the tests are: with or without -race.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "belfry")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "belfry")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", binary)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// output is a buffer that can be read while a process writes it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// process is one run of the binary. It is killed when the test ends.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func launch(t testing.TB, stdin string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.CommandContext(t.Context(), binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = t.TempDir(), append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() {
		<-p.exited
		if log := p.stderr.String(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "goroutine ") {
			t.Errorf("belfry %s said:\n%.20000s", args[0], log)
		}
	})
	return p
}

// wait returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	waittest.Receive(p.t, "the process to exit", p.exited)
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) signal(signal os.Signal) int {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
	return p.wait()
}

func (p *process) succeeds() string {
	p.t.Helper()
	if status := p.wait(); status != 0 {
		p.t.Fatalf("%v: exit status %d", p.cmd.Args[1:], status)
	}
	return p.stdout.String()
}

// saidAll is succeeds, with the standard error too.
func (p *process) saidAll() string {
	p.t.Helper()
	return p.succeeds() + p.stderr.String()
}

func (p *process) fails(cause string) {
	p.t.Helper()
	if status := p.wait(); status < 1 || !strings.Contains(p.stderr.String(), cause) {
		p.t.Fatalf("%v: exit status %d, want a failure and %q", p.cmd.Args[1:], status, cause)
	}
}

// says waits for a line of the log to match a pattern, and returns the groups.
func (p *process) says(pattern string) (groups []string) {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	waittest.For(p.t, "the log to say "+pattern, func() bool {
		var exited bool
		select {
		case <-p.exited:
			exited = true
		default:
		}
		if groups = expression.FindStringSubmatch(p.stderr.String()); groups == nil && exited {
			p.t.Fatalf("the process exited without saying %s", pattern)
		}
		return groups != nil
	})
	return groups
}

var ports = rig.PortsFrom(0)

func freeAddress(t testing.TB) string {
	t.Helper()
	address, err := ports.Next()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// node is a running broker, and a SOAP client of it.
type node struct {
	soaptest.Client
	*process
	data, address string
}

func serve(t testing.TB, flags ...string) *node {
	t.Helper()
	n := &node{data: filepath.Join(t.TempDir(), "data"), address: freeAddress(t)}
	n.Client = soaptest.Client{T: t, URL: "http://" + n.address}
	n.start(flags...)
	return n
}

func (n *node) start(flags ...string) {
	n.T.Helper()
	n.process = launch(n.T, "", append([]string{"serve", "--listen", n.address, "--data", n.data, "--retry-max", "200ms"}, flags...)...)
	n.says(`msg"?[=:]"?ready`)
	soaptest.HTTP.CloseIdleConnections()
}

func (n *node) kill() { n.signal(syscall.SIGKILL) }

func (n *node) crash(flags ...string) {
	n.T.Helper()
	n.kill()
	n.start(flags...)
}

// run starts a command that talks to the node.
func (n *node) run(stdin string, args ...string) *process {
	n.T.Helper()
	return launch(n.T, stdin, append(args, "--url", n.URL)...)
}

func (n *node) request(method, path, body string) (status int, reply string) {
	n.T.Helper()
	response, err := n.Do(must(http.NewRequestWithContext(n.T.Context(), method, n.URL+path, strings.NewReader(body))))
	if err != nil {
		n.T.Fatal(err)
	}
	return response.Status, string(response.Doc)
}

func api[T any](n *node, path string) (result T) {
	n.T.Helper()
	status, reply := n.request(http.MethodGet, "/api/v1"+path, "")
	if err := json.Unmarshal([]byte(reply), &result); err != nil || status != http.StatusOK {
		n.T.Fatalf("GET %s: %d %s", path, status, reply)
	}
	return result
}

func (n *node) patch(path, changes string) {
	n.T.Helper()
	if status, reply := n.request(http.MethodPatch, "/api/v1"+path, changes); status != http.StatusOK {
		n.T.Fatalf("PATCH %s: %d %s", changes, status, reply)
	}
}

func (n *node) set(changes string) {
	n.T.Helper()
	n.patch("/settings", changes)
}

// resource is a subscription or a PullPoint in the admin API.
type resource struct {
	ID, Name, Owner                                string
	Backlog, Delivered, Evicted, Expired, Failures int
	DeadLettered                                   int    `json:"dead_lettered"`
	LastError                                      string `json:"last_error"`
}

type page[T any] struct {
	Items []T
	Next  string
}

type deadLetter struct{ ID, Topic, Reason, Payload string }

// apiPath turns a resource's SOAP address into its path in the admin API.
func apiPath(address string) string {
	return "/" + path.Base(path.Dir(address)) + "/" + path.Base(address)
}

func (n *node) describe(address string) resource {
	n.T.Helper()
	return api[resource](n, apiPath(address))
}

// metric returns the value of one line of /metrics, or 0.
func (n *node) metric(name string) float64 {
	n.T.Helper()
	_, text := n.request(http.MethodGet, "/metrics", "")
	_, rest, _ := strings.Cut(text, "\nbelfry_"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(line, 64)
	return value
}

func (n *node) awaitMetric(name string, value float64) {
	n.T.Helper()
	waittest.For(n.T, fmt.Sprint(name, " to be ", value), func() bool { return n.metric(name) == value })
}

// dial sends the start of an HTTP request over a connection of its own.
func (n *node) dial(text string) net.Conn {
	n.T.Helper()
	conn, err := new(net.Dialer).DialContext(n.T.Context(), "tcp", n.address)
	if err != nil {
		n.T.Fatal(err)
	}
	n.T.Cleanup(func() { conn.Close() })
	if _, err := io.WriteString(conn, text); err != nil {
		n.T.Fatal(err)
	}
	return conn
}

func postHead(length int) string {
	return "POST /wsn/NotificationBroker HTTP/1.1\r\nHost: belfry\r\nContent-Type: text/xml\r\nContent-Length: " + strconv.Itoa(length) + "\r\n\r\n"
}

func contains(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.3000s", what, part, text)
		}
	}
}
