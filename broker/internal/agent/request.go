package agent

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/bpel"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

func unknownProcess(name string) error {
	return wsn.ResourceUnknown.Faultf("no process is deployed as %.140q", name)
}

// MayCall says why the caller may not send to a process, or read its WSDL.
func MayCall(ctx context.Context, process string) error {
	if a := access.Of(ctx); !a.MayCall(process) {
		return wsn.AccessDenied.Faultf("the account %s may not call the process %.140q", a.Name, process)
	}
	return nil
}

// Call takes a request for a process of this home. It returns the reply, or an empty 202 once a one-way request is stored.
func (a *Agents) Call(ctx context.Context, c service.Call) (*service.Reply, error) {
	if err := cmp.Or(MayCall(ctx, c.Service), a.home.Charge(ctx)); err != nil {
		return nil, err
	}
	parts, _ := partsOf(childOf(envelopeOf(c.Message), "Body"))
	request, operation, err := a.requestFor(c.Service, parts, c.Message.Action(c.Header.Get("Soapaction")))
	if err != nil {
		return nil, err
	} else if request.Abort, err = a.headersOf(c.Service, c.Message); err != nil {
		return nil, err
	}
	post := func(key string) error {
		m := wsn.Message{Topic: Name{c.Service, "", a.config.Name}.topic(a.config.Name), Payload: payloadOf(&Head{Message: &engine.Message{Request: request}}), Key: key}
		return a.home.Post(ctx, []wsn.Message{m}, nil)
	}
	if key := c.Header.Get("Idempotency-Key"); operation.Output == nil && key != "" {
		return &service.Reply{Status: http.StatusAccepted}, post(fmt.Sprintf("process:%s %.256s", c.Service, key))
	} else if operation.Output == nil {
		return &service.Reply{Status: http.StatusAccepted}, post("")
	} else if to := c.Message.Header.ReplyTo; to != nil && to.Address != soap.Anonymous {
		return nil, wsn.InvalidAddressingHeader.Faultf("a process replies only in the HTTP response: leave out the ReplyTo, or advertise the process as a service")
	}
	request.Id = hex.EncodeToString(a.config.Random(16))
	reply, err := a.await(ctx, request.Id, func() error { return post("") })
	if err != nil {
		return nil, err
	}
	return a.wrap(c.Message, operation, reply), nil
}

// await returns the reply to a request that send stores.
func (a *Agents) await(ctx context.Context, id string, send func() error) (engine.Reply, error) {
	ctx, done, err := a.config.Work.Begin(ctx)
	if err != nil {
		return engine.Reply{}, err
	}
	defer done()
	replies := make(chan engine.Reply, 1)
	a.mu.Lock()
	a.callers[id] = replies
	a.mu.Unlock()
	defer a.answer(engine.Reply{Request: id}) // which forgets the caller
	if err := send(); err != nil {
		return engine.Reply{}, err
	}
	select {
	case reply := <-replies:
		return reply, nil
	case <-ctx.Done():
	case <-a.term.Done():
	}
	return engine.Reply{}, &wsn.Fault{Code: wsn.Receiver, OutcomeUnknown: true, Reason: "the node has stopped serving the process: the instance goes on, but its reply cannot come"}
}

func (a *Agents) answer(reply engine.Reply) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if replies := a.callers[reply.Request]; replies != nil {
		replies <- reply
		delete(a.callers, reply.Request)
	}
}

func (a *Agents) wrap(request *soap.Transit, o *bpel.Operation, r engine.Reply) *service.Reply {
	var h soap.Header
	if asked := request.Header; asked.Addressed {
		h = soap.Header{Of2004: asked.Of2004, RelatesTo: asked.MessageID, Action: strings.TrimSuffix(cmp.Or(asked.Action, o.Name), "Request") + "Response"}
	}
	reply := &service.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {request.Version.ContentType()}}}
	if r.Fault == nil {
		reply.Body = soap.Wrap(request.Version, h, r.Parts...)
		return reply
	} else if request.Header.Addressed {
		h.Action = soap.FaultAction("")
	}
	reply.Status, reply.Body = http.StatusInternalServerError, soap.WrapFault(request.Version, h, r.Fault.Name(), r.Fault.Error(), r.Fault.Parts...)
	return reply
}

