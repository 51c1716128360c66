//go:build unix

package manual

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

const (
	here, clientPort, peerPort = "127.0.0.1", ":8470", ":8471"
	cameraHost, password       = "192.168.1.64", "correct horse"
)

var (
	address  = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+(:\d+|/\d+)?|\B:847[01]`)
	listener = regexp.MustCompile(`listen ([\d.]+):`)
	demoNode = regexp.MustCompile(`n1 +http://(\S+)`)
)

// A reader follows one page from top to bottom, in a folder of its own. Each machine that the page names is a port on loopback.
type reader struct {
	*testing.T
	bin, dir  string
	ports     *rig.Ports
	addresses map[string]string
	brokers   map[string]func() // stops the one on that machine
}

func newReader(t *testing.T, bin string, ports *rig.Ports) *reader {
	r := &reader{t, bin, t.TempDir(), ports, map[string]string{}, map[string]func(){}}
	check(t, os.CopyFS(filepath.Join(r.dir, "docs/examples"), os.DirFS(root+"/docs/examples")))
	certificate, err := rig.SelfSigned("belfry")
	check(t, err)
	for name, text := range map[string]string{
		".curlrc":    "fail-with-body\nno-progress-meter\n", // or an error of HTTP would pass
		".variables": "", "cert.pem": string(certificate), "key.pem": string(certificate),
	} {
		check(t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
	}
	return r
}

// follow runs the commands of a script one by one. Bash says where each ends.
func (r *reader) follow(script string) {
	command := ""
	for line := range strings.Lines(strings.ReplaceAll(script, "go run ./cmd/belfry", "belfry")) {
		command += line
		complaint, err := exec.CommandContext(r.Context(), filepath.Join(r.bin, "bash"), "-n", "-c", command).CombinedOutput()
		if err == nil && len(complaint) == 0 && !strings.HasSuffix(line, "\\\n") {
			r.do(strings.TrimSpace(command))
			command = ""
		}
	}
	if command != "" {
		r.Fatalf("not a whole command: %s", command)
	}
}

func (r *reader) do(command string) {
	switch {
	case command == "":
	case strings.HasPrefix(command, "belfry serve"):
		r.serve(command)
	case strings.HasPrefix(command, "belfry demo"):
		// Its nodes need a range of ports to themselves. The first is the page's broker from now on.
		output, stop := r.start(strings.Replace(command, "demo", "demo --port 0", 1), "Ctrl-C stops everything")
		r.addresses[here+clientPort], r.brokers[here] = captures(demoNode, output)[0], stop
	case len(r.brokers) == 0 && (strings.Contains(command, "belfry ") || strings.Contains(command, "curl ")):
		r.serve("belfry serve")
		r.do(command)
	case strings.HasPrefix(command, "belfry sub "):
		r.start(command, "Subscribed to")
	case strings.HasPrefix(command, "curl -N"):
		r.start(strings.TrimSuffix(command, "&"), "event: ready")
	case strings.Contains(command, "# until "):
		waittest.For(r, command, func() bool { _, err := r.run(command); return err == nil })
	default:
		if output, err := r.run(command); err != nil {
			r.Fatalf("%s\n%v; mend the page, or list the block in notRun\n%s", command, err, output)
		}
	}
}

// serve starts a broker in place of the one that its machine has.
func (r *reader) serve(command string) {
	machine := append(captures(listener, command), here)[0]
	if stop := r.brokers[machine]; stop != nil {
		stop()
	}
	_, r.brokers[machine] = r.start("env BELFRY_LISTEN="+machine+clientPort+" BELFRY_DATA=data-"+strings.ReplaceAll(machine, ".", "-")+" "+command, "msg=ready")
}

// run keeps the variables and functions that a command sets, for the next.
func (r *reader) run(command string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.Context(), waittest.Patience)
	defer cancel()
	return r.bash(ctx, command+"\nunset BELFRY_URL; { export -p; declare -f; } >.variables").CombinedOutput()
}

// start returns what a command has printed by the time that it is ready. It must run until it is stopped, and then end well.
func (r *reader) start(command, ready string) (output string, stop func()) {
	log, err := os.CreateTemp(r.dir, "log")
	check(r.T, err)
	defer log.Close()
	printed := func() string { text, _ := os.ReadFile(log.Name()); return string(text) }

	ctx, cancel := context.WithCancel(context.Background())
	cmd := r.bash(ctx, "exec "+command)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	check(r.T, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := cmd.Wait()
		if ctx.Err() == nil || !cmd.ProcessState.Success() && !strings.HasPrefix(command, "curl") { // which dies of the signal
			r.Errorf("%s\nhas ended: %v\n%s", command, err, printed())
		}
	}()
	stop = func() { cancel(); <-ended }
	r.Cleanup(stop)
	waittest.For(r, command, func() bool {
		select {
		case <-ended:
			r.FailNow()
		default:
		}
		return strings.Contains(printed(), ready)
	})
	return printed(), stop
}

func (r *reader) bash(ctx context.Context, command string) *exec.Cmd {
	script := "set -ae -o pipefail; . ./.variables\n" + address.ReplaceAllStringFunc(command, r.loopback)
	cmd := exec.CommandContext(ctx, filepath.Join(r.bin, "bash"), "-c", script)
	cmd.Env = []string{"PATH=" + r.bin, "HOME=" + r.dir, "TMPDIR=" + r.dir, "BELFRY_URL=http://" + r.loopback(here+clientPort)}
	cmd.Dir, cmd.Stdin, cmd.SysProcAttr, cmd.WaitDelay = r.dir, strings.NewReader(password+"\n"), rig.DieWithParent(), waittest.Patience
	return cmd
}

// loopback returns what stands for an address: a free port for a node, a simulated camera, or a server that takes anything.
func (r *reader) loopback(shown string) string {
	if shown[0] == ':' {
		shown = here + shown
	}
	switch {
	case r.addresses[shown] != "", strings.Contains(shown, "/"): // a range stays as it is
	case strings.HasSuffix(shown, clientPort), strings.HasSuffix(shown, peerPort):
		free, err := r.ports.Next()
		check(r.T, err)
		r.addresses[shown] = free
	case shown == cameraHost:
		c, err := camera.Start(camera.Config{User: "admin", Password: password})
		check(r.T, err)
		r.Cleanup(c.Close)
		r.addresses[shown] = strings.TrimPrefix(c.URL, "http://")
	default:
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { _, _ = io.Copy(io.Discard, request.Body) }))
		r.Cleanup(server.Close)
		r.addresses[shown] = server.Listener.Addr().String()
	}
	return cmp.Or(r.addresses[shown], shown)
}
