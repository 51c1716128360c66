package soap

import "github.com/belfry-mq/belfry/wsn"

func (r *reader) createPullPoint() *CreatePullPoint {
	// Apache CXF's name for the same thing.
	create := &CreatePullPoint{Name: r.identifier(trim(r.attr(nsWSNT, "pullPointQueueName")), wsn.UnableToCreatePullPoint, "name")}
	for range r.children {
		switch {
		case r.is(nsBelfry, "Name"):
			create.Existing = r.flag("", "existing")
			create.Name = r.resourceName(wsn.UnableToCreatePullPoint)
		case r.is(nsBelfry, "InitialTerminationTime"):
			create.Termination = r.termination(wsn.UnacceptableInitialTerminationTime)
		case r.is(nsBelfry, "MessageLifetime"):
			r.lifetime(&create.Lifetimes, wsn.UnableToCreatePullPoint)
		}
	}
	return create
}

func (r *reader) createPullPointResponse() *CreatePullPointResponse {
	start, response := r.offset(), new(CreatePullPointResponse)
	for range r.children {
		if r.is(nsWSNT, "PullPoint") {
			response.PullPoint = *r.endpoint("")
		}
	}
	if response.PullPoint.Address == "" {
		r.failf(start, "", "the CreatePullPointResponse has no PullPoint with an Address")
	}
	return response
}

func (r *reader) getMessages() *GetMessages {
	const failed = wsn.UnableToGetMessages
	get := &GetMessages{Maximum: All}
	for range r.children {
		switch {
		case r.is(nsWSNT, "MaximumNumber"):
			get.Maximum = r.count(0, failed)
		case r.is(nsBelfry, "Wait"):
			get.Wait = r.period(failed)
		case r.is(nsBelfry, "Lease"):
			get.Receiver = r.identifier(trim(r.attr("", "receiver")), failed, "receiver")
			get.Lease = r.period(failed)
		case r.is(nsBelfry, "Acknowledge"), r.is(nsBelfry, "Reject"):
			if r.room(len(get.Settled), r.limits.Messages, failed, "settlements") {
				get.Settled = append(get.Settled, r.settlement())
			}
		}
	}
	return get
}

func (r *reader) settlement() Settlement {
	s := Settlement{Receipt: r.identifier(trim(r.attr("", "receipt")), wsn.UnableToGetMessages, "receipt")}
	if s.Receipt == "" {
		r.failf(r.offset(), wsn.UnableToGetMessages, "the %s has no receipt", r.Local())
	}
	if r.is(nsBelfry, "Reject") {
		s.Rejected, s.Reason = true, r.text()
	}
	return s
}
