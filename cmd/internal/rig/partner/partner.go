// Package partner is the other side of a workflow, for demos, experiments and tests: its services, its callers, and whoever deploys it.
package partner

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// Message is a request or a reply.
type Message struct {
	*soap.Transit
	// Path is that of a request, and Status that of a reply.
	Path, Action string
	Status       int
}

// Text returns that of the first element in the Body that has a local name, or with "" that of all.
func (m Message) Text(local string) string {
	tree, err := xpath.Parse(m.Body.Standalone())
	if err != nil {
		return ""
	}
	x, _ := xpath.Compile(`/*[$name = ''] | //*[local-name() = $name]`, xpath.Scope{Variable: func(wsn.Name) bool { return true }}) // it is sound
	found, _ := x.Evaluate(tree.Root(), xpath.Env{Variable: func(wsn.Name) (xpath.Value, error) { return local, nil }})
	return strings.TrimSpace(xpath.String(found))
}

// Service answers with an element, which is the detail of a fault unless ok. With nothing it only accepts.
type Service func(request Message) (element string, ok bool)

func (s Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	doc, _ := io.ReadAll(r.Body) // or it is no SOAP
	t, err := soap.ReadTransit(doc, r.Header.Get("Content-Type"), xml.NoLimits)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	element, ok := s(Message{Transit: t, Path: r.URL.Path, Action: t.Action(r.Header.Get("Soapaction"))})
	w.Header().Set("Content-Type", t.Version.ContentType())
	switch { // a write fails only if the caller has gone
	case !ok:
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = w.Write(soap.WrapFault(t.Version, soap.Header{}, wsn.Name{Space: "urn:partner", Local: "Server"}, "the partner refuses", []byte(element)))
	case element == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		_, _ = w.Write(soap.Wrap(t.Version, soap.Header{}, []byte(element)))
	}
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Call sends an element in SOAP 1.1. A reply without an envelope has only its status and its Doc.
func Call(ctx context.Context, address, action, element string) (Message, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(soap.Wrap(soap.V11, soap.Header{}, []byte(element))))
	if err != nil {
		return Message{}, err
	}
	request.Header = http.Header{"Content-Type": {soap.V11.ContentType()}, "Soapaction": {strconv.Quote(action)}}
	response, err := client.Do(request)
	if err != nil {
		return Message{}, err
	}
	defer response.Body.Close()
	doc, err := io.ReadAll(response.Body)
	t, _ := soap.ReadTransit(doc, response.Header.Get("Content-Type"), xml.NoLimits)
	return Message{Transit: t, Status: response.StatusCode}, err
}

// Deploy gives a process to the node at a URL.
func Deploy(ctx context.Context, url string, u *workflow.Upload) (p workflow.Process, err error) {
	body, _ := json.Marshal(u) // it has nothing that JSON lacks
	err = rest.Call(ctx, http.MethodPost, url+"/api/v1/processes", body, &p)
	return p, err
}
