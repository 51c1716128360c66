package main

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestToNameAServiceIsNoWayRoundItsIntermediaries(t *testing.T) {
	t.Parallel()
	n, s, filter := serve(t, adminFlags(t)...).asAdmin(), openVendor(t, "a"), openVendor(t, "filter")
	filter.behave(func(w http.ResponseWriter, _ visit) bool {
		respond(w, http.StatusInternalServerError, "", soldOut)
		return true
	})
	n.advertise("shop", s.url(), `"terms": {"via": ["`+filter.url()+`?key=secret"]}`)
	caller := n.addAccount("caller", `"call": ["shop"]`)
	faults(caller.With(Element("belfry:Path", Element("belfry:Via", "shop"))), n.service("shop"), "<t:Order>1</t:Order>", "", false, "sold out")
	filter.expect("1")
	s.expect()
	Equal(t, "what the caller sees", api[services.Details](caller, "/services/shop").Terms.Via, filter.url())
}

func TestAnAnswerThatMayFollowAnExecutionIsNotRepeated(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url())
	n.advertise("shop", s.url()+"2")
	s.behave(func(w http.ResponseWriter, v visit) bool {
		if v.text == "303" {
			w.WriteHeader(http.StatusSeeOther)
		} else {
			respond(w, http.StatusServiceUnavailable, "", soldOut)
		}
		return true
	})
	faults(n.Client, n.service("shop"), "<t:Order>303</t:Order>", wsn.ServiceFailed, true, "HTTP 303")
	contains(t, "the reply", string(n.Post(n.service("shop"), "<t:Order>503</t:Order>").Doc), "sold out")
	s.expect("303", "503")
}

func TestACallThatIsTurnedAwayHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url())
	s.behave(func(w http.ResponseWriter, v visit) bool {
		if v.text == "odd" {
			w.WriteHeader(http.StatusNotFound)
		}
		return v.text == "odd"
	})
	n.Accepted(n.service("shop"), "<t:Log>odd</t:Log>")
	n.Accepted(n.service("shop"), "<t:Log>plain</t:Log>")
	s.expect("odd", "odd", "odd", "odd", "odd", "plain")
	contains(t, "the dead letter", api[page[deadLetter]](n, n.awaitQueue("shop", 0, 1)+"/dead-letters").Items[0].Reason, "takes this call", "404")
}

func TestAReplyThatIsOwedPassesTheLimits(t *testing.T) {
	t.Parallel()
	n, s := serve(t, "--max-subscriptions", "1", "--max-request", "1MiB", "--max-bytes-in-flight", "2MiB"), openVendor(t, "a")
	n.advertise("shop", s.url(), `"terms": {"parallel": 4}`)
	hold, release := holding(t)
	s.behave(func(w http.ResponseWriter, v visit) bool {
		hold(w, v)
		respond(w, http.StatusOK, "", Element("t:Answer", strings.Repeat("x", 700<<10)))
		return true
	})
	caller := NewConsumer(t, nil)
	for _, id := range Numbers(0, 4) {
		n.With(replyTo(id, caller.URL+"/"+id)).Accepted(n.service("shop"), "<t:Order/>")
	}
	s.await(4)
	release()
	waittest.For(t, "the replies", func() bool { return len(caller.Deliveries()) == 4 })
	n.awaitQueue("shop", 0, 0)
	contains(t, "a further address", string(n.With(replyTo("5", caller.URL+"/5")).Post(n.service("shop"), "<t:Order/>").Doc), "limit of 1 subscriptions")
	faults(n.With(replyTo("6", n.URL+"/wsn/pullpoints/nope")), n.service("shop"), "<t:Order/>", wsn.InvalidAddressingHeader, false, "never was")
}

func TestASignedReplyIsNotShared(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url(), `"terms": {"cache": {"get": "1h"}}`)
	hold, release := holding(t)
	s.behave(func(w http.ResponseWriter, v visit) bool {
		hold(w, v)
		signature := strings.Replace(usernameToken("a", "b"), "</Security>", "<Signature/></Security>", 1)
		respond(w, http.StatusOK, signature+Element("wsa:RelatesTo", XPath(t, []byte(v.doc), "string(//wsa:MessageID)")[0]), "<t:Answer/>")
		return true
	})
	var calls sync.WaitGroup
	for _, id := range Numbers(0, 8) {
		calls.Go(func() {
			reply, err := n.Try(n.service("shop"), n.With(Element("wsa:MessageID", id)).Envelope("<t:Get/>"))
			if err != nil || !strings.Contains(string(reply.Doc), ">"+id+"</wsa:RelatesTo>") {
				t.Errorf("call %s got %s, %v", id, reply.Doc, err)
			}
		})
	}
	s.await(1)
	release()
	calls.Wait()
}

func TestTheQueuesOfInstancesThatHaveGoneAreRemoved(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	for i, path := range []string{"1", "2", "3"} {
		id := n.advertise("shop", s.url()+path)
		n.Accepted(n.service("shop")+"?instance="+id, "<t:Log/>")
		s.await(i + 1)
		waittest.For(t, "one empty queue", func() bool {
			all := api[services.Details](n, "/services/shop").Mailboxes
			return len(all) == 1 && all[0].Backlog == 0
		})
		n.run("", "service", "withdraw", id).succeeds()
	}
}

func TestAGivenWSDLCountsWhileItsInstanceIsAdvertised(t *testing.T) {
	t.Parallel()
	n, s, dir := serve(t), openVendor(t, "a"), t.TempDir()
	other := write(t, dir+"/other.wsdl", strings.NewReplacer(`name="log"`, `name="other"`, ` schemaLocation="types/shop.xsd"`, "").Replace(shopWSDL))
	n.advertise("shop", s.url())
	contains(t, "the warning", n.run("", "service", "advertise", "shop", s.url()+"2", "--wsdl", other).saidAll(), "lacks log")
	contains(t, "the output", n.run("", "service", "advertise", "shop", s.url()).succeeds(), "get, order, other")
	n.run("", "service", "withdraw", n.advertise("shop", s.url()+"2")).succeeds()
	contains(t, "the output", n.run("", "service", "advertise", "shop", s.url()).succeeds(), "get, order, log")
	n.run("", "service", "advertise", "shop", s.url()+"?WSDL").fails("leave out ?wsdl")
}

func TestTheStatusNamesAServiceThatTakesNoCalls(t *testing.T) {
	t.Parallel()
	n, s := serve(t), openVendor(t, "a")
	n.advertise("shop", s.url(), `"terms": {"via": ["archve"]}`)
	n.awaitProblem("service-down", "via archve, which is not advertised")
	n.patch("/services/shop", `{"via": []}`)
	n.awaitWellness()
	s.close()
	n.Accepted(n.service("shop"), "<t:Log/>")
	n.awaitProblem("service-down", "no live instance for its waiting calls (1)")
	s.open()
	n.awaitWellness()
}
