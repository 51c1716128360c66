package soap

import "github.com/belfry-mq/belfry/wsn"

func (r *reader) subscribe() *Subscribe {
	const failed = wsn.SubscribeCreationFailed
	start, s := r.offset(), new(Subscribe)
	for range r.children {
		switch {
		case r.is(nsWSNT, "ConsumerReference") && r.first(s.Consumer.Address == "", failed):
			s.Consumer = *r.endpoint(failed)
		case r.is(nsWSNT, "Filter"):
			r.filter(s)
		case r.is(nsWSNT, "InitialTerminationTime"):
			s.Termination = r.termination(wsn.UnacceptableInitialTerminationTime)
		case r.is(nsWSNT, "SubscriptionPolicy"):
			r.policy(s)
		case r.is(nsBelfry, "Name"):
			s.Name = r.resourceName(failed)
		}
	}
	if s.Consumer.Address == "" {
		r.failf(start, failed, "the Subscribe has no ConsumerReference with a WS-Addressing 1.0 Address")
	}
	return s
}

// filter refuses what it does not know: to ignore a filter is to deliver
// messages that the subscriber asked not to get.
func (r *reader) filter(s *Subscribe) {
	for range r.children {
		switch {
		case !r.is(nsWSNT, "TopicExpression"):
			r.refuse(wsn.InvalidFilter, "filter")
		case r.room(len(s.Topics), maxTopicExpressions, wsn.SubscribeCreationFailed, "topic expressions"):
			expression, style := r.topicExpression()
			if len(s.Topics) == 0 {
				s.Style = style
			}
			s.Topics = append(s.Topics, expression)
		}
	}
}

func (r *reader) policy(s *Subscribe) {
	for range r.children {
		switch {
		case r.is(nsWSNT, "UseRaw"):
			s.UseRaw = true
		case r.is(nsBelfry, "MaxBatch"):
			s.MaxBatch = r.count(1, wsn.SubscribeCreationFailed)
		default:
			r.refuse(wsn.UnrecognizedPolicyRequest, "policy")
		}
	}
}

func (r *reader) subscribeResponse() *SubscribeResponse {
	start, response := r.offset(), new(SubscribeResponse)
	for range r.children {
		switch {
		case r.is(nsWSNT, "SubscriptionReference"):
			response.Subscription = *r.endpoint("")
		case r.is(nsWSNT, "CurrentTime"):
			response.CurrentTime = r.dateTime()
		case r.is(nsWSNT, "TerminationTime"):
			response.TerminationTime = r.dateTime()
		}
	}
	if response.Subscription.Address == "" {
		r.failf(start, "", "the SubscribeResponse has no SubscriptionReference with an Address")
	}
	return response
}

// renew insists on the time, so that a misspelt one does not ask for no end.
func (r *reader) renew() (renew *Renew) {
	start := r.offset()
	for range r.children {
		if r.is(nsWSNT, "TerminationTime") {
			renew = &Renew{Termination: r.termination(wsn.UnacceptableTerminationTime)}
		}
	}
	if renew == nil {
		r.failf(start, wsn.UnacceptableTerminationTime, "the Renew has no TerminationTime")
	}
	return renew
}

func (r *reader) renewResponse() *RenewResponse {
	response := new(RenewResponse)
	for range r.children {
		switch {
		case r.is(nsWSNT, "CurrentTime"):
			response.CurrentTime = r.dateTime()
		case r.is(nsWSNT, "TerminationTime"):
			response.TerminationTime = r.dateTime()
		}
	}
	return response
}