// requestFor goes by the elements of a message, and by its action only where they do not decide. An older version's instances may want it too.
func (a *Agents) requestFor(process string, parts [][]byte, action string) (*engine.Request, *bpel.Operation, error) {
	var names []wsn.Name
	for _, part := range parts {
		tree, err := xpath.Parse(part)
		if err != nil {
			return nil, nil, wsn.Faultf("the payload is no XML element")
		}
		names = append(names, tree.Element().Name())
	}
	var known []string
	for age, d := range a.directory.versions(process, a.config.Name) {
		p, err := d.program()
		if err != nil {
			return nil, nil, err
		}
		var found *bpel.Activity
		for _, inbound := range p.Inbound {
			o := inbound.Message.Operation
			if age > 0 && inbound.Message.Taken.Correlations == nil {
				continue
			} else if known = append(known, fmt.Sprint(elementsOf(o.Input))); slices.Equal(elementsOf(o.Input), names) && (found == nil || workflow.ActionOf(o) == action) {
				found = inbound
			}
		}
		if found != nil {
			return &engine.Request{Operation: engine.OperationOf(found), Parts: parts}, found.Message.Operation, nil
		}
	}
	if slices.Sort(known); known == nil {
		return nil, nil, unknownProcess(process)
	}
	return nil, nil, wsn.Faultf("the process %s takes no message of %.300v: it takes %.1000s", process, names, strings.Join(slices.Compact(known), ", "))
}

var abortHeader = wsn.Name{Space: access.SystemSpace, Local: "AbortIf"}

// headersOf returns a caller's abort condition, or nil. It refuses a mandatory header that is not understood.
func (a *Agents) headersOf(process string, t *soap.Transit) (abort *engine.Abort, err error) {
	for _, b := range t.Blocks {
		switch {
		case b.Name != abortHeader && b.Mandatory && !b.Addressing() && !b.Understood && (b.Role == "" || b.ForBroker()):
			return nil, &wsn.Fault{Code: wsn.MustUnderstand, Names: []wsn.Name{b.Name}, Reason: fmt.Sprintf("a process does not understand the mandatory header %.200s", b.Name)}
		case b.Name == abortHeader && abort != nil:
			return nil, wsn.Faultf("a request may have one AbortIf")
		case b.Name == abortHeader:
			abort = abortIn(t)
		}
	}
	if abort == nil {
		return nil, nil //nolint:nilnil // There is none.
	}
	p, err := a.latest(process)
	if err != nil {
		return nil, err
	} else if !p.source.CallersMayAbort {
		return nil, wsn.AccessDenied.Faultf("the process %s takes no AbortIf", process)
	} else if len(abort.Condition) > 4096 {
		return nil, wsn.Faultf("the AbortIf is longer than the limit of 4096 bytes")
	} else if _, err := p.AbortCondition(abort.Condition, abort.Namespaces); err != nil {
		return nil, wsn.Faultf("the AbortIf: %v", err)
	}
	return abort, nil
}

var prefixes = regexp.MustCompile(`([\pL_][\pL\d_.-]*):`)

func abortIn(t *soap.Transit) *engine.Abort {
	abort := &engine.Abort{Namespaces: map[string]string{}}
	for block := range childOf(envelopeOf(t), "Header").Elements {
		if block.Name() != abortHeader {
			continue
		}
		abort.Condition = block.Text()
		for _, match := range prefixes.FindAllStringSubmatch(abort.Condition, 64) {
			if space := block.Namespace(match[1]); space != "" {
				abort.Namespaces[match[1]] = space
			}
		}
	}
	return abort
}

func (a *Agents) latest(process string) (*program, error) {
	for _, d := range a.directory.versions(process, "") {
		return d.program()
	}
	return nil, unknownProcess(process)
}

// WSDL returns one of the documents that describe a process, as it is for an address. The first has the number 0.
func (a *Agents) WSDL(ctx context.Context, process string, number uint32, address string) ([]byte, error) {
	if !access.Of(ctx).MaySee(process) {
		return nil, MayCall(ctx, process)
	}
	p, err := a.latest(process)
	if err != nil {
		return nil, err
	}
	bundle, err := p.wsdl()
	if err != nil || int(number) >= len(bundle) {
		return nil, cmp.Or(err, error(wsn.ResourceUnknown.Faultf("the WSDL of the process %s has no document %d", process, number)))
	}
	return wsdl.At(bundle[number], address), nil
}
