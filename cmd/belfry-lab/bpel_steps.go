package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/wsn/retry"
)

const suiteSpace = "http://dsg.wiai.uniba.de/betsy/activities/wsdl/"

// bpelStep is as the suite's README has it.
type bpelStep struct {
	Op      string
	Input   int
	Ms      int64
	Expect  any
	AtLeast *float64
	Fault   string
	Exit    bool
}

func suiteElement(service, name string, value any) string {
	return fmt.Sprintf(`<testElement%s xmlns="%s%s">%v</testElement%[1]s>`, name, suiteSpace, service, value)
}

// take leaves a request open that expects nothing, if a later one is to conflict with it.
func (s bpelStep) take(ctx context.Context, process, mock string, conflicts bool) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	address, element := process, suiteElement("testinterface", strings.ToUpper(s.Op[:1])+s.Op[1:]+"Request", s.Input)
	if conflicts && s.Op == "syncString" && s.Expect == nil {
		go func() { defer cancel(); _, _ = partner.Call(ctx, address, s.Op, element) }()
		return nil
	}
	defer cancel()
	switch s.Op {
	case "deploy":
		return fetches(ctx, address+"?wsdl")
	case "wait":
		return retry.Wait(ctx, time.Duration(s.Ms)*time.Millisecond)
	case "partnerConcurrent", "partnerCalls", "partnerReset":
		address, element = mock, suiteElement("testpartner", "SyncRequest", map[string]int{"partnerConcurrent": 101, "partnerCalls": 102, "partnerReset": 103}[s.Op])
	}
	reply, err := partner.Call(ctx, address, s.Op, element)
	if err == nil && !s.accepts(reply) {
		err = fmt.Errorf("%s has got %d %.600s", s.Op, reply.Status, reply.Doc)
	}
	return err
}

func fetches(ctx context.Context, address string) error {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil) // the broker has made the URL
	response, err := rest.Do(request)
	if err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the WSDL gets %s", response.Status)
	}
	return err
}

func (s bpelStep) accepts(reply partner.Message) bool {
	switch {
	case s.Op == "async":
		return reply.Status == http.StatusAccepted
	case s.Exit:
		return reply.Fault != nil && strings.Contains(string(reply.Doc), "processTerminated")
	case s.Fault != "":
		return reply.Fault != nil && strings.Contains(string(reply.Doc), s.Fault) && (s.Expect == nil || reply.Text("testElementSyncResponse") == fmt.Sprint(s.Expect))
	case reply.Status != http.StatusOK || reply.Fault != nil:
		return false
	case s.Op == "syncString":
		return s.Expect == nil || reply.Text("testElementSyncStringResponse") == fmt.Sprint(s.Expect)
	}
	number, err := strconv.ParseFloat(reply.Text("testElementSyncResponse"), 64)
	return (s.Expect == nil || err == nil && s.Expect == number) && (s.AtLeast == nil || err == nil && number >= *s.AtLeast)
}

// suitePartner is the service that the suite's processes call.
type suitePartner struct {
	mu                       sync.Mutex
	calls, pending, overlaps int
}

func (p *suitePartner) answer(request partner.Message) (string, bool) {
	value, _ := strconv.Atoi(request.Text("")) // or it is a one-way call
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case request.Operation.Local != "testElementSyncRequest":
		return "", true
	case request.Path == "/bpel-assigned-testpartner":
		value = 0
	case value == -5:
		return `<Error xmlns="` + suiteSpace + `testpartner"/>`, false
	case value == -6:
		return suiteElement("testpartner", "Fault", value), false
	case value == 100:
		value = p.probe()
	case value == 101:
		value = p.overlaps
	case value == 102:
		value = p.calls
	case value == 103:
		value, p.calls, p.pending, p.overlaps = 0, 0, 0, 0
	}
	return suiteElement("testpartner", "SyncResponse", value), true
}

// probe finds out whether calls overlap. It is called with p.mu held, which it lets go of for a second.
func (p *suitePartner) probe() int {
	p.calls, p.pending = p.calls+1, p.pending+1
	p.mu.Unlock()
	time.Sleep(time.Second)
	p.mu.Lock()
	if p.pending--; p.pending == 0 {
		return 0
	}
	p.overlaps++
	return 100
}
