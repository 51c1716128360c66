package camera

import (
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// request is all that a camera reads of one.
type request struct {
	Header struct {
		Action, To, MessageID string
		SubscriptionID        string `xml:"SubscriptionId"`
		Security              struct {
			Timestamp     struct{ Created string }
			UsernameToken struct{ Username, Password, Nonce, Created string }
		}
	}
	Body struct {
		Operation struct {
			XMLName                                          xml.Name
			InitialTerminationTime, TerminationTime, Timeout string
			MessageLimit                                     int
			Consumer                                         string `xml:"ConsumerReference>Address"`
		} `xml:",any"`
	}
	http *http.Request
}

// reply is a status, and the content of a Body. With neither, the connection is closed.
type reply struct {
	status int
	body   string
}

func answer(format string, args ...any) reply {
	return reply{http.StatusOK, fmt.Sprintf(format, args...)}
}

func fault(status int, subcode, reason, detail string) reply {
	code := map[bool]string{true: "Sender", false: "Receiver"}[status == http.StatusBadRequest]
	return reply{status, `<env:Fault><env:Code><env:Value>env:` + code + `</env:Value><env:Subcode><env:Value>ter:` + subcode + `</env:Value></env:Subcode></env:Code>` +
		`<env:Reason><env:Text xml:lang="en">` + reason + `</env:Text></env:Reason><env:Detail>` + detail + `</env:Detail></env:Fault>`}
}

func refusal(reason string) reply { return fault(http.StatusBadRequest, "InvalidArgVal", reason, "") }

var unsupported = fault(http.StatusInternalServerError, "ActionNotSupported", "Optional action not implemented", "")

func (c *Camera) envelope(body string) string {
	declared := ` xmlns:wsa="http://www.w3.org/2005/08/addressing" xmlns:wsnt="http://docs.oasis-open.org/wsn/b-2" xmlns:tt="http://www.onvif.org/ver10/schema"` +
		` xmlns:tns1="http://www.onvif.org/ver10/topics" xmlns:ter="http://www.onvif.org/ver10/error"`
	if c.has(UndeclaredPrefixes) {
		declared = ""
	}
	return xml.Header + `<env:Envelope xmlns:env="http://www.w3.org/2003/05/soap-envelope" xmlns:tds="` + deviceSpace + `" xmlns:tev="` + eventSpace + `"` +
		` xmlns:trt="` + mediaSpace + `" xmlns:wstop="http://docs.oasis-open.org/wsn/t-1"` + declared + `><env:Body>` + body + `</env:Body></env:Envelope>`
}

func (c *Camera) serve(w http.ResponseWriter, r *http.Request) {
	q := &request{http: r}
	doc, err := io.ReadAll(r.Body)
	w.Header()["Date"] = nil
	switch {
	case c.has(NoChunks) && (r.ContentLength < 0 || r.Header.Get("Expect") != ""):
		w.WriteHeader(http.StatusLengthRequired)
		return
	case !strings.HasPrefix(r.URL.Path, "/onvif/"):
		http.NotFound(w, r)
		return
	case err != nil || xml.Unmarshal(doc, q) != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/soap+xml"):
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	result := c.handle(q, w.Header())
	c.mu.Unlock()
	if result.status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/soap+xml; charset=utf-8")
	if w.WriteHeader(result.status); result.body != "" {
		_, _ = io.WriteString(w, c.envelope(result.body)) // or the client has gone
	}
}

// handle is called with c.mu held.
func (c *Camera) handle(q *request, header http.Header) reply {
	operation := q.Body.Operation.XMLName.Local
	if c.off {
		return reply{}
	} else if h := q.Header; c.has(NeedsAddressing) && (h.To == "" || h.MessageID == "" || !strings.Contains(h.Action, "/"+operation) ||
		!strings.Contains(q.http.Header.Get("Content-Type"), `action="`+h.Action+`"`)) {
		return refusal("Addressing headers are missing")
	} else if denial := c.admit(q, header); denial.status != 0 && operation != "GetSystemDateAndTime" {
		return denial
	}
	c.calls[operation]++
	if space := q.Body.Operation.XMLName.Space; space == deviceSpace || space == mediaSpace {
		return c.describe(q)
	}
	local, _ := q.http.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if c.calls[""]++; c.has(OtherPort) && local.String() != c.listeners[1].Addr().String() {
		return reply{status: http.StatusNotFound}
	} else if c.has(EmptyReplies) && c.calls[""]%3 == 0 {
		return reply{status: http.StatusOK}
	}
	return c.serveEvents(q)
}
