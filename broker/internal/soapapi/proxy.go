package soapapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/internal/service"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// proxied is a request for somebody's service, or for a process.
type proxied struct {
	*call
	name    string
	choice  service.Choice
	message *soap.Transit // nil if it asks for the WSDL
}

// callee is a home's services, or its agents.
type callee interface {
	Call(context.Context, service.Call) (*service.Reply, error)
	WSDL(ctx context.Context, name string, number uint32, address string) ([]byte, error)
}

func (p *proxied) forProcess() bool { return strings.HasPrefix(p.request.URL.Path, workflow.Path) }

func (p *proxied) callee(h *home.Home) (callee, error) {
	if p.forProcess() {
		return p.config.Agents(h)
	}
	return p.config.Services(h)
}

// proxy serves /services/NAME and /processes/NAME.
func (a *API) proxy(w http.ResponseWriter, r *http.Request) {
	p := &proxied{call: &call{API: a, ctx: r.Context(), request: r, in: tab{budget: &a.filling}, out: tab{budget: &a.draining}}, name: mux.Vars(r)["name"]}
	defer p.in.close()
	defer p.out.close()
	reply, response, err := p.carryOut()
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(a.config.BodyTimeout)) // or the write fails too
	switch {
	case err != nil:
		if status := p.refuse(w, err); status == http.StatusForbidden && !relay.Arrived(p.ctx) {
			a.config.Gate.Audit.Refused(p.request, err)
		}
	case response != nil:
		if relay.Copy(w, response); response.StatusCode == http.StatusForbidden && response.Header.Get(services.InstanceHeader) == "" {
			a.config.Gate.Audit.Refused(p.request, errors.New(http.StatusText(http.StatusForbidden)))
		}
	default:
		w.Header()["Content-Type"] = nil // so that none is guessed
		maps.Copy(w.Header(), reply.Header)
		// Others have written it, and no browser may run it as a page of the console's origin.
		keepInert(w.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(reply.Body)))
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body) // it fails only if the client has gone
	}
}

// carryOut returns the reply, or the whole response of another node.
func (p *proxied) carryOut() (reply *service.Reply, response *http.Response, err error) {
	number, describe := asksForWSDL(p.request)
	if !describe {
		err = p.readMessage()
	}
	if err := cmp.Or(p.signIn(err), p.config.Excess(p.ctx)); err != nil {
		return nil, nil, err
	}
	if p.choice, err = service.ChoiceIn(p.request.URL.Query()); err != nil {
		return nil, nil, err
	}
	name, err := p.chooseHome()
	if err != nil {
		return nil, nil, err
	}
	response, err = p.config.Relay.Do(p.ctx, name, relay.Work{There: p.forwarded, Here: func(h *home.Home) error {
		s, err := p.callee(h)
		if err == nil && describe {
			reply, err = p.wsdl(s, number)
		} else if err == nil {
			reply, err = s.Call(p.ctx, p.asCall())
		}
		return err
	}})
	return reply, response, err
}

// readMessage gives the call an envelope that is fit for faults, which go in the HTTP response: the caller has been promised nothing yet.
func (p *proxied) readMessage() (err error) {
	if p.request.Method != http.MethodPost {
		return notPosted()
	}
	if p.doc, err = p.readBody(p.request, &p.in); err != nil {
		return err
	}
	p.message, err = soap.ReadTransit(p.doc, p.request.Header.Get("Content-Type"), p.config.Limits.XML)
	p.Envelope = &soap.Envelope{Version: p.message.Version, Header: p.message.Header}
	p.Header.ReplyTo, p.Header.FaultTo = nil, nil
	return err
}

func (p *proxied) chooseHome() (string, error) {
	r := p.config.Relay
	switch {
	case relay.Arrived(p.ctx): // it has been chosen
		return "", nil
	case p.message != nil && p.forProcess():
		if at, err := p.config.HomesOfProcess(p.ctx, p.name); at.Door != "" || err != nil {
			return at.Door, err
		}
	case p.message != nil:
		if id := service.PullPointIn(p.message.Header, r.Node.Roster().Overlay); id != "" {
			return r.Holder(p.ctx, id)
		}
	}
	return p.homeAskedFor(p.request, r.Own)
}

// passed returns the HTTP headers that are for the service. Its credentials can be among them only while the broker asks for none.
func (p *proxied) passed() http.Header {
	header := service.Passed(p.request.Header)
	if delete(header, "Content-Encoding"); p.config.Gate.Accounts() != nil {
		delete(header, "Authorization")
	}
	return header
}

func (p *proxied) asCall() service.Call {
	hops, _ := strconv.ParseUint(p.request.Header.Get(services.HopsHeader), 10, 16) // or it has passed none
	return service.Call{
		Service: p.name, Choice: p.choice, Message: p.message, Header: p.passed(), Hops: int(hops), Charge: p.out.charge,
		AcceptGzip: soap.AcceptsGzip(p.request.Header),
	}
}

func (p *proxied) forwarded() *http.Request {
	request := p.call.forwarded(p.request.URL.Path)
	request.Method, request.URL.RawQuery = p.request.Method, p.request.URL.RawQuery
	maps.Copy(request.Header, p.passed())
	for _, name := range []string{services.HopsHeader, "Accept-Encoding"} {
		request.Header[name] = p.request.Header[name]
	}
	return request
}

func (p *proxied) wsdl(s callee, parameter string) (*service.Reply, error) {
	number, _ := strconv.ParseUint(parameter, 10, 32) // or it means the first
	doc, err := s.WSDL(p.ctx, p.name, uint32(number), p.config.Base(p.request)+p.request.URL.Path+p.choice.Query())
	if fault, ok := errors.AsType[*wsn.Fault](err); ok && fault.Kind != wsn.AccessDenied {
		return nil, httpFault{fault, http.StatusNotFound}
	}
	return &service.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/xml; charset=utf-8"}}, Body: doc}, cmp.Or(err, p.out.charge(int64(len(doc))))
}
