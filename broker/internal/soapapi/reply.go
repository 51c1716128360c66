package soapapi

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/soap"
)

// refuse answers with the fault that err stands for, and returns its status.
func (c *call) refuse(w http.ResponseWriter, err error) (status int) {
	var below httpFault
	var fault *wsn.Fault
	switch status = c.config.Gate.Status(err, c.request, w.Header()); {
	case errors.As(err, &below):
		fault, status = below.Fault, below.status
	case errors.As(err, &fault):
	case status != 0:
		fault = &wsn.Fault{Code: wsn.Receiver, Reason: err.Error()}
	default: // the home is busy, or between two leaders
		fault = &wsn.Fault{Code: wsn.Receiver, Reason: err.Error(), OutcomeUnknown: errors.Is(err, cluster.ErrOutcomeUnknown)}
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", http.MethodPost)
	}
	if fault.Time.IsZero() {
		fault.Time = c.config.Now()
	}
	if c.Envelope == nil {
		c.Envelope = &soap.Envelope{Version: soap.VersionOf(c.request.Header.Get("Content-Type"))}
	}
	reply := c.Reply(&soap.Fault{Fault: fault})
	if c.port.onvif {
		reply = c.asONVIF(*fault, status)
	}
	// A 202 to what may have been a Notify would pass for an acknowledgement.
	mustShow := status != 0 || c.Operation == "" || c.Operation == "Notify"
	if !mustShow {
		return c.reply(w, reply)
	}
	elsewhere := *reply
	status, reply.Header.To = cmp.Or(status, reply.Status()), ""
	if c.Header.FaultTo != nil && status != http.StatusServiceUnavailable && c.config.Client.Allows(c.ctx, elsewhere.Header.To) == nil {
		w.Header().Set("Connection", "close")
		defer c.post(w, &elsewhere)
	}
	c.write(w, reply, status)
	return status
}

// reply sends an envelope where the request has asked for it, and returns the HTTP status.
func (c *call) reply(w http.ResponseWriter, reply *soap.Envelope) int {
	switch to := reply.Header.To; {
	case to == soap.None:
	case to == "" || c.config.Client.Allows(c.ctx, to) != nil || c.repliesToConsumer(to):
		reply.Header.To = ""
		c.write(w, reply, reply.Status())
		return reply.Status()
	default:
		w.Header().Set("Connection", "close") // or its next request would wait for this reply
		defer c.post(w, reply)
	}
	w.Header().Set("Content-Length", "0")
	w.WriteHeader(http.StatusAccepted)
	return http.StatusAccepted
}

// repliesToConsumer knows the clients that put their consumer into ReplyTo, and
// yet wait for the HTTP response.
func (c *call) repliesToConsumer(to string) bool {
	subscribe, ok := c.Body.(*soap.Subscribe)
	return !c.config.Limits.Strict && c.Operation == "Subscribe" && (!ok || subscribe.Consumer.Address == to)
}

func (c *call) write(w http.ResponseWriter, reply *soap.Envelope, status int) {
	// It fails only on a connection that is closed, and so will the write.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(c.config.BodyTimeout))
	reply.WritePacked(w, status, soap.AcceptsGzip(c.request.Header))
}

// postTries is how often a reply is sent to the address in ReplyTo or FaultTo.
const postTries = 3

// post ends the HTTP response, and sends a reply as a request of its own. It does
// so in the handler, so that the limits on connections and memory bound these too.
func (c *call) post(w http.ResponseWriter, reply *soap.Envelope) {
	_ = http.NewResponseController(w).Flush() // the reply is due even if the client has gone
	reply.Header.MessageID = soap.UUID([16]byte(c.config.Random(16)))
	for try := 1; ; try++ {
		response, _, err := c.config.Client.Post(c.config.Running, reply)
		if err == nil && response.StatusCode/100 == 2 {
			return
		}
		if err == nil {
			err = errors.New(response.Status)
		}
		if try == postTries || retry.Wait(c.config.Running, time.Duration(try)*time.Second) != nil {
			c.config.Log.Warn("could not send a reply", "to", access.WithoutSecrets(reply.Header.To), "cause", err)
			return
		}
	}
}

// keepInert keeps a browser from running what somebody else has written.
func keepInert(header http.Header) {
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
}
