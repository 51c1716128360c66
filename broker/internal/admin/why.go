package admin

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/routing/filter"
	"github.com/belfry-mq/belfry/sdk"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// inquiry follows the way of a message to a consumer, and notes all that could have stopped it.
type inquiry struct {
	resource.Question
	resource.Explanation
	home    *home.Home
	record  *home.Subscription
	message filter.Message
	// otherDead counts the dead letters on the topic whose payloads differ.
	otherDead int
}

func (a api) why(h *home.Home, r *http.Request) (any, error) {
	ctx := r.Context()
	if access.Of(ctx).Role >= access.ReadOnly { // it is a POST only to carry a payload
		ctx = access.Overseeing(ctx)
	}
	s, err := h.Subscription(ctx, mux.Vars(r)["id"])
	if err != nil {
		return nil, err
	}
	q := &inquiry{home: h, record: s}
	if err := q.read(r); err != nil {
		return nil, err
	}
	q.Subscription, q.Reasons, q.Notes = a.describeSubscription(h, s), []resource.Reason{}, []string{}
	found := q.search(ctx)
	if !found && (q.Topic != "" || q.Payload != "") {
		q.match(a.Rules().Accounts.Account(access.Owner(s.Owner)))
	}
	if q.delivery(); !found {
		q.routing(a.survey(ctx))
		q.losses()
	}
	if len(q.Reasons) == 0 && q.otherDead > 0 {
		q.blame("dead-lettered", "Look for it there: belfry dead-letter list", "It may be among the dead letters on that topic, spelt in another way.")
	}
	if q.Verdict = "none"; len(q.Reasons) > 0 {
		q.Verdict = q.Reasons[0].Cause
	}
	return q.Explanation, nil
}

func (q *inquiry) read(r *http.Request) (err error) {
	if err := readObject(r, &q.Question, `{"topic": "orders/created"}`); err != nil {
		return err
	}
	if q.message.Topic, err = wsn.Topic(q.Topic).Steps(); err != nil {
		return problem{err, http.StatusBadRequest}
	}
	if q.Topic = string(wsn.TopicOf(q.message.Topic...)); q.Payload == "" {
		return nil
	}
	payload := []byte(q.Payload)
	if !strings.HasPrefix(strings.TrimSpace(q.Payload), "<") {
		payload = sdk.Text("", q.Payload).Payload.XML
	}
	if q.message.Payload.XML, err = xml.RootOfUTF8(bytes.TrimSpace(payload)); err != nil {
		return problemf(http.StatusBadRequest, "the payload: %v", err)
	}
	return nil
}

func (q *inquiry) blame(cause, advice, format string, args ...any) {
	q.Reasons = append(q.Reasons, resource.Reason{Cause: cause, Detail: fmt.Sprintf(format, args...), Advice: advice})
}

func (q *inquiry) note(format string, args ...any) {
	q.Notes = append(q.Notes, fmt.Sprintf(format, args...))
}

// match tries the message on the subscription, as its home would if it were published now.
func (q *inquiry) match(owner *access.Account) {
	s, topic := q.Subscription, cmp.Or(q.Topic, "no topic")
	if !q.home.Selecting(q.message.Topic)[s.ID] {
		q.blame("no-match", q.adviseOnTopics(), "It asks for %s, which does not select %s.", cmp.Or(strings.Join(s.Topics, " and "), "all but the system topics"), topic)
		return
	}
	if !owner.MayRead(q.message.Topic) {
		q.blame("forbidden", "Give the account the right to subscribe to it.", "Its owner %s may not read %s.", s.Owner, topic)
	}
	filters := strings.Join(s.Filters, " and ")
	switch passes, err := q.home.Passes(q.record, &q.message); {
	case err != nil:
		q.blame("filter-error", "Such a message goes to the dead letters.", "Its filter %s cannot be applied: %v.", filters, err)
	case !passes:
		q.blame("filter-false", "Check the filter's names and namespaces.", "Its filter %s is false for this message.", filters)
	case q.Payload == "" && slices.ContainsFunc(q.record.Request().Queries, func(query soap.Query) bool { return query.About == soap.AboutMessage }):
		q.note("It gets only the messages that pass its filter %s. Give the payload to have that tried.", filters)
	case slices.ContainsFunc(q.record.Request().Queries, func(query soap.Query) bool { return query.About == soap.BySQL || query.About == soap.ByTags }):
		q.note("It gets only the messages whose properties pass its %s. A number is never equal to text.", filters)
	}
}

// adviseOnTopics knows the two usual mistakes.
func (q *inquiry) adviseOnTopics() string {
	filed := q.home.Filed(q.record.Id)
	switch {
	case access.IsSystem(q.message.Topic):
		return "To get a system topic, a subscription must name its namespace."
	case len(filed) != 1 || len(q.message.Topic) == 0:
		return ""
	case filed[0].WithSubtopics().Matches(q.message.Topic):
		return `A topic does not include those below it: ask for "TOPIC//." to get them.`
	}
	for _, path := range filed[0].Paths() {
		respelt := slices.Clone(q.message.Topic)
		for i := range respelt {
			respelt[i].Space = path.Space
		}
		if filed[0].Matches(respelt) {
			return "Only the namespaces differ."
		}
	}
	return ""
}

// stamp writes a time for a sentence.
func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
