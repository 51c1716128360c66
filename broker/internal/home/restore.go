package home

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/store/mailbox"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
)

// Resources returns those of a replica, by their mailboxes. A PullPoint's is lower than those that feed it.
func Resources(r shard.Reader) map[mailbox.ID]*Resource {
	resources := map[mailbox.ID]*Resource{}
	for p := range shard.Records[PullPoint](r, pullPointPrefix, "") {
		if p.Limits == nil { // a topic's archive is sorted by time, and can take no older messages
			resources[p.Mailbox] = &Resource{Kind: &Resource_PullPoint{p}}
		}
	}
	for s := range shard.Records[Subscription](r, subscriptionPrefix, "") {
		if resources[s.Mailbox] = (&Resource{Kind: &Resource_Subscription{s}}); s.Intake != 0 {
			resources[s.Intake] = proto.CloneOf(resources[s.Mailbox])
		}
	}
	return resources
}

// Labelled returns a stored body with the label of its item written in, so that it can go to another mailbox.
func Labelled(stored, storedLabel []byte) []byte {
	if storedLabel == nil {
		return stored
	}
	body, label := new(Body), new(Label)
	store.Must(proto.Unmarshal(stored, body))
	store.Must(proto.Unmarshal(storedLabel, label))
	if body.Subscription = StoreEndpoint(&wsn.Endpoint{Address: label.Address}); label.Style != nil {
		body.Style = label.Style
	}
	return store.Encode(body)
}

// Restore returns the mailbox here of a resource that an earlier incarnation had, or 0 if
// that has ended. One that this incarnation has never heard of is made again, at its old address.
func (h *Home) Restore(r *Resource) (id mailbox.ID, made bool, err error) {
	if p := r.GetPullPoint(); p != nil {
		return h.restorePullPoint(p)
	}
	return h.restoreSubscription(r.GetSubscription())
}

func (h *Home) restorePullPoint(p *PullPoint) (mailbox.ID, bool, error) {
	defer h.turns.Take(p.Id)()
	if ours := h.readPullPoint(p.Id); ours != nil || h.ended(p.EndsAt) || h.hasHad(p.Mailbox) {
		return ours.GetMailbox(), false, nil
	}
	h.pullPointCount.Add(1)
	former := p.Mailbox
	p.Mailbox = h.shard.NewMailbox()
	return p.Mailbox, true, h.noteRestored(former, h.savePullPoint(p))
}

func (h *Home) restoreSubscription(s *Subscription) (mailbox.ID, bool, error) {
	defer h.turns.Take(s.Id)()
	if ours := h.readSubscription(s.Id); ours != nil || h.ended(s.EndsAt) || h.hasHad(s.Mailbox) {
		return ours.GetMailbox(), false, nil
	}
	if s.ForwardTo != 0 {
		if s.ForwardTo = h.readPullPoint(s.Terms.GetPullPoint()).GetMailbox(); s.ForwardTo == 0 {
			return 0, false, nil
		}
	}
	h.subscriptionCount.Add(1)
	former := s.Mailbox
	s.Mailbox, s.Intake, s.Replay = h.shard.NewMailbox(), 0, nil
	return s.Mailbox, true, h.noteRestored(former, h.saveSubscription(s))
}

func restoredKey(former mailbox.ID) string { return fmt.Sprint(restoredPrefix, former) }

// hasHad reports whether the home has inherited or restored the resource of a mailbox, so that its absence means its end.
func (h *Home) hasHad(former mailbox.ID) bool {
	return h.shard.Mailboxes.Summary().HasHad(former) || h.shard.Record(restoredKey(former), new(wrapperspb.BoolValue))
}

func (h *Home) noteRestored(former mailbox.ID, err error) error {
	if err != nil {
		return err
	}
	c := new(shard.Command)
	c.Put(restoredKey(former), wrapperspb.Bool(true))
	return h.shard.Do(c)
}

// CheckBody says why bytes from outside the store cannot be a stored body.
func CheckBody(stored []byte) error {
	body := new(Body)
	if err := proto.Unmarshal(stored, body); err != nil || len(body.Id) != 16 || body.Payload == nil {
		return errors.New("a message is unreadable")
	}
	_, err := wsn.Topic(body.Topic).Steps()
	return err
}

// Check is CheckBody for a record.
func (x *Resource) Check() error {
	s := x.GetSubscription()
	if x.GetPullPoint() != nil {
		return nil
	} else if s.GetTerms() == nil || s.Label == nil || s.Manner == nil || s.Consumer == nil {
		return errors.New("a subscription is incomplete")
	}
	_, err := filter.Compile(s.Terms.queries(), s.Terms.Subtopics)
	for _, text := range s.Terms.Topics {
		_, parseErr := topics.ParseText(text)
		err = errors.Join(err, parseErr)
	}
	return err
}
