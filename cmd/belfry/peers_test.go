package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestABadJoinSaysWhatToDo(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, "--join-timeout", "1s")
	first := c.nodes[0]
	file := func(text string) string { return write(t, filepath.Join(t.TempDir(), "token"), text) }
	future := httptest.NewUnstartedServer(nil)
	future.TLS, future.Config.ErrorLog = &tls.Config{NextProtos: []string{"belfry/99"}}, log.New(io.Discard, "", 0)
	future.StartTLS()
	defer future.Close()
	stranger := serve(t)
	stranger.kill()
	clone := filepath.Join(t.TempDir(), "clone")
	first.kill()
	if err := os.CopyFS(clone, os.DirFS(first.data)); err != nil {
		t.Fatal(err)
	}
	first.begin().says("msg=ready")

	for cause, flags := range map[string][]string{
		"another join token: give every node the same secret": {"--token-file", file("a guess")},
		"has the name n1 already: choose another with --node": {"--node", "n1"},
		"Overlays cannot be merged":                           {"--data", stranger.data},
		"runs on a copy of this data folder":                  {"--data", clone},
		"another version of the peer protocol":                {"--join", future.Listener.Addr().String()},
		"and not its --listen":                                {"--join", first.address},
		"check that a node runs there":                        {"--join", freeAddress(t)},
		"and not the HOST:PORT":                               {"--join", first.URL},
		"is empty: put a long random secret":                  {"--token-file", file(" \r\n")},
		"no such file":                                        {"--token-file", "missing"},
		"needs a --token-file":                                {"--token-file", ""},
		"need a --peer-listen":                                {"--peer-listen", ""},
		"cannot listen for peers":                             {"--peer-listen", first.peer},
		"that other nodes could dial":                         {"--peer-advertise", "0.0.0.0"},
		"is not a role":                                       {"--roles", "access,boss"},
		"cannot be the name of a node":                        {"--node", "a/b"},
		"is not a rule such as":                               {"--cluster-rules", "10.0.0.0/33=x"},
		"is not a number from 0 to 8":                         {"--backups", "100"},
	} {
		c.plan(flags...).begin().fails(cause)
	}
	newCluster(t).plan("--roles", "access").begin().fails("needs the role manager")
	first.says("turned a peer away.*another join token")
	Equal(t, "the members", []int{len(c.settle().Nodes())}, 1)

	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a secret\r\n"))
	c.add("--token-file", file(utf16))
	c.add("--token-file", file("\uFEFFa secret"))
	c.settle()
}

// tap passes connections on, and keeps all that goes through.
func tap(t *testing.T, to string) (address string, seen *output) {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	seen = new(output)
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := new(net.Dialer).DialContext(t.Context(), "tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				go func() {
					_, _ = io.Copy(ends[0], io.TeeReader(ends[1], seen))
					ends[0].Close()
				}()
			}
		}
	}()
	return listener.Addr().String(), seen
}

func TestPeersTalkOnlyMutualTLSOnOnePort(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var taps []*output
	for range 2 {
		m := c.plan()
		advertised, seen := tap(t, m.peer)
		if m.flags, taps = []string{"--peer-advertise", advertised}, append(taps, seen); len(c.nodes) > 0 {
			m.flags = append(m.flags, "--join", c.nodes[0].topology().Nodes()[0].PeerAddress)
		}
		c.nodes = append(c.nodes, m)
		m.begin().says("msg=ready")
	}
	id := c.settle().Nodes()[0].ID
	payload := strings.Repeat("in the clear ", 10_000)
	pullPoint := c.nodes[0].PullPoint("t:a")
	c.nodes[1].Publish("t:a", payload)
	Equal(t, "pulled", c.nodes[1].collect(pullPoint, 1), payload)
	seen := taps[0].String() + taps[1].String()
	for _, secret := range []string{"in the clear", "a secret", "gossip", id} {
		if strings.Contains(seen, secret) || len(seen) < 3*len(payload) {
			t.Errorf("%q is among the %d bytes between the nodes", secret, len(seen))
		}
	}

	own := httptest.NewTLSServer(nil)
	defer own.Close()
	for _, certificates := range [][]tls.Certificate{nil, own.TLS.Certificates} {
		dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"belfry/1"}, Certificates: certificates}}
		conn := must(dialer.DialContext(t.Context(), "tcp", c.nodes[0].peer))
		if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("with %d certificates of its own, a stranger gets: %v", len(certificates), err)
		}
		conn.Close()
	}
	Equal(t, "the ports of a member, and of a node alone", []int{listeningPorts(t, c.nodes[0].process), listeningPorts(t, serve(t).process)}, 2, 1)
}

