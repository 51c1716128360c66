package home

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
)

// A message that nobody wants stays in the home where it was published. So to
// know the latest one, or all topics, a home asks the others.

// CurrentMessage returns the payload of the latest message on a topic.
func (h *Home) CurrentMessage(ctx context.Context, topic wsn.Topic) (wsn.Element, error) {
	steps, _ := topic.Steps() // or it has no message
	if caller := access.Of(ctx); !caller.MayRead(steps) {
		return wsn.Element{}, denied(caller, "read", topic)
	}
	if err := h.config.Rules().Catalog.Check(steps); err != nil && !access.IsSystem(steps) {
		return wsn.Element{}, err
	}
	answers, silent := h.askAll(ctx, &Question{About: &Question_CurrentMessage{string(topic)}})
	var latest *Body
	for _, answer := range answers {
		if latest == nil || answer.Message.GetPublishedAt() > latest.PublishedAt {
			latest = answer.Message
		}
	}
	switch {
	case latest != nil:
		return latest.Payload.element(), nil
	case silent != "":
		return wsn.Element{}, fmt.Errorf("the home %s may have a message on that topic, and does not answer: %w", silent, ErrBusy)
	}
	return wsn.Element{}, wsn.NoCurrentMessageOnTopic.Faultf("nothing has been published on the topic %.200q", topic)
}

func (h *Home) others() []*manager.Group {
	return slices.DeleteFunc(h.config.Roster().Homes(), func(g *manager.Group) bool { return g.Name == h.config.Name })
}

// askAll returns this home's answer and those of the others, and names one that gave none.
func (h *Home) askAll(ctx context.Context, q *Question) (answers []*Answer, silent string) {
	answers = []*Answer{h.Answer(ctx, q)}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, p := range h.others() {
		asking.Go(func() {
			var answer *Answer
			if !h.config.Down(p.Name) {
				answer, _ = h.config.Ask(ctx, p.Name, q)
			}
			mu.Lock()
			defer mu.Unlock()
			if answer != nil {
				answers = append(answers, answer)
			} else {
				silent = p.Name
			}
		})
	}
	asking.Wait()
	return answers, silent
}

// Answer answers for this home alone.
func (h *Home) Answer(ctx context.Context, q *Question) *Answer {
	answer := new(Answer)
	switch about := q.About.(type) {
	case *Question_CurrentMessage:
		if data, ok := h.shard.Mailboxes.Latest(h.deed.CurrentMessages, []byte(about.CurrentMessage)); ok {
			answer.Message = new(Body)
			store.Must(proto.Unmarshal(data, answer.Message))
		}
	case *Question_Topics:
		for _, item := range h.shard.Mailboxes.List(h.deed.CurrentMessages, mailbox.Query{MaxCount: maxListedTopics, MaxBytes: currentMessagesQuota}) {
			answer.Names = append(answer.Names, string(item.Key))
		}
	case *Question_Name:
		if id := h.idOf(about.Name); h.route(id) != nil || h.findPullPoint(id) != nil {
			answer.Names = []string{id}
		}
	case *Question_Process:
		at := h.config.HomesOfProcess(about.Process)
		answer.Names = []string{at.Door, at.Coordinator}
	case *Question_Confirm:
		ctx, cancel := context.WithTimeout(ctx, exchange.ConfirmFor)
		defer cancel()
		answer.Names = h.Exchange.Confirm(ctx, h.versionWith(about.Confirm))
	}
	return answer
}
