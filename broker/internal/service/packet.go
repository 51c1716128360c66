package service

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/services"
)

// ownHeaders concern one connection, or the host at its other end, and are not passed on.
var ownHeaders = []string{
	"Accept-Encoding", "Alt-Svc", "Connection", "Content-Length", "Date", "Expect", "Forwarded", "Host", "Keep-Alive", "Proxy-Authenticate",
	"Proxy-Authorization", "Proxy-Connection", "Strict-Transport-Security", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "User-Agent",
}

// Passed returns a copy of the HTTP headers that go on to the next node.
func Passed(header http.Header) http.Header {
	passed := make(http.Header, len(header)+3)
	for name, values := range header {
		if !slices.Contains(ownHeaders, name) && !strings.HasPrefix(name, services.HeaderPrefix) && !strings.HasPrefix(name, "X-Forwarded-") {
			passed[name] = slices.Clip(values)
		}
	}
	for name := range strings.SplitSeq(strings.Join(header["Connection"], ","), ",") {
		passed.Del(strings.TrimSpace(name))
	}
	return passed
}

func packetOf(status int, header http.Header, body []byte) *Packet {
	p := &Packet{Status: uint32(status), Body: body}
	for name, values := range header {
		for _, value := range values {
			p.Header = append(p.Header, &Field{Name: name, Value: []byte(value)})
		}
	}
	return p
}

func (x *Packet) header() http.Header {
	header := make(http.Header, len(x.Header)+2)
	for _, f := range x.Header {
		header[f.Name] = append(header[f.Name], string(f.Value))
	}
	return header
}

// asSent spells SOAPAction as the standard does, which some servers insist on.
func asSent(header http.Header) http.Header {
	if action, ok := header["Soapaction"]; ok {
		delete(header, "Soapaction")
		header["SOAPAction"] = action
	}
	return header
}

func (x *Packet) packed() *Packet {
	if x == nil {
		return nil
	}
	return &Packet{Status: x.Status, Header: x.Header, Body: buffers.Gzip(x.Body), Packed: true}
}

// unpacked trusts the body, which a home has packed.
func (x *Packet) unpacked() *Packet {
	if !x.GetPacked() {
		return x
	}
	body, err := buffers.Gunzip(x.Body)
	store.Must(err)
	return &Packet{Status: x.Status, Header: x.Header, Body: body}
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
}
