package health

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

// Reporter says how a node is doing, and asks the others.
type Reporter struct {
	Node    *overlay.Node
	Watches *Watches
	Clock   *Clock
	// Certificates returns the node's own.
	Certificates func() []Certificate
}

// Certificate is one that must not end while it is in use.
type Certificate struct {
	// For says who is shown it, and Advice how it is renewed.
	For, Advice  string
	Signed, Ends time.Time
}

// Ending reports whether less than a quarter of its life, and less than 21 days, is left.
func (c Certificate) Ending(now time.Time) bool {
	return c.Ends.Sub(now) < min(c.Ends.Sub(c.Signed)/4, 21*24*time.Hour)
}

const reportService = "health"

// Serve answers the other nodes until ctx ends.
func (r Reporter) Serve(ctx context.Context) {
	defer r.Node.Network.Serve(reportService, answering(r.report))()
	defer r.Node.Network.Serve(sightingService, answering(func() *Sighting { return sight(r.Node) }))()
	r.Clock.keep(ctx, r.Node)
}

func answering[M proto.Message](answer func() M) peer.Handler {
	return peer.Answering(func(context.Context, *peer.Stream, *emptypb.Empty) (M, error) { return answer(), nil })
}

func (r Reporter) report() *Report {
	found, now := findings{}, time.Now()
	for _, c := range r.Certificates() {
		name := fmt.Sprintf("the certificate of %s for %s", r.Node.Self().GetName(), c.For)
		if left := c.Ends.Sub(now); left < 0 {
			found.add(certificateOver, &Case{What: fmt.Sprintf("%s ended %s ago", name, about(-left)), Advice: c.Advice})
		} else if c.Ending(now) {
			found.add(certificateOld, &Case{What: fmt.Sprintf("%s ends in %s", name, about(left)), Advice: c.Advice})
		}
	}
	if complaint := r.Clock.complaint(); complaint != "" {
		found.add(clockOff, &Case{What: fmt.Sprintf("the clock of %s is %s", r.Node.Self().GetName(), complaint)})
	}
	return &Report{Shards: r.Watches.Checkups(), Findings: found.list()}
}

// Gather returns the reports of all nodes, with nil for those that do not answer in time.
func (r Reporter) Gather(ctx context.Context) []*Report {
	others := slices.DeleteFunc(slices.Clone(r.Node.Roster().Nodes), func(n *manager.Node) bool { return n.Id == r.Node.Network.ID })
	return append(askEach[Report](ctx, r.Node, others, reportService), r.report())
}

// askEach asks some nodes at once. It has nil for each that does not answer.
func askEach[A any, Answer interface {
	*A
	proto.Message
}](ctx context.Context, node *overlay.Node, nodes []*manager.Node, service string) []Answer {
	answers := make([]Answer, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() {
			patience := askFor
			if node.Dead(n.Id) { // it may be back, but is not worth waiting for
				patience /= 10
			}
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			if answer := Answer(new(A)); node.Network.Call(ctx, n.Id, peer.Control, service, new(emptypb.Empty), answer) == nil {
				answers[i] = answer
			}
		})
	}
	asking.Wait()
	return answers
}
