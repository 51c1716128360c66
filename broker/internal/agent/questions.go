package agent

import (
	"context"

	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cluster/peer"
)

const questionService = "agent-question"

func (a *Agents) ask(ctx context.Context, at string, q *Question) (*Reply, error) {
	reply := new(Reply)
	return reply, a.config.Node.Call(ctx, at, questionService, q, reply)
}

func (a *Agents) respond(ctx context.Context, _ *peer.Stream, q *Question) (reply *Reply, err error) {
	w, reply := a.worker(ParseName(q.Agent)), new(Reply)
	switch about := q.About.(type) {
	case *Question_Left:
		reply.Left, err = w.hasLeft(about.Left)
	case *Question_Call:
		return a.handOver(ctx, about.Call)
	case *Question_Census:
		w.turn.Lock()
		defer w.turn.Unlock()
		reply.Census, err = w.census()
	case *Question_Recall:
		if at := a.Where(w.Name).Home; at == a.config.Name && at != w.Origin {
			err = a.Move(ctx, w.Name, w.Origin, &Reason{Cause: workflow.ForDeletion}, nil)
		}
	}
	return reply, err
}
