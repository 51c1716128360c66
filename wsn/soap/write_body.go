package soap

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

func (w *writer) notifications(list []Notification) {
	var before, after span // what is around the last payload
	for i := range list {
		n, start := &list[i], len(w.buf)
		if i > 0 && n.framedLike(&list[i-1]) {
			w.buf = append(w.buf, w.buf[before.start:before.end]...)
			w.buf = append(append(w.buf, n.Payload.XML...), w.buf[after.start:after.end]...)
			continue
		}
		w.markup("<wsnt:NotificationMessage>")
		w.endpoint("wsnt:SubscriptionReference", n.Subscription)
		if n.Topic != "" {
			w.topics("wsnt:Topic", topics.Spell(n.Topic, n.Style))
		}
		w.endpoint("wsnt:ProducerReference", n.Producer)
		payload := w.enclose("wsnt", "Message", "", n.Payload)
		w.markup("</wsnt:NotificationMessage>")
		before, after = span{start, payload.start}, span{payload.end, len(w.buf)}
	}
}

// framedLike reports whether two messages surely differ in nothing but their payloads' XML, as neighbours mostly do.
func (n *Notification) framedLike(o *Notification) bool {
	return n.Topic == o.Topic && n.Style == o.Style && n.Payload.Namespaces == o.Payload.Namespaces &&
		sameEndpoint(n.Subscription, o.Subscription) && sameEndpoint(n.Producer, o.Producer)
}

func sameEndpoint(a, b *wsn.Endpoint) bool {
	return a == b || a != nil && b != nil && a.Address == b.Address && len(a.Parameters)+len(a.Metadata)+len(b.Parameters)+len(b.Metadata) == 0
}

func (w *writer) topics(name string, spelling topics.Spelling) {
	w.markup("<", name)
	for _, b := range spelling.Bindings {
		w.buf = xml.AppendDeclaration(w.buf, b.Prefix, b.Space)
	}
	w.markup(` Dialect="`, spelling.Dialect.URI(), `">`)
	w.text(spelling.Text)
	w.markup("</", name, ">")
}

func (w *writer) getCurrentMessage(get *GetCurrentMessage) {
	w.topics("wsnt:Topic", topics.Spell(get.Topic, topics.Style{}))
}

func (w *writer) subscribe(s *Subscribe) {
	w.endpoint("wsnt:ConsumerReference", &s.Consumer)
	w.filter("wsnt:Filter", s)
	if !s.Termination.never() {
		w.leaf("wsnt:InitialTerminationTime", "", s.Termination.text())
	}
	w.policy(s)
	w.optional("belfry:Name", bindBelfry, s.Name)
}

func (w *writer) filter(name string, s *Subscribe) {
	if len(s.Topics)+len(s.Queries) == 0 {
		return
	}
	w.markup("<", name, ">")
	for _, expression := range s.Topics {
		w.topics("wsnt:TopicExpression", expression.Spell(s.Style))
	}
	for _, q := range s.Queries {
		w.query(q)
	}
	w.markup("</", name, ">")
}

func (w *writer) policy(s *Subscribe) {
	before := len(w.buf)
	w.markup("<wsnt:SubscriptionPolicy>")
	empty := len(w.buf)
	if s.Subtopics != nil {
		w.leaf("belfry:IncludeSubtopics", bindBelfry, strconv.FormatBool(*s.Subtopics))
	}
	if s.UseRaw {
		w.markup("<wsnt:UseRaw/>")
	}
	if s.CloudEvents {
		w.markup("<belfry:CloudEvents" + bindBelfry + "/>")
	}
	if s.MaxBatch > 0 {
		w.leaf("belfry:MaxBatch", bindBelfry, strconv.Itoa(s.MaxBatch))
	}
	w.lifetimes(s.Lifetimes)
	if s.Gzip {
		w.markup("<belfry:Gzip" + bindBelfry + "/>")
	}
	w.optional("belfry:Reliable", bindBelfry, string(s.Reliable))
	if s.ReorderWindow > 0 {
		w.leaf("belfry:ReorderWindow", bindBelfry, xsd.DurationOf(s.ReorderWindow).String())
	}
	if !s.Start.Since.IsZero() {
		w.leaf("belfry:Since", bindBelfry, s.Start.Since.UTC().Format(time.RFC3339Nano))
	}
	if w.optional("belfry:After", bindBelfry, s.Start.After); len(w.buf) == empty {
		w.buf = w.buf[:before]
		return
	}
	w.markup("</wsnt:SubscriptionPolicy>")
}

func (w *writer) lifetimes(lifetimes Lifetimes) {
	for _, class := range slices.Sorted(maps.Keys(lifetimes)) {
		w.markup("<belfry:MessageLifetime" + bindBelfry)
		w.attr("class", class)
		w.markup(">", xsd.DurationOf(lifetimes[class]).String(), "</belfry:MessageLifetime>")
	}
}

func (w *writer) currentTime(t time.Time) {
	if !t.IsZero() {
		w.leaf("wsnt:CurrentTime", "", xsd.FormatDateTime(t))
	}
}

// end appends a termination time, which is nil for never.
func (w *writer) end(name string, t Termination) {
	if t.never() {
		w.markup("<", name, nilAttr+"/>")
		return
	}
	w.leaf(name, "", t.text())
}

func (w *writer) createPullPoint(create *CreatePullPoint) {
	attrs := bindBelfry
	if create.Existing {
		attrs += ` existing="true"`
	}
	w.optional("belfry:Name", attrs, create.Name)
	if !create.Termination.never() {
		w.leaf("belfry:InitialTerminationTime", bindBelfry, create.Termination.text())
	}
	w.lifetimes(create.Lifetimes)
}

func (w *writer) getMessages(get *GetMessages) {
	if get.Maximum >= 0 {
		w.leaf("wsnt:MaximumNumber", "", strconv.Itoa(get.Maximum))
	}
	if get.Wait > 0 {
		w.leaf("belfry:Wait", "", xsd.DurationOf(get.Wait).String())
	}
	if get.Lease != 0 || get.Receiver != "" {
		w.markup("<belfry:Lease")
		w.attr("receiver", get.Receiver)
		w.markup(">", xsd.DurationOf(get.Lease).String(), "</belfry:Lease>")
	}
	for _, s := range get.Settled {
		w.settlement(s)
	}
}

func (w *writer) settlement(s Settlement) {
	if !s.Rejected {
		w.markup("<belfry:Acknowledge")
		w.attr("receipt", s.Receipt)
		w.markup("/>")
		return
	}
	w.markup("<belfry:Reject")
	w.attr("receipt", s.Receipt)
	w.markup(">")
	w.text(s.Reason)
	w.markup("</belfry:Reject>")
}
