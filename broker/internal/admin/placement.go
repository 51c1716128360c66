package admin

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/placement"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/broker/workflow/sla"
)

func (a api) withPlacer(f func(*placement.Placer, *http.Request) (any, error)) homeHandler {
	return func(h *home.Home, r *http.Request) (any, error) {
		placer, err := a.Placer(h)
		if err != nil {
			return nil, err
		}
		return f(placer, r)
	}
}

func (a api) slaReport(r *http.Request) (any, error) {
	return pieceTogether(a, r, a.withPlacer(func(p *placement.Placer, r *http.Request) (any, error) {
		return p.Report(mux.Vars(r)["name"])
	}), func(parts []workflow.SLAReport, unreached []string) (any, error) {
		all := slices.MaxFunc(parts, func(a, b workflow.SLAReport) int {
			return cmp.Or(a.SetAt.Compare(b.SetAt), cmp.Compare(a.State, b.State))
		})
		all.Agents, all.Branches, all.Unreached = []workflow.AgentPlace{}, nil, unreached
		for _, part := range parts {
			all.Agents, all.Branches = append(all.Agents, part.Agents...), append(all.Branches, part.Branches...)
		}
		slices.SortStableFunc(all.Agents, func(a, b workflow.AgentPlace) int { return strings.Compare(a.Agent, b.Agent) })
		all.Branches = workflow.SumBranches(all.Branches)
		return all, nil
	})
}

func setSLA(agents *agent.Agents, r *http.Request) (any, error) {
	var file workflow.SLAFile
	if err := readObject(r, &file, `{"sla": "goal: least bandwidth"}`); err != nil {
		return nil, err
	} else if _, err := sla.Parse(file.SLA); err != nil {
		return nil, problem{workflow.SLAError{Cause: err}, http.StatusBadRequest}
	}
	return struct{}{}, agents.SetSLA(r.Context(), mux.Vars(r)["name"], file.SLA)
}

func removeSLA(agents *agent.Agents, r *http.Request) (any, error) {
	return struct{}{}, agents.SetSLA(r.Context(), mux.Vars(r)["name"], "")
}

// moveAgent asks all homes, since each may have an agent for a service.
func (a api) moveAgent(r *http.Request) (any, error) {
	process, name, to := mux.Vars(r)["name"], mux.Vars(r)["agent"], param(r, "to")
	if to == "" {
		return nil, problemf(http.StatusBadRequest, "say where to, as in ?to=n2")
	}
	return pieceTogether(a, r, a.withPlacer(func(p *placement.Placer, r *http.Request) (any, error) {
		return p.Order(r.Context(), process, name, to)
	}), func(parts []workflow.Moved, unreached []string) (any, error) {
		all := workflow.Moved{From: []string{}}
		for _, part := range parts {
			all.From, all.Stayed, all.Refusals = append(all.From, part.From...), all.Stayed+part.Stayed, append(all.Refusals, part.Refusals...)
		}
		switch found := len(all.From) + all.Stayed; {
		case all.Refusals != nil:
			return nil, problemf(http.StatusConflict, "the agent %s stays where it is: %s", name, strings.Join(slices.Compact(all.Refusals), "; "))
		case found == 0 && unreached != nil:
			return nil, problemf(http.StatusServiceUnavailable, "the home of the agent %s does not answer", name)
		case found == 0:
			return nil, problemf(http.StatusConflict, "the agent %s is at no home: it is moving, or is that of a service which has not been called yet", name)
		}
		return all, nil
	})
}
