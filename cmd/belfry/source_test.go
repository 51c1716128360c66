package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	documents "github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/cmd/internal/rig/camera"
	"github.com/belfry-mq/belfry/wsn"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

func TestASourceIsAddedShownChangedAndDeleted(t *testing.T) {
	t.Parallel()
	n, c := serve(t), startCamera(t, camera.WrongClock|camera.OneSlot)
	password := write(t, filepath.Join(t.TempDir(), "password"), "\uFEFF"+cameraPassword+"\r\n")
	added := n.run("", "source", "add", "gate", strings.TrimPrefix(c.URL, "http://"), "--source-user", "admin", "--source-password-file", password).succeeds()
	contains(t, "the reply", added, "Following gate, an ONVIF device, by pull", n.URL+"/onvif/gate/device_service")
	c.Set("door", "true")
	n.awaitMetric("source_events_total", 2)
	contains(t, "its state", n.run("", "source", "state", "gate").succeeds(), "tns1:"+camera.Topic, "Rule=door", "IsMotion=true")

	// The camera tells its state again after each interruption. Each telling is awaited, or the viewer below could get one live.
	n.crash()
	n.awaitSource("gate", documents.Following)
	n.awaitMetric("source_events_total", 1)
	shown := n.run("", "source", "show", "gate").succeeds()
	contains(t, "the source", shown+n.run("", "source", "list").succeeds(), "following", "onvif", "-3h0m")
	if c.Tally().Made != 1 || n.metric(`sources{state="following"}`) != 1 {
		t.Errorf("after a restart: %+v", c.Tally())
	}

	c.PowerOff()
	n.awaitProblem("source-failing", "the source gate is not followed")
	c.PowerOn()
	n.awaitSource("gate", documents.Following)
	n.awaitMetric("source_events_total", 2)
	if s := n.source("gate"); s.LastError == "" || s.LastEventTopic != onvif+camera.Topic || s.LastEventAt.IsZero() {
		t.Errorf("the last error or event is missing: %+v", s)
	}

	contains(t, "the change", n.run("", "source", "set", "gate", "--mode", "push").succeeds(), "by push")
	n.awaitMetric("source_events_total", 3)
	n.run("wrong", "source", "set", "gate", "--source-password-file", "-").fails("the password or the user")
	n.awaitMetric("source_events_total", 4)
	n.view("gate").expect("gate Initialized door=true")
	n.run("", "source", "add", "gate", c.URL).fails(`there is a source "gate" already`)
	n.run("", "source", "delete", "gate").succeeds()
	n.run("", "source", "show", "gate").fails(`there is no source "gate"`)
	if _, listed := n.request(http.MethodGet, "/api/v1/sources", ""); strings.Contains(added+shown+listed+n.stderr.String(), "s3cret") {
		t.Error("the password is shown")
	}
}

func TestAWrongPasswordOrAddressIsReportedAtAdd(t *testing.T) {
	t.Parallel()
	n, web := serve(t, "--outbound-deny", "127.0.0.8"), httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	plain, digest, full := startCamera(t, 0), startCamera(t, camera.Digest), n.addCamera("full", camera.OneSlot)
	for _, c := range []struct{ url, password, says string }{
		{plain.URL, "wrong", `the password or the user "admin" is wrong`},
		{digest.URL, "wrong", `the password or the user "admin" is wrong`},
		{freeAddress(t), "x", "nothing answers at 127.0.0.1:"},
		{web.URL, "x", "neither an ONVIF device nor a WS-Notification producer"},
		{startCamera(t, camera.InsideAddress|camera.OtherPort).URL + "/other", "x", "check the port and the path"},
		{full.URL, cameraPassword, "the source full has that address already"},
		{strings.Replace(plain.URL, "http:", "https:", 1), "x", "does not speak TLS"},
		{full.URL + "/", cameraPassword, "all may be taken"},
		{startCamera(t, camera.CrashesWhenPolled).URL, cameraPassword, "set its mode to push"},
		{"rtsp://127.0.0.1/stream", "x", "the address of its video"},
		{"http://admin:s3cret@127.0.0.1", "x", "give the user and the password apart"},
		{"127.0.0.8", "x", "the deny list"},
	} {
		n.run(c.password, "source", "add", "gate", c.url, "--source-user", "admin", "--source-password-file", "-").fails(c.says)
	}
	n.run("", "source", "add", "gate", plain.URL).fails("--source-user")
	n.run("", "source", "add", "gate", plain.URL, "--source-user", "admin").fails("no terminal")
	n.run("", "source", "add", "a/b", plain.URL).fails("the name of a source")
	n.plainly(http.StatusUnprocessableEntity, "set rewrite to all", http.MethodPost, "/sources", sourceOf("gate", startCamera(t, camera.InsideHost), `"rewrite": "none"`))
	Equal(t, "the sources, and the wrong passwords at two cameras", []int{len(api[page[documents.Source]](n, "/sources").Items), plain.Tally().Denied, digest.Tally().Denied}, 1, 1, 1)
}

