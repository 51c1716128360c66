package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// halfRandom returns bytes of which the first half cannot be compressed.
func halfRandom(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data[:size/2])
	return data
}

func spooledIn(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "*"))) }

func TestAFileOutlastsCrashesOfTheBrokerAndOfItsReceiver(t *testing.T) {
	t.Parallel()
	n, dir, content := serve(t), t.TempDir(), halfRandom(40<<20+1)
	receive := func() *process {
		p := n.run("", "sub", "scans", "--name", "scans", "--save", dir, "-n", "1")
		p.says("Subscribed")
		return p
	}
	first := receive()
	reader, writer := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		sent <- connect(n.URL).SendStream(t.Context(), sdk.Stream{Topic: "scans", Name: "../../.scan"}, reader)
	}()
	must(writer.Write(content[:10<<20]))
	n.crash()
	must(writer.Write(content[10<<20 : 20<<20]))
	waittest.For(t, "fragments on disk", func() bool { return len(spooledIn(dir+"/.unfinished")) > 1 })
	first.signal(syscall.SIGTERM)
	second := receive()
	must(writer.Write(content[20<<20:]))
	if err := cmp.Or(writer.Close(), waittest.Receive(t, "the sender", sent)); err != nil {
		t.Fatal(err)
	}
	contains(t, "printed", second.succeeds(), dir+"/scan\n")
	if !bytes.Equal(must(os.ReadFile(dir+"/scan")), content) || len(spooledIn(dir+"/.unfinished")) > 0 {
		t.Errorf("the file differs, or these are left: %v", spooledIn(dir+"/.unfinished"))
	}

	for name, data := range map[string][]byte{"scan": content[:9<<20], "empty": nil} {
		args := []string{"pub", "scans", "--file", write(t, filepath.Join(t.TempDir(), name), string(data))}
		if data == nil {
			args = append(args, "--stream")
		}
		n.run("", args...).succeeds()
		if path := strings.Fields(receive().succeeds())[1]; path == dir+"/scan" || !bytes.Equal(must(os.ReadFile(path)), data) {
			t.Errorf("%s differs, or has replaced the first", path)
		}
	}
}

func TestPubShowsHowFarAStreamIs(t *testing.T) {
	t.Parallel()
	n, file := serve(t), write(t, filepath.Join(t.TempDir(), "big"), string(halfRandom(9<<20)))
	n.kill()
	sending := n.run("", "pub", "scans", "--file", file)
	sending.says(`Sent .* of 9(\.0)? ?MiB`)
	n.start()
	sending.succeeds()
}

func TestAStreamIsOvertakenAndAnAbandonedOneIsCleanedUp(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.policies("policies: [{topics: scans, delivery: latest}]") // which does not hold for fragments
	client, pullPoint := connect(n.URL), n.PullPoint("")
	send := func(content io.Reader) error {
		return client.SendStream(t.Context(), sdk.Stream{Topic: "scans"}, content)
	}
	if err := send(bytes.NewReader(halfRandom(4 << 20))); err != nil {
		t.Fatal(err)
	}
	n.Publish("t:alarm", "urgent")
	Equal(t, "the first", Texts(n.Pull(pullPoint, AtMost(1))), "urgent")
	var fragments []wsn.Message
	size := 0
	for more := n.Pull(pullPoint); len(more) > 0; more = n.Pull(pullPoint) {
		for _, f := range more {
			fragments, size = append(fragments, f.Message), size+len(f.Payload.XML)
		}
	}
	if size > 3<<20 {
		t.Errorf("the fragments have %d bytes", size)
	}

	dir, whole := t.TempDir(), 0
	spool := func(patience time.Duration) sdk.Handler {
		return must(sdk.Spool{Dir: dir, Patience: patience, Handle: func(context.Context, sdk.Stream, string) error { whole++; return nil }}.Handler())
	}
	handle := spool(time.Hour)
	damaged := fragments[0]
	damaged.Payload.XML = bytes.Replace(damaged.Payload.XML, []byte(`crc32="`), []byte(`crc32="0" was="`), 1)
	contains(t, "a damaged fragment", fmt.Sprint(handle(t.Context(), damaged)), "checksum is wrong")
	for i, f := range slices.Backward(fragments) {
		if err := handle(t.Context(), f); err != nil || (whole == 1) != (i == 0) {
			t.Errorf("after fragment %d, %d are whole: %v", i, whole, err)
		}
	}

	// One whose sender has died, and one whose sender has failed.
	if err := handle(t.Context(), fragments[0]); err != nil || len(spooledIn(dir)) == 0 {
		t.Errorf("nothing is kept: %v", err)
	}
	spool(time.Millisecond)
	waittest.For(t, "the clean-up", func() bool { return len(spooledIn(dir)) == 0 })
	if err := send(io.MultiReader(bytes.NewReader(halfRandom(1<<20+1)), iotest.ErrReader(io.ErrUnexpectedEOF))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	waiting := n.Pull(pullPoint)
	for i, f := range waiting {
		if err := handle(t.Context(), f.Message); err != nil || (len(spooledIn(dir)) == 0) != (i == len(waiting)-1) || len(waiting) != 3 {
			t.Errorf("after %d of %d, these are left: %v (%v)", i, len(waiting), spooledIn(dir), err)
		}
	}
}

func TestConsumersMayAskForGzip(t *testing.T) {
	t.Parallel()
	n, text := serve(t), strings.Repeat("long ", 2000)
	var pushed, pulled inbox
	var packed atomic.Int32
	consumer := sdk.NewConsumer(pushed.handle)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Encoding") == "gzip" && r.ContentLength < 2000 {
			packed.Add(1)
		}
		consumer.ServeHTTP(w, r)
	}))
	defer server.Close()
	watching := must(sdk.New(n.URL, sdk.WithHTTPClient(&http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if err == nil && response.Uncompressed {
			packed.Add(1)
		}
		return response, err
	})})))
	must(watching.SubscribePush(t.Context(), "a", server.URL, sdk.WithGzip()))
	defer pulled.subscribe(t, watching, sdk.WithGzip())()
	var plain inbox
	defer plain.subscribe(t, watching)()
	publish(t, watching, text)
	for _, in := range []*inbox{&pushed, &pulled, &plain} {
		in.expect(t, text)
	}
	Equal(t, "compressed deliveries", []int32{packed.Load()}, 2)
}

func TestAnMTOMAttachmentArrivesWhole(t *testing.T) {
	t.Parallel()
	c, attachment := startCluster(t, 2), halfRandom(3<<20)
	from, consumer := c.nodes[0], NewConsumer(t, nil)
	c.nodes[1].Subscribe(consumer.URL, "t:a")
	root := from.Envelope(Notify("t:a", `<x:Include xmlns:x="http://www.w3.org/2004/08/xop/include" href="cid:scan"/>`))
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, from.Broker(), strings.NewReader(
		"--b\r\nContent-Type: application/xop+xml; type=\"text/xml\"\r\n\r\n"+root+"\r\n--b\r\nContent-ID: <scan>\r\n\r\n"+string(attachment)+"\r\n--b--\r\n")))
	request.Header.Set("Content-Type", `multipart/related; boundary=b; type="application/xop+xml"; start-info="text/xml"`)
	if reply := must(from.Do(request)); reply.Status != http.StatusAccepted {
		t.Fatalf("%s", reply.Doc)
	}
	if !bytes.Equal(must(base64.StdEncoding.DecodeString(Texts(consumer.Await(1))[0])), attachment) {
		t.Error("it differs")
	}
}
