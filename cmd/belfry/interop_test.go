//go:build interop

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// These drive the broker with three toolkits as Debian has them, each from the
// WSDL that the broker serves. "make interop" runs them.

const transcript = "subscribed for 600\npulled héllo\nrenewed for 3600\nfault ResourceUnknownFault\n"

func source(name string) string {
	return must(filepath.Abs(filepath.Join("testdata", "interop", name)))
}

// tool runs a program in dir, and returns its output.
func tool(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*waittest.Patience)
	defer cancel()
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, schematest.Program(t, name), args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	cmd.Env = append(cmd.Environ(), "PYTHONUTF8=1", "no_proxy=127.0.0.1")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", name, err, out, &complaints)
	}
	return string(out)
}

// drive runs a client in each version of SOAP, through a proxy that checks that it is the one spoken.
func drive(t *testing.T, n *node, want string, client func(endpoint, version string) string) {
	t.Helper()
	for name, version := range map[string]soap.Version{"1.1": soap.V11, "1.2": soap.V12} {
		forward := httputil.NewSingleHostReverseProxy(must(url.Parse(n.URL)))
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && !version.Suits(r.Header.Get("Content-Type")) {
				t.Errorf("SOAP %s was sent as %s", name, r.Header.Get("Content-Type"))
			}
			forward.ServeHTTP(w, r)
		}))
		if got := client(proxy.URL+"/wsn/NotificationBroker", name); got != want {
			t.Errorf("SOAP %s: got\n%swant\n%s", name, got, want)
		}
		proxy.Close()
	}
}

// python is the one that Debian's packages are for.
const python = "/usr/bin/python3"

func checkScript(t *testing.T, name string) {
	t.Helper()
	if exec.CommandContext(t.Context(), python, "-c", "import zeep, pyflakes").Run() != nil {
		schematest.Missing(t, fmt.Errorf("%s lacks zeep or pyflakes", python))
	}
	tool(t, "", python, "-m", "pyflakes", source(name))
}

func TestInteropOfZeepWithAPHPServiceInAnotherCluster(t *testing.T) {
	checkScript(t, "caller.py")
	if exec.CommandContext(t.Context(), schematest.Program(t, "php"), "--re", "soap").Run() != nil {
		schematest.Missing(t, errors.New("php lacks its soap extension"))
	}
	tool(t, "", "php", "-l", source("quotes.php"))
	address, notes := freeAddress(t), write(t, filepath.Join(t.TempDir(), "notes"), "")
	startPHP := func() (kill func()) {
		php := exec.CommandContext(t.Context(), "php", "-S", address, "-t", source(""))
		php.Env = append(php.Environ(), "NOTES="+notes)
		if err := php.Start(); err != nil {
			t.Fatal(err)
		}
		kill = sync.OnceFunc(func() { _, _ = php.Process.Kill(), php.Wait() })
		t.Cleanup(kill)
		return kill
	}
	awaitNotes := func(want string) {
		waittest.For(t, "the notes "+want, func() bool { return string(must(os.ReadFile(notes))) == want })
	}
	w := startWAN(t, "east west", steady...)
	east, west, kill := w.nodes[0], w.nodes[1], startPHP()
	id := west.advertise("quotes", "http://"+address+"/quotes.php", `"lease": "1s"`)
	waittest.For(t, "its WSDL", func() bool { return east.status("/services/quotes?wsdl") == http.StatusOK })
	east.awaitState("quotes", id, "up")
	call := func(note string) []string {
		return []string{tool(t, "", python, source("caller.py"), east.service("quotes")+"?wsdl", note)}
	}
	soaptest.Equal(t, "the calls", call("first"), "quote of héllo 12.50\nfault Client no such symbol\n")
	awaitNotes("first\n")

	east.awaitQueue("quotes", 0, 0)
	kill()
	soaptest.Equal(t, "the calls while it is down", call("second"), strings.Repeat("fault NoLiveInstance the service quotes has no live instance\n", 2))
	startPHP()
	awaitNotes("first\nsecond\n")
}

func TestInteropWithZeep(t *testing.T) {
	checkScript(t, "client.py")
	drive(t, serve(t), transcript, func(endpoint, version string) string {
		return tool(t, "", python, source("client.py"), endpoint+"?wsdl", version)
	})
}

