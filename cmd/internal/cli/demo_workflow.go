package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
	"github.com/belfry-mq/belfry/docs/examples"
	"github.com/belfry-mq/belfry/wsn/retry"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// workflowDemo is what an example needs to run. Each service returns the name and the text of its answer.
type workflowDemo struct {
	requests []string
	services map[string]func(partner.Message) (element string, text any)
}

var workflowDemos = map[string]workflowDemo{
	"route": {
		[]string{`<findRoute xmlns="urn:example:route"><from>bakery</from><to>library</to></findRoute>`},
		map[string]func(partner.Message) (string, any){
			"firstBook":  func(m partner.Message) (string, any) { return "address", "the " + m.Text("") + " in Mill Lane" },
			"secondBook": func(m partner.Message) (string, any) { return "address", "the " + m.Text("") + " in Bell Street" },
			"roads": func(m partner.Message) (string, any) {
				return "directions", "From " + m.Text("start") + ", cross the bridge to " + m.Text("end") + "."
			},
		},
	},
	"loan": {
		[]string{loanOf(5000), loanOf(25000), loanOf(60000)},
		map[string]func(partner.Message) (string, any){
			"quickCheck": func(m partner.Message) (string, any) { return "rating", ratingOf(m) },
			"closeCheck": func(m partner.Message) (string, any) { return "rating", ratingOf(m) + 40 },
			"officer":    func(partner.Message) (string, any) { return "decision", "approved by an officer" },
		},
	},
}

func loanOf(amount int) string {
	return fmt.Sprintf(`<application xmlns="urn:example:loan"><applicant>bakery</applicant><amount>%d</amount></application>`, amount)
}

func ratingOf(application partner.Message) int {
	amount, _ := strconv.Atoi(application.Text("amount")) // or it is nothing
	return 800 - amount/100
}

// runWorkflow gives each of the example's services to another node, deploys the process, and calls it now and then.
func (d *demo) runWorkflow(ctx context.Context, r *rig.Rig) error {
	example, first := workflowDemos[d.example], r.Nodes[0]
	for i, name := range slices.Sorted(maps.Keys(example.services)) {
		server := httptest.NewServer(partner.Service(func(m partner.Message) (string, bool) {
			_ = retry.Wait(ctx, time.Second) // long enough to be seen in the console
			element, text := example.services[name](m)
			return fmt.Sprintf(`<%s xmlns="urn:example:%s">%s</%[1]s>`, element, d.example, xml.AppendText(nil, fmt.Sprint(text))), true
		}))
		defer server.Close()
		ad, _ := json.Marshal(services.Advertisement{Service: name, Address: server.URL, Node: r.Nodes[(i+1)%len(r.Nodes)].Name}) // it has only strings
		if err := rest.Call(ctx, http.MethodPost, first.URL+"/api/v1/instances", ad, new(services.Instance)); err != nil {
			return err
		}
	}
	read := func(name string) ([]byte, error) { return examples.Files.ReadFile(path.Join(d.example, name)) }
	upload, err := workflow.Gather(d.example+".bpel", read)
	if settings, _ := read(d.example + ".yaml"); err != nil || upload.Configure(settings) != nil {
		return fmt.Errorf("the example is broken: %w", err)
	}
	goal, _ := read(d.example + ".sla.yaml") // if it has one
	upload.SLA = string(goal)
	p, err := partner.Deploy(ctx, first.URL, upload)
	if err != nil {
		return err
	}
	d.printf("\nThe process runs as %s, at %s. Try:\n\n  %s process show %s --url %s\n  %[5]s/#/processes/%[4]s    # in a browser\n\nCtrl-C stops everything.\n\n",
		soMany(len(p.Agents), "agent"), p.Address, os.Args[0], p.Name, first.URL)
	for n := 0; n == 0 || retry.Wait(ctx, time.Second) == nil; n++ {
		request := example.requests[n%len(example.requests)]
		if reply, err := partner.Call(ctx, p.Address, "", request); err == nil {
			d.printf("%s\n  -> %s\n", request, reply.Text(""))
		} else if ctx.Err() == nil {
			d.printf("%v\n", err)
		}
	}
	return nil
}
