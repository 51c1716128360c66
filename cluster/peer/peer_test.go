package peer

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var authority = must(NewAuthority("ours", make([]byte, ed25519.SeedSize)))

// start returns a node that echoes, and is a member unless signer is nil.
func start(t *testing.T, signer *Authority) *Network {
	public, key, _ := ed25519.GenerateKey(nil)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	n := must(Start(Config{
		Key: key, Listener: listener, Address: listener.Addr().String(), Token: "s", Patience: time.Minute,
		Dial: new(net.Dialer).DialContext, Log: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(n.Close)
	if signer != nil {
		if err := n.SetCredentials(must(signer.Sign(public, time.Hour))); err != nil {
			t.Fatal(err)
		}
	}
	echo := Answering(func(_ context.Context, _ *Stream, o *Opening) (*Opening, error) { return o, nil })
	t.Cleanup(n.Serve("echo", echo))
	t.Cleanup(n.Serve(Greetings, echo))
	return n
}

func call(t *testing.T, from, to *Network) error {
	reply := new(Opening)
	err := from.Call(t.Context(), to.ID, Control, "echo", &Opening{Service: "hello"}, reply)
	if err == nil && reply.Service != "hello" {
		t.Errorf("the echo is %v", reply)
	}
	return err
}

func TestAConnectionServesBothEnds(t *testing.T) {
	a, b := start(t, authority), start(t, authority)
	a.Tell(b.ID, b.config.Address)
	if err := call(t, a, b); err != nil {
		t.Fatal(err)
	}
	a.config.Listener.Close() // as behind NAT
	if err := errors.Join(call(t, b, a), call(t, a, a)); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyMembersThatAreWhoTheySayGetAStream(t *testing.T) {
	member, other := start(t, authority), start(t, authority)
	forger := must(NewAuthority("ours", bytes.Repeat([]byte{1}, ed25519.SeedSize)))
	for what, stranger := range map[string]*Network{"no member": start(t, nil), "another authority": start(t, forger)} {
		stranger.Tell(member.ID, member.config.Address)
		member.Tell(stranger.ID, stranger.config.Address)
		if call(t, stranger, member) == nil || call(t, member, stranger) == nil {
			t.Errorf("%s has got through", what)
		}
	}
	absent := start(t, authority)
	if member.Tell(absent.ID, other.config.Address); call(t, member, absent) == nil {
		t.Error("one member has passed for another")
	}

	other.Tell(member.ID, member.config.Address)
	if err := call(t, other, member); err != nil {
		t.Fatal(err)
	}
	member.Remove([]string{other.ID})
	waittest.For(t, "a removed node to hear of it", func() bool {
		err := call(t, other, member)
		if err == nil {
			t.Fatal("a removed node is still served")
		}
		return errors.Is(err, errRemoved)
	})
	waittest.Receive(t, "the lock-out", other.LockedOut())
}

// The impostor takes any proof, and hands it back as its own.
func TestANewcomerChecksTheOtherEndToo(t *testing.T) {
	newcomer, genuine := start(t, nil), start(t, authority)
	if err := newcomer.Greet(t.Context(), genuine.config.Address, new(Opening), new(Opening)); err != nil {
		t.Fatal(err)
	}
	impostor := must(tls.Listen("tcp", "127.0.0.1:0", genuine.identity.Load().tls(greetingProtocol)))
	defer impostor.Close()
	learnt := make(chan []byte, 1)
	go func() {
		conn, proof := must(impostor.Accept()), new(Proof)
		defer conn.Close()
		_ = errors.Join(Receive(conn, proof), respond(conn, proof, nil))
		more, _ := io.ReadAll(conn)
		learnt <- more
	}()
	err := newcomer.Greet(t.Context(), impostor.Addr().String(), &Opening{Service: "an application"}, new(Opening))
	if more := <-learnt; !errors.Is(err, ErrWrongToken) || len(more) > 0 {
		t.Errorf("got %v, and sent %q", err, more)
	}
}

func FuzzFrame(f *testing.F) {
	var frame bytes.Buffer
	_ = Send(&frame, &Hello{Address: "a:1", Lane: 2})
	f.Add(frame.Bytes())
	f.Add([]byte{0x3f, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		first, second := new(Hello), new(Hello)
		if Receive(bytes.NewReader(data), first) != nil {
			return
		}
		var again bytes.Buffer
		if err := errors.Join(Send(&again, first), Receive(&again, second)); err != nil || !proto.Equal(first, second) {
			t.Errorf("%v has become %v: %v", first, second, err)
		}
	})
}

func TestARelayedStreamKnowsBothEndsAndItsHops(t *testing.T) {
	a, b, c, d := start(t, authority), start(t, authority), start(t, authority), start(t, authority)
	for i, n := range []*Network{a, b, c} {
		next := []*Network{b, c, d}[i]
		n.Tell(next.ID, next.config.Address)
	}
	a.config.Route = func(string, Lane) ([]string, error) { return []string{b.ID, c.ID}, nil }
	defer d.Serve("who", func(_ context.Context, s *Stream) {
		asked, _ := io.ReadAll(s) // to the end, so a half-close must have been passed on
		_, _ = s.Write(append(asked, s.Node...))
	})()
	s := must(a.Open(t.Context(), d.ID, Data, "who"))
	defer s.Close()
	must(s.Write([]byte("from ")))
	_ = s.CloseWrite()
	if got := string(must(io.ReadAll(s))); got != "from "+a.ID || len(s.Hops) != 3 || s.Hops[1].Node != c.ID {
		t.Errorf("got %q over %v", got, s.Hops)
	}
	for _, hop := range s.Hops {
		if hop.Trip <= 0 {
			t.Errorf("a hop has taken no time: %v", s.Hops)
		}
	}
	if d.Remove([]string{a.ID}); call(t, a, d) == nil {
		t.Error("a removed node has got through by a relay")
	}
}

func FuzzProxy(f *testing.F) {
	f.Add("user:secret@proxy:3128")
	f.Add(" https://[::1]/ ")
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := ParseProxy(text); err == nil && !strings.Contains(u.Host, ":") {
			t.Errorf("%q has no port as %v", text, u)
		}
	})
}
