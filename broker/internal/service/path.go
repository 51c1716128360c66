package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// maxHops bounds the brokers and intermediaries that a call passes, so that no loop lasts.
const maxHops = 8

// The built-in roles, as a path names them.
const (
	archiveRole  = "archive"
	compressRole = "compress"
)

var roles = map[string]string{archiveRole: archiveRole, soap.ArchiveRole: archiveRole, compressRole: compressRole, soap.CompressRole: compressRole}

func isURL(via string) bool { return strings.ContainsAny(via, ":/") }

// checkVia says why the caller may not name an intermediary. A URL could be that of any instance, so it takes the right to call all.
func (s *Services) checkVia(ctx context.Context, via string) error {
	switch a := access.Of(ctx); {
	case roles[via] != "":
		return nil
	case !isURL(via):
		return cmp.Or(blameSender(services.CheckName("an intermediary that is no URL", via)), mayCall(ctx, via))
	case !a.MayCall(access.AnyService):
		return wsn.AccessDenied.Faultf("the account %s may not call all services, and so may name no intermediary by its URL", a.Name)
	}
	if err := s.config.Client.Allows(ctx, via); err != nil {
		return wsn.Faultf("the intermediary's address cannot be used: %.400v", err)
	}
	return nil
}

// travel takes the message through the intermediaries that it names, and then the service's. It returns a reply if one has ended the call.
func (j *journey) travel(ctx context.Context) (*Reply, error) {
	for path := j.contract.terms.GetVia(); ; path = path[1:] {
		named, err := j.processHeaders(ctx)
		if err != nil {
			return nil, err
		}
		if path, j.hops = slices.Concat(named, path), j.hops+1; j.hops+len(path) > maxHops {
			return nil, wsn.HopLimitExceeded.Faultf("the call would pass more than the limit of %d brokers and intermediaries: it may be going round in a loop", maxHops)
		} else if len(path) == 0 {
			return nil, nil
		}
		if reply, err := j.pass(ctx, path[0]); reply != nil || err != nil {
			return reply, err
		}
	}
}

// processHeaders plays the broker's roles, and returns the intermediaries that the message has asked for.
func (j *journey) processHeaders(ctx context.Context) (path []string, err error) {
	var refused []wsn.Name
	spent := func(b soap.Block) bool { return b.ForBroker() && (b.Understood || !b.Relay) }
	for _, b := range j.message.Blocks {
		if b.ForBroker() && b.Mandatory && !b.Understood {
			refused = append(refused, b.Name)
		} else if role := roles[b.Role]; role != "" && b.ForBroker() && !slices.Contains(path, role) {
			path = append(path, role)
		}
	}
	if refused != nil {
		return nil, &wsn.Fault{
			Code: wsn.MustUnderstand, Names: refused[:min(len(refused), 16)],
			Reason: fmt.Sprintf("the mandatory header %.200s is aimed at the broker, which does not understand it", refused[0]),
		}
	}
	for _, via := range j.message.Path {
		if err := j.checkVia(ctx, via); err != nil {
			return nil, err
		}
	}
	if path = append(path, j.message.Path...); slices.ContainsFunc(j.message.Blocks, spent) {
		err = j.goOnWith(j.message.Edit(spent, soap.Header{}))
	}
	return path, err
}

func (j *journey) goOnWith(doc []byte, contentType string) error {
	message, err := soap.ReadTransit(doc, contentType, j.config.XML)
	if err == nil {
		j.message = message
	}
	return err
}

// pass gives the message to one intermediary. An outside one answers with the message that is to go on,
// with nothing to let it go on as it is, or with a fault to end the call.
func (j *journey) pass(ctx context.Context, via string) (*Reply, error) {
	switch roles[via] {
	case archiveRole:
		return nil, j.archiveRequest()
	case compressRole:
		j.compressed = true
		return nil, nil
	}
	leg, what := j.leg(), fmt.Sprintf("the intermediary %.200s", access.WithoutSecrets(via))
	r := failure(Outcome_OUTCOME_UNSENT, errors.New("no service of that name is advertised"))
	if isURL(via) {
		r = j.post(ctx, via, leg.packet(soap.Header{}), j.contract.timeout(), j.charge)
	} else if leg.contract = j.directory.contract(via); leg.contract != nil {
		if len(leg.contract.terms.GetVia()) > 0 { // or to name a service would be a way round its own
			reply, err := leg.travel(ctx)
			if j.hops = leg.hops; reply != nil || err != nil {
				return reply, err
			}
		}
		if r = leg.send(ctx); r.Packet != nil {
			leg.archiveReply(replyOf(r))
		}
	}
	if r.Packet == nil {
		f := r.fault(what)
		f.Reason, f.OutcomeUnknown = strings.TrimSuffix(f.Reason, mayBeExecuted), false
		return nil, f
	}
	return j.obey(replyOf(r), what)
}

// obey is pass, from the answer of an outside intermediary on.
func (j *journey) obey(reply *Reply, what string) (*Reply, error) {
	if reply.Status/100 == 2 && len(bytes.TrimSpace(reply.Body)) == 0 {
		return nil, nil
	}
	next, err := soap.ReadTransit(reply.Body, reply.Header.Get("Content-Type"), j.config.XML)
	if err != nil { // and what it has said instead is not the caller's to see
		return nil, &wsn.Fault{Code: wsn.Receiver, Kind: wsn.ServiceFailed, Reason: fmt.Sprintf("%s has answered %s, without a SOAP message", what, statusText(reply.Status))}
	}
	if reply.Status/100 != 2 || next.Fault != nil {
		j.archiveReply(reply)
		return reply, nil //nolint:nilerr // The fault is in the reply.
	} else if !sameReturns(j.message.Header, next.Header) { // they have been checked, and have chosen the home
		return nil, &wsn.Fault{Code: wsn.Receiver, Kind: wsn.ServiceFailed, Reason: what + " has changed the ReplyTo or the FaultTo"}
	}
	j.message = next
	return nil, nil
}

// leg returns the journey to an intermediary, which gets none of the caller's credentials.
func (j *journey) leg() *journey {
	leg := &journey{Services: j.Services, contract: j.contract, message: j.message, header: http.Header{}, hops: j.hops, charge: j.charge}
	for _, name := range []string{"Soapaction", services.CallerHeader} {
		leg.header[name] = j.header[name]
	}
	return leg
}