func TestInteropWithJAXWS(t *testing.T) {
	const classes = ".:/usr/share/jaxws/lib/*"
	n, dir := serve(t), t.TempDir()
	tool(t, dir, "wsimport", "-extension", "-Xnocompile", n.Broker()+"?wsdl")
	tool(t, dir, "javac", append([]string{"-cp", classes, "-d", "."}, must(filepath.Glob(dir+"/org/*/*/*/*/*.java"))...)...)
	tool(t, dir, "javac", "-Xlint:all,-path", "-Werror", "-cp", classes, "-d", ".", source("Client.java"))
	drive(t, n, transcript+"pushed héllo on interop/java\n", func(endpoint, version string) string {
		return tool(t, dir, "java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", classes, "Client", endpoint+"?wsdl", version, "http://"+freeAddress(t)+"/consumer")
	})
}

func TestInteropWithGSOAP(t *testing.T) {
	n, dir := serve(t), t.TempDir()
	tool(t, dir, "wsdl2h", "-c", "-t", "/usr/share/gsoap/WS/typemap.dat", "-o", "broker.h", n.Broker()+"?wsdl")
	drive(t, n, transcript, func(endpoint, version string) string {
		// The version is chosen when the code is generated.
		header := strings.ReplaceAll(string(must(os.ReadFile(dir+"/broker.h"))), `#import "soap12.h"`, "")
		write(t, dir+"/broker.h", header)
		tool(t, dir, "soapcpp2", "-"+version[2:], "-c", "-C", "-L", "-x", "-I/usr/share/gsoap/import", "broker.h")
		const flags = "-DWITH_IPV6 -DWITH_DOM -I. " // those that the library was built with
		tool(t, dir, "gcc", append(strings.Fields(flags+"-Wall -Wextra -Werror -c"), source("client.c"))...)
		tool(t, dir, "gcc", strings.Fields(flags+"-o client client.o soapC.c soapClient.c -lgsoap")...)
		return tool(t, dir, dir+"/client", endpoint)
	})
}

func TestInteropWithGSOAPsReliableMessaging(t *testing.T) {
	const gsoap, count = "/usr/share/gsoap/", 50
	n, dir := serve(t), t.TempDir()
	tool(t, dir, "soapcpp2", "-1", "-a", "-c", "-L", "-x", "-w", "-I"+gsoap+"import:"+gsoap, source("reliable.h"))
	flags := strings.Fields("-DWITH_IPV6 -DWITH_DOM -I. -isystem " + gsoap + "plugin")
	tool(t, dir, "gcc", append(flags, "-Wall", "-Wextra", "-Werror", "-c", source("reliable.c"))...)
	tool(t, dir, "gcc", append(flags, "-o", "reliable", "reliable.o", "soapC.c", "soapClient.c", "soapServer.c",
		gsoap+"plugin/wsaapi.c", gsoap+"plugin/wsrmapi.c", gsoap+"plugin/threads.c", gsoap+"custom/duration.c", "-lgsoap")...)

	address, printed := freeAddress(t), make(chan string, 1)
	subscription := n.Subscribe("http://"+address, "", soaptest.Policy("<belfry:Reliable/>"+soaptest.Element("belfry:MaxBatch", "7")))
	consumer := exec.CommandContext(t.Context(), dir+"/reliable", "consume", strings.TrimPrefix(address, "127.0.0.1:"), fmt.Sprint(count))
	go func() {
		out, err := consumer.CombinedOutput()
		printed <- fmt.Sprint(string(out), err)
	}()
	nowhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }))
	defer nowhere.Close()
	contains(t, "the publisher", tool(t, dir, "env", "NOWHERE="+nowhere.URL+"/wsn/NotificationBroker", "./reliable", "publish", n.Broker(), fmt.Sprint(count)), "unacknowledged 0")
	waittest.For(t, "the consumer's acknowledgements", func() bool { return n.describe(subscription).Delivered == count })
	n.Select(subscription, "<wsnt:Unsubscribe/>", "/*")
	soaptest.Equal(t, "consumed", strings.Fields(waittest.Receive(t, "the end of the consumer", printed)), append(soaptest.Numbers(0, count), "<nil>")...)
}
