package link

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const questionService = "question"

// Answer has a home answer the others' questions, until stop is called.
func Answer(node *overlay.Node, h *home.Home) (stop func()) {
	return node.Offer(h.Exchange.Name, questionService, peer.Answering(func(ctx context.Context, _ *peer.Stream, q *home.Question) (*home.Answer, error) {
		if answer := h.Answer(ctx, q); !h.Ended() {
			return answer, nil
		}
		return nil, cluster.ErrNotLeader
	}))
}

// Ask puts a question to a home's leader.
func Ask(ctx context.Context, node *overlay.Node, name string, q *home.Question) (*home.Answer, error) {
	answer := new(home.Answer)
	if err := node.Call(ctx, name, questionService, q, answer); err != nil {
		return nil, err
	}
	return answer, nil
}