// listeningPorts counts the sockets on which a process listens.
func listeningPorts(t *testing.T, p *process) (count int) {
	descriptors, _ := filepath.Glob(filepath.Join("/proc", strconv.Itoa(p.cmd.Process.Pid), "fd/*"))
	if len(descriptors) == 0 {
		t.Skip("counting a process's ports needs /proc")
	}
	var listening []byte
	for _, table := range []string{"tcp", "tcp6", "udp", "udp6"} {
		text, _ := os.ReadFile("/proc/net/" + table)
		listening = append(listening, bytes.Join(regexp.MustCompile(`:0000 (0A|07) .*`).FindAll(text, -1), nil)...)
	}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if inode, ok := strings.CutPrefix(target, "socket:["); ok && bytes.Contains(listening, []byte(" "+strings.TrimSuffix(inode, "]")+" ")) {
			count++
		}
	}
	return count
}

func TestCertificatesRenewThemselvesEvenAfterTheyHaveEnded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "--certificate-lifetime", "4s")
	c.add()
	c.add()
	c.add("--roles", "access")
	c.settle()
	var last time.Time
	for _, m := range c.nodes {
		ends := func() time.Time { return time.Unix(int64(m.metric("certificate_end_seconds")), 0) }
		waittest.For(t, "a short life", func() bool { return time.Until(ends()) < time.Minute })
		first := ends()
		waittest.For(t, "a renewal", func() bool { return ends().After(first) })
	}
	pullPoint := c.nodes[2].PullPoint("t:a")
	for _, m := range c.nodes {
		m.kill()
		last = time.Now().Add(5 * time.Second)
	}
	waittest.For(t, "all to end", func() bool { return time.Now().After(last) })
	for _, m := range c.nodes {
		m.begin()
	}
	c.settle()
	c.nodes[0].Publish("t:a", "1")
	Equal(t, "pulled", c.nodes[1].collect(pullPoint, 1), "1")
}

func TestTheDemoRunsAClusterAndCleansUp(t *testing.T) {
	_, port, _ := net.SplitHostPort(freeAddress(t))
	demo := launch(t, "", "demo", "--port", port, "--restart-after", "1s")
	printed := func(pattern string) (all [][]string) {
		t.Helper()
		waittest.For(t, pattern, func() bool {
			all = regexp.MustCompile(pattern).FindAllStringSubmatch(demo.stdout.String(), -1)
			return all != nil
		})
		return all
	}
	printed("Ctrl-C")
	nodes := printed(`n\d +(\S+) +process (\d+) +log (\S+)`)
	Equal(t, "nodes", []int{len(nodes)}, 3)
	contains(t, "the sample traffic", launch(t, "", "sub", "demo/*", "-n", "1", "--url", nodes[1][1]).succeeds(), "demo/publisher")
	if err := must(os.FindProcess(must(strconv.Atoi(nodes[0][2])))).Kill(); err != nil {
		t.Fatal(err)
	}
	printed(`(?s)n1 is back.*\n[1-9]\d* published, [1-9]\d* delivered, 0 lost, 0 repeated, 0 out of order`)
	Equal(t, "the exit status", []int{demo.signal(os.Interrupt)}, 0)
	for _, n := range nodes {
		_, gone := os.Stat(filepath.Dir(n[3]))
		if _, err := (Client{T: t}).Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, n[1]+"/healthz", nil))); err == nil || gone == nil {
			t.Errorf("%s or its data is still there", n[1])
		}
	}
}
