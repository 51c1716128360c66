package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const (
	errandService = "services"
	// transferTime is how long an errand and its result may be on their way, beside the time of the call itself.
	transferTime = time.Minute
	// A larger call takes the lane of snapshots, where it holds up no message.
	bulkBytes = 256 << 10
)

// sendErrand has a home's leader, which may be this node, do an errand that takes up to some time. It tries once.
func (s *Services) sendErrand(ctx context.Context, home string, e *Errand, takes time.Duration) *Result {
	lane := peer.Data
	if len(e.GetCall().GetPacket().GetBody()) > bulkBytes {
		lane = peer.Bulk
	}
	stream, err := s.config.Node.Open(ctx, home, lane, errandService)
	if err != nil {
		return failure(Outcome_OUTCOME_NO_LEADER, err)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	r := new(Result)
	if errors.Join(stream.SetDeadline(time.Now().Add(takes+transferTime)), peer.Send(stream, e)) != nil || peer.Receive(stream, r) != nil {
		return failure(Outcome_OUTCOME_BROKEN, fmt.Errorf("its home %s has stopped answering", home))
	}
	return r
}

// runErrands serves other homes until stop is called, which does not wait for what is under way.
func (s *Services) runErrands() (stop func()) {
	listener := s.config.Node.Network.Listen(overlay.Service(s.config.Name, errandService))
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serveErrand(conn) // which ends with the stream, and the node waits for it if it does anything
		}
	})
	return func() {
		_ = listener.Close()
		accepting.Wait()
	}
}

func (s *Services) serveErrand(conn net.Conn) {
	defer conn.Close()
	e := new(Errand)
	if errors.Join(conn.SetDeadline(time.Now().Add(transferTime)), peer.Receive(conn, e)) != nil {
		return
	}
	r := failure(Outcome_OUTCOME_NO_LEADER, fmt.Errorf("the home %s is being handed over", s.config.Name))
	if done, err := s.config.Work.begin(); err == nil {
		defer done()
		defer context.AfterFunc(s.config.Work.lasting(), func() { _ = conn.Close() })()
		charge, release := s.config.Tab()
		defer release()
		if !s.over() {
			r = s.doErrand(s.config.Work.lasting(), e, charge)
		}
	}
	_ = errors.Join(conn.SetDeadline(time.Now().Add(transferTime)), peer.Send(conn, r)) // it fails only if the asker has gone
}

func (s *Services) doErrand(ctx context.Context, e *Errand, charge func(int64) error) *Result {
	switch what := e.What.(type) {
	case *Errand_Call:
		return s.execute(ctx, what.Call, charge)
	case *Errand_Page:
		return s.page(what.Page)
	case *Errand_Handover:
		s.takeOver(what.Handover)
		return &Result{Outcome: Outcome_OUTCOME_ANSWERED}
	}
	return failure(Outcome_OUTCOME_UNSENT, errors.New("only a later release knows that errand"))
}
