package reliable

import (
	"cmp"
	"context"
	"encoding/hex"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// Call creates, closes or terminates a sequence. The request has come to an address.
func (ss *Sequences) Call(ctx context.Context, request *soap.SequenceCall, address string) (_ *soap.SequenceCall, a Answer, err error) {
	response := &soap.SequenceCall{Name: request.Name + "Response", ID: request.ID}
	switch request.Name {
	case soap.CreateSequence:
		if response.Expires = request.Expires; request.Offers { // which stays empty, since a Notify has no response
			response.AcksTo = &wsn.Endpoint{Address: address}
		}
		response.ID, err = ss.create(ctx, request)
	case soap.CloseSequence, soap.TerminateSequence:
		a.Header.About = request.ID
		a.Header.Acks, err = ss.close(ctx, request.ID, request.Name == soap.TerminateSequence)
	default:
		err = wsn.Faultf("%s is no request", request.Name)
	}
	return response, a, err
}

// maxAcksToBytes bounds an address with its reference parameters, which is written anew with each message.
const maxAcksToBytes = 8 << 10

func (ss *Sequences) create(ctx context.Context, request *soap.SequenceCall) (string, error) {
	now := ss.home.Now()
	s := &Sequence{Id: idPrefix + ss.config.Name + "." + hex.EncodeToString(ss.config.Random(16)), Owner: string(access.OwnerOf(ctx)), Ordered: true}
	if request.AcksTo.Address != soap.Anonymous {
		s.AcksTo = home.StoreEndpoint(request.AcksTo)
	}
	if request.AcksTo.Address == soap.None || proto.Size(s.AcksTo) > maxAcksToBytes {
		return "", soap.CreateSequenceRefused.Faultf("AcksTo must be an address that takes messages, of at most %d bytes", maxAcksToBytes)
	}
	if request.Expires > 0 {
		s.ExpiresAt = now.Add(request.Expires).UnixMilli()
	}
	s.prolong(nil, now)
	if err := cmp.Or(ss.room(), ss.home.Charge(ctx)); err != nil {
		return "", err
	} else if err := ss.home.Keep(ctx, sched.Default, s.save(now)); err != nil {
		return "", err
	}
	ss.count.Add(1)
	return s.Id, nil
}

func (ss *Sequences) close(ctx context.Context, id string, terminate bool) ([]soap.Ack, error) {
	s, done := ss.open(ctx, id, false)
	defer done()
	if s == nil {
		return nil, ss.unknown(id)
	}
	now := ss.home.Now()
	if s.Closed = true; terminate {
		s.EndsAt = now.UnixMilli()
	}
	if err := ss.shard.Do(s.save(now)); err != nil {
		return nil, err
	}
	if ss.catchUp(s) == nil && terminate {
		_ = ss.settle(s) // or the next leader does
	}
	return []soap.Ack{s.ack()}, nil
}
