package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/plan"
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/cmd/internal/rig/partner"
)

// contradictory expects another name for a fault than Invoke-Catch-UndeclaredFault does.
const contradictory = "scopes/Scope-FaultHandlers-Invoke.bpel"

// bpelResult counts processes. One has passed if all its cases have, both centralised and split.
type bpelResult struct {
	Passed  int `json:"passed"`
	Refused int `json:"refused"`
	Wrong   int `json:"wrong"`
	LeftOut int `json:"left_out"`
	// Split counts those that have passed with an agent beside the coordinator, and Core those that need none of the suite's features.
	Split int `json:"split"`
	Core  int `json:"core"`
	Cases int `json:"cases"`
}

type bpelCase struct {
	Process, Case   string
	Steps           []bpelStep
	Files, Features []string
}

// judgement is that of a process.
type judgement struct {
	refused, split, core bool
	wrong                error
}

func bpelCommand() *cobra.Command {
	var dir string
	cmd := command("bpel DIR", "Run a WS-BPEL conformance suite, centralised and split over two nodes", belfry, func(ctx context.Context, l lab) (any, error) {
		list, err := os.ReadFile(filepath.Join(dir, "cases.jsonl"))
		if err != nil {
			return nil, err
		}
		var cases []bpelCase
		for lines := json.NewDecoder(bytes.NewReader(list)); lines.More(); {
			if cases = append(cases, bpelCase{}); lines.Decode(&cases[len(cases)-1]) != nil {
				return nil, fmt.Errorf("case %d is unreadable", len(cases))
			}
		}
		r, err := rig.Start(ctx, l.binary, 2, rig.PortsFrom(0))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return runSuite(ctx, r, dir, cases)
	})
	cmd.Args, cmd.PreRun = cobra.ExactArgs(1), func(_ *cobra.Command, args []string) { dir = args[0] }
	return cmd
}

func runSuite(ctx context.Context, r *rig.Rig, dir string, cases []bpelCase) (result bpelResult, err error) {
	judgements := map[string]judgement{}
	var mu sync.Mutex
	var running errgroup.Group
	running.SetLimit(16) // most of them only wait
	for n, c := range cases {
		for _, protocol := range []plan.Protocol{plan.Centralised, plan.Auto} {
			running.Go(func() error {
				v := c.run(ctx, r, dir, fmt.Sprint(protocol, n), protocol)
				mu.Lock()
				defer mu.Unlock()
				old := judgements[c.Process]
				judgements[c.Process] = judgement{v.refused || old.refused, v.split || old.split, len(c.Features) == 0, errors.Join(old.wrong, v.wrong)}
				return nil
			})
		}
	}
	_, result.Cases = running.Wait(), len(cases)
	for process, v := range judgements {
		switch {
		case process == contradictory:
			result.LeftOut++
		case v.refused && !v.core:
			result.Refused++
		case v.wrong != nil:
			result.Wrong, err = result.Wrong+1, errors.Join(err, fmt.Errorf("%s: %w", process, v.wrong))
		default:
			if result.Passed++; v.split {
				result.Split++
			}
			if v.core {
				result.Core++
			}
		}
	}
	return result, err
}

// run deploys the case by a name of its own, with a partner of its own. The coordinator is at the first node, and the agents at the second.
func (c bpelCase) run(ctx context.Context, r *rig.Rig, dir, name string, protocol plan.Protocol) judgement {
	mock := httptest.NewServer(partner.Service(new(suitePartner).answer))
	defer mock.Close()
	filled := strings.NewReplacer("PARTNER_IP_AND_PORT", mock.Listener.Addr().String(), "ENDPOINT_URL", r.Nodes[0].URL+workflow.Path+name)
	upload := &workflow.Upload{Main: c.Process, Files: map[string]string{}, Settings: fmt.Sprintf("name: %s\nprotocol: %s\npartners:\n", name, protocol)}
	for _, file := range append(c.Files, c.Process) {
		text, err := os.ReadFile(filepath.Join(dir, file))
		if upload.Files[file] = filled.Replace(string(text)); err != nil {
			return judgement{wrong: err}
		}
	}
	if source, err := workflow.Read(upload); err == nil { // or the broker refuses it too
		for link := range source.Partners {
			upload.Settings += fmt.Sprintf("  %s: {node: %s}\n", link, r.Nodes[1].Name)
		}
	}
	p, err := partner.Deploy(ctx, r.Nodes[0].URL, upload)
	if problem, ok := errors.AsType[*rest.Problem](err); err != nil {
		progress("%s: %v", c.Process, err)
		return judgement{refused: ok && problem.Status == http.StatusBadRequest && strings.Contains(problem.Detail, "not supported"), wrong: err}
	}
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	for n, step := range c.Steps {
		if err := step.take(ctx, p.Address, mock.URL, slices.ContainsFunc(c.Steps[n+1:], func(s bpelStep) bool { return s.Fault == "conflictingRequest" })); err != nil {
			return judgement{wrong: fmt.Errorf("case %s, %s, step %d: %w", c.Case, protocol, n+1, err)}
		}
	}
	return judgement{split: len(p.Agents) > 1}
}