func TestAWrongPasswordIsNotHammered(t *testing.T) {
	t.Parallel()
	n := serve(t)
	c, clock := n.addCamera("gate", 0), n.addCamera("clock", camera.IgnoresLease)
	c.SetPassword("another")
	c.Set("door", "true")
	n.awaitSource("gate", documents.Denied)
	denied := c.Tally().Denied
	n.crash()
	n.awaitProblem("source-failing", "the password or the user")
	answers(n.Client, n.eventService("gate"), tds("SystemReboot"), http.StatusInternalServerError, "cannot be passed on")
	renewals := clock.Calls("Renew")
	waittest.For(t, "some seconds", func() bool { return clock.Calls("Renew") > renewals+2 })
	if s := n.source("gate"); denied > 2 || c.Tally().Denied != denied || s.NextTryAt.IsZero() {
		t.Errorf("%d wrong passwords, and then %d: %+v", denied, c.Tally().Denied, s)
	}
	n.run("typo", "source", "set", "gate", "--source-password-file", "-").fails("the password or the user")
	n.awaitSource("gate", documents.Denied)
	Equal(t, "the wrong passwords after a change that was undone", []int{c.Tally().Denied}, denied+1)
	n.run("", "source", "retry", "gate").fails("the password or the user")
	n.run("another", "source", "set", "gate", "--source-password-file", "-").succeeds()
	if tally := c.Tally(); tally.Live != 1 {
		t.Errorf("with the new password: %+v", tally)
	}
}

func TestSourcesOfAConfigurationFileAreHeldOnceByAllNodesThatHaveIt(t *testing.T) {
	t.Parallel()
	gate, yard, dir := startCamera(t, camera.OneSlot), startCamera(t, camera.OneSlot), t.TempDir()
	write(t, filepath.Join(dir, "password"), cameraPassword)
	file := write(t, filepath.Join(dir, "belfry.yaml"), fmt.Sprintf(`sources:
  gate: {url: %q, user: admin, password-file: password, topics: "tns1:RuleEngine//.", let-expire: no}
  yard: {url: %q, user: admin, password-file: password, lease: 90s, node: n2}
`, gate.URL, yard.URL))
	c := startCluster(t, 2, append([]string{"--config", file}, steady...)...)
	c.nodes[0].view("").agrees(map[string]*camera.Camera{"gate": gate, "yard": yard})
	Equal(t, "their nodes", []string{c.nodes[1].source("gate").Node, c.nodes[0].source("yard").Node}, "n1", "n2")
	Equal(t, "their subscriptions", []int{gate.Tally().Made, yard.Tally().Made}, 1, 1)
	contains(t, "all topics", fmt.Sprint(c.nodes[1].Select(c.nodes[1].eventService(""), tev("GetEventProperties"), "//*[@wstop:topic]//@Name")), "IsMotion")

	c.nodes[0].run("", "source", "set", "yard", "--node", "n1", "--no-check").succeeds()
	c.nodes[1].awaitSource("yard", documents.Following)
	c.nodes[1].view("yard").agrees(map[string]*camera.Camera{"yard": yard})
	launch(t, "", "config", "check", "--config", write(t, file, "sources:\n  gate: {url: a, mode: poll}\n")).fails(`line 2: the source "gate": mode is "poll"`)
}

