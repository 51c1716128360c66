package home

import (
	"context"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// maxHastyBytes bounds what has been acknowledged and not yet committed. Beyond that, best-effort messages wait as any other.
const maxHastyBytes = 32 << 20

// publication is a command in the making, and the memory of its bodies. It must be stored, or else closed.
type publication struct {
	shard.Command
	bodies *buffers.Buffer
	copies int
	// hasty says that all its messages are best-effort, and archived that some go to an archive.
	hasty, archived bool
	// filling says that it shares the lock of that name.
	filling bool
	// keepsID has the places of the messages whose ids are given.
	keepsID map[int]bool
	finally []func()
}

func newPublication(messages []soap.Notification) *publication {
	const aroundPayload = 256
	size := 0
	for i := range messages {
		size += aroundPayload + len(messages[i].Payload.XML) + len(messages[i].Payload.Namespaces)
	}
	return &publication{bodies: buffers.Get(size)}
}

// keepID is for the message that is added next.
func (p *publication) keepID() {
	if p.keepsID == nil {
		p.keepsID = map[int]bool{}
	}
	p.keepsID[len(p.Publish)] = true
}

func (p *publication) add(ctx context.Context, n *soap.Notification, body *Body, message *shard.Message) {
	message.PublishedAt, message.Key = body.publishedMs(), []byte(n.Topic)
	if n.Key != "" {
		body.Once = scoped(ctx, "key", n.Key)
	}
	if body.Once != nil {
		message.Once = &shard.Once{Key: body.Once, Number: 1}
	}
	if len(message.Mailboxes)+len(message.Unfit) > 0 {
		start := len(p.bodies.B)
		p.bodies.B = store.Append(p.bodies.B, body)
		message.Body = p.bodies.B[start:]
	}
	p.Publish = append(p.Publish, message)
}

func (p *publication) close() {
	p.bodies.Free()
	for _, f := range p.finally {
		f()
	}
}

func (h *Home) store(ctx context.Context, session soap.Session, p *publication) (repeats int, err error) {
	size := int64(len(p.bodies.B))
	pending, done, err := h.submit(ctx, session, p)
	if err != nil {
		p.close()
		return 0, err
	}
	finish := func() (int, error) {
		defer p.close()
		defer done()
		result, err := pending.Wait()
		return result.Repeats, err
	}
	const aroundRequest = 1024
	if !p.hasty || pending.Ended() {
		return finish()
	} else if h.hasty.Add(size+aroundRequest) > maxHastyBytes {
		defer h.hasty.Add(-size - aroundRequest)
		return finish()
	}
	go func() {
		defer h.hasty.Add(-size - aroundRequest)
		if _, err := finish(); err != nil {
			h.config.Log.Debug("best-effort messages may be lost", "cause", err)
		}
	}()
	return 0, nil
}

func (h *Home) submit(ctx context.Context, session soap.Session, p *publication) (_ *shard.Pending, done func(), err error) {
	if err := h.paces.charge(access.Of(ctx), len(p.Publish)); err != nil {
		return nil, nil, err
	}
	if done, err = h.makeRoom(ctx, p.Lane(), int64(len(p.bodies.B))); err != nil {
		return nil, nil, err
	}
	if session.ID != "" {
		p.Once = &shard.Once{Key: scoped(ctx, "session", session.ID), Number: session.Number}
	}
	if p.archived {
		return h.submitInOrder(p), done, nil
	}
	return h.shard.Submit(&p.Command), done, nil
}
