package service

import (
	"cmp"
	"net/http"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// archiveRequest keeps the message as it is now. A call that cannot be archived is not made.
func (j *journey) archiveRequest() error {
	j.id = cmp.Or(j.id, j.newID())
	return j.archive("Request", j.message.Doc, j.message.ContentType)
}

// archiveReply does nothing unless the request has been archived. The call has been executed, so its reply goes out in any case.
func (j *journey) archiveReply(reply *Reply) {
	if j.id == "" || len(reply.Body) == 0 {
		return
	}
	if err := j.archive("Reply", reply.Body, reply.Header.Get("Content-Type")); err != nil {
		j.config.Log.Warn("could not archive a reply", "service", j.contract.name, "call", j.id, "cause", err)
	}
}

func (j *journey) archive(element string, doc []byte, contentType string) error {
	id, err := j.home.OwnPullPoint(archiveRole+":"+j.contract.name, true)
	if err != nil {
		return err
	}
	payload := []byte("<belfry:" + element + ` xmlns:belfry="` + access.SystemSpace + `" call="` + j.id + `" caller="`)
	payload = append(xml.AppendAttr(payload, j.header.Get(services.CallerHeader)), `">`...)
	payload = append(append(payload, payloadOf(doc, contentType).XML...), "</belfry:"+element+">"...)
	m := wsn.Message{Topic: access.ServiceTopic(j.contract.name, access.Archive), Payload: wsn.Element{XML: payload}}
	return j.home.Deposit(home.AsBroker, home.Deposit{Message: m, PullPoint: id, Published: true}, nil)
}

// payloadOf returns the Envelope of a message, or a Parcel if it has more than that can hold, or is no XML.
func payloadOf(doc []byte, contentType string) wsn.Element {
	if envelope, err := soap.EnvelopeIn(doc, contentType); err == nil {
		return wsn.Element{XML: envelope}
	}
	return services.Parcel{Header: http.Header{"Content-Type": {contentType}}, Body: doc}.Payload()
}