func TestAPlainProducerIsASourceToo(t *testing.T) {
	t.Parallel()
	up, n, consumer := serve(t, adminFlags(t)...), serve(t, "--requires-registration"), NewConsumer(t, nil)
	up.addAccount("reader", `"subscribe": ["*//."], "password": "a-password", "digest": true`)
	n.Subscribe(consumer.URL, "", Element("wsnt:Filter", Element(`wsnt:MessageContent Dialect="urn:belfry:1:sql"`, "source = 'old'")))
	n.run("wrong-one", "source", "add", "old", up.Broker(), "--source-user", "reader", "--source-password-file", "-").fails("the password or the user")
	added := n.run("a-password", "source", "add", "old", up.Broker(), "--source-user", "reader", "--source-password-file", "-", "--topics", "{urn:t}a").succeeds()
	contains(t, "the reply", added, "a WS-Notification producer, by push")
	up.asAdmin().Publish("t:b", "not this")
	up.asAdmin().Publish("t:a", "one")
	consumer.Expect("one")
	n.kill()
	up.asAdmin().Publish("t:a", "two")
	n.start()
	waittest.For(t, "the second", func() bool { return slices.Contains(Texts(consumer.Taken()), "two") })
	subscriptions := func() []resource { return api[page[resource]](up.asAdmin(), "/subscriptions").Items }
	Equal(t, "the subscriptions at the producer", []int{len(subscriptions())}, 1)
	n.run("", "source", "delete", "old").succeeds()
	waittest.For(t, "the subscription to end", func() bool { return len(subscriptions()) == 0 })
}

func TestABrokerThatIsItsOwnSourceDoesNotLoop(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.run("", "source", "add", "itself", n.URL).succeeds()
	v := n.view("")
	n.replay("n01", "")
	waittest.For(t, "the events to come round", func() bool { return n.source("itself").LastEventTopic != "" })
	Equal(t, "the events", []int{len(v.pull("PT1S")), len(v.pull("PT1S"))}, 3, 0)
}

func TestOneBadEventOfASourceCostsNoOther(t *testing.T) {
	t.Parallel()
	up, n := serve(t), serve(t)
	n.run("", "source", "add", "old", up.Broker()).succeeds()
	address, pullPoint := api[page[documents.Subscription]](up, "/subscriptions").Items[0].Consumer, n.PullPoint("")
	n.Accepted(address, Element("wsnt:Notify", Message("t:a", "<t:m>one</t:m>"), Message("t:a", "bare text"), Message("belfry:node", "<x>forged</x>"), Message("vendor:b", "<t:m>two</t:m>")))
	Equal(t, "what was published", n.Drain(pullPoint), "one", "two")
	if s := n.source("old"); s.Dropped != 2 || s.Events != 2 || !strings.Contains(s.LastError, "an event was dropped") {
		t.Errorf("%+v", s)
	}
	n.Refused(address[:len(address)-1], Notify("t:a", "x"), wsn.ResourceUnknown, "no source pushes")
}

func TestAStateThatADeviceDoesNotConfirmIsDeletedAndLostSubscriptionsAreNotPiledUp(t *testing.T) {
	t.Parallel()
	n, losing := serve(t), startCamera(t, camera.LosesSubscriptions)
	n.plainly(http.StatusOK, "", http.MethodPost, "/sources?no_check", sourceOf("losing", losing))
	mute, v := n.addCamera("mute", camera.TellsNothing|camera.CutsPolls), n.view("")
	mute.Set("door", "true")
	v.expect("mute Changed door=true")
	mute.PowerOff()
	mute.PowerOn()
	v.expect("mute Deleted door=")
	if s := n.source("losing"); losing.Tally().Made != 2 || !strings.Contains(s.LastError, "when they have lapsed") {
		t.Errorf("%+v, and %s", losing.Tally(), s.LastError)
	}
}
