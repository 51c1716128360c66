package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/agent"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/placement"
	"github.com/belfry-mq/belfry/broker/internal/relay"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/broker/workflow"
	"github.com/belfry-mq/belfry/cluster/overlay"
	"github.com/belfry-mq/belfry/wsn/retry"
)

func (a api) processRoutes() []route {
	return []route{{
		method: http.MethodGet, path: "/processes", needs: access.Client, handle: a.atHome(with(a.Agents, a.processes)),
		about: "List the processes that the account may call.", query: paged(nil), gives: rest.Page[workflow.Process]{},
	}, {
		method: http.MethodPost, path: "/processes", needs: access.Admin, handle: a.deploy,
		about: "Deploy a process, or a new version of one.", takes: workflow.Upload{}, gives: workflow.Process{},
	}, {
		method: http.MethodGet, path: "/processes/{name}", needs: access.ReadOnly, handle: a.processDetails,
		about: "Show a process, its graph, its versions and its agents' mailboxes.", gives: workflow.ProcessDetails{},
	}, {
		method: http.MethodDelete, path: "/processes/{name}", needs: access.Admin, handle: a.atDoor(deleteProcess),
		about: "Remove a process that has no instances.", query: map[string]string{"force": "true: cancel its instances first."}, gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/processes/{name}/instances", needs: access.ReadOnly, handle: a.atCoordinator(processInstances),
		about: "List a process's running instances, by version and then by age.", query: paged(nil), gives: rest.Page[workflow.ProcessInstance]{},
	}, {
		method: http.MethodGet, path: "/processes/{name}/instances/{instance}", needs: access.ReadOnly, handle: a.progress,
		about: "Show how far an instance is, at all its agents.", gives: workflow.Progress{},
	}, {
		method: http.MethodDelete, path: "/processes/{name}/instances/{instance}", needs: access.Admin, handle: a.atCoordinator(cancelInstance),
		about: "Cancel an instance.", gives: struct{}{},
	}, {
		method: http.MethodGet, path: "/processes/{name}/sla", needs: access.ReadOnly, handle: a.slaReport,
		about: "Show how a process does by its SLA, where its agents are, and which branches it takes.", gives: workflow.SLAReport{},
	}, {
		method: http.MethodPut, path: "/processes/{name}/sla", needs: access.Admin, handle: a.atDoor(setSLA),
		about: "Give a process an SLA, in place of any other.", takes: workflow.SLAFile{}, gives: struct{}{},
	}, {
		method: http.MethodDelete, path: "/processes/{name}/sla", needs: access.Admin, handle: a.atDoor(removeSLA),
		about: "Take a process's SLA away. Its agents stay where they are.", gives: struct{}{},
	}, {
		method: http.MethodPost, path: "/processes/{name}/agents/{agent}/move", needs: access.Admin, handle: a.moveAgent,
		about: "Move an agent, with all that it has.", query: map[string]string{"to": "The name of a node."}, gives: workflow.Moved{},
	}}
}

// Workflows is what the processes need of the node.
type Workflows struct {
	// These return those of a home that this node leads.
	Agents         func(*home.Home) (*agent.Agents, error)
	Placer         func(*home.Home) (*placement.Placer, error)
	HomesOfProcess func(ctx context.Context, name string) (home.OfProcess, error)
}

// agentHandler is a homeHandler for that home's agents.
type agentHandler func(*agent.Agents, *http.Request) (any, error)

// atDoor has the home answer at which the process in the path is deployed.
func (a api) atDoor(f agentHandler) handler {
	return a.atProcess(f, func(at home.OfProcess) string { return at.Door })
}

func (a api) atCoordinator(f agentHandler) handler {
	return a.atProcess(f, func(at home.OfProcess) string { return at.Coordinator })
}

func (a api) atProcess(f agentHandler, which func(home.OfProcess) string) handler {
	return func(r *http.Request) (any, error) {
		name := mux.Vars(r)["name"]
		for giveUp := time.Now().Add(a.Node.Patience()); ; {
			at, err := a.HomesOfProcess(r.Context(), name)
			if err != nil {
				return nil, err
			} else if at.Door == "" {
				return nil, problemf(http.StatusNotFound, "no process is deployed as %.140q", name)
			}
			result, err := a.ask(which(at), r, with(a.Agents, f))
			moving := err != nil && strings.Contains(err.Error(), agent.ErrMoving.Error()) // as only its text comes from another node
			if !moving || relay.Arrived(r.Context()) || time.Now().After(giveUp) || retry.Wait(r.Context(), overlay.SearchEvery) != nil {
				return result, err
			}
		}
	}
}

func (a api) processes(agents *agent.Agents, r *http.Request) (any, error) {
	return firstPage(r, agents.Processes(r.Context(), param(r, "after"), a.Base(r)), func(p workflow.Process) string { return p.Name })
}

func (a api) deploy(r *http.Request) (any, error) {
	var upload workflow.Upload
	if err := readObject(r, &upload, `{"main": "route.bpel", "files": {"route.bpel": "<process …", "route.wsdl": "…"}, "settings": "protocol: auto"}`); err != nil {
		return nil, err
	}
	source, err := workflow.Read(&upload)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	homes, err := a.HomesOfProcess(r.Context(), source.Name)
	if err != nil {
		return nil, err
	}
	at := homes.Door
	asked, err := a.homeNear(r, source.Node)
	if err != nil {
		return nil, err
	} else if source.Node != "" && at != "" && asked != "" && asked != at {
		return nil, problemf(http.StatusConflict, "the process %s is deployed at another node than %s, which keeps its subscriptions: delete it first, or move only its coordinator", source.Name, source.Node)
	}
	return a.ask(cmp.Or(at, asked), posting(r, "/processes", upload), with(a.Agents, func(agents *agent.Agents, r *http.Request) (any, error) {
		if err := agents.Deploy(r.Context(), &upload, source, a.Base(r)); err != nil {
			return nil, err
		}
		d, err := agents.Details(r.Context(), source.Name, a.Base(r))
		return d.Process, err
	}))
}

func (a api) processDetails(r *http.Request) (any, error) {
	return pieceTogether(a, r, with(a.Agents, func(agents *agent.Agents, r *http.Request) (any, error) {
		return agents.Details(r.Context(), mux.Vars(r)["name"], a.Base(r))
	}), func(parts []workflow.ProcessDetails, unreached []string) (any, error) {
		all := slices.MaxFunc(parts, func(a, b workflow.ProcessDetails) int { return cmp.Compare(a.Version, b.Version) })
		all.Versions, all.Mailboxes, all.Unreached = []workflow.Version{}, []workflow.AgentMailbox{}, unreached
		for _, part := range parts {
			all.Versions, all.Mailboxes = append(all.Versions, part.Versions...), append(all.Mailboxes, part.Mailboxes...)
		}
		return all, nil
	})
}

func (a api) progress(r *http.Request) (any, error) {
	id := mux.Vars(r)["instance"]
	return pieceTogether(a, r, with(a.Agents, func(agents *agent.Agents, r *http.Request) (any, error) {
		return agents.Progress(mux.Vars(r)["name"], id)
	}), func(parts []workflow.Progress, unreached []string) (any, error) {
		i := slices.IndexFunc(parts, func(p workflow.Progress) bool { return p.ID != "" })
		if at, _ := a.HomesOfProcess(r.Context(), mux.Vars(r)["name"]); i < 0 && slices.Contains(unreached, at.Coordinator) {
			return nil, errors.New("the home of the instance does not answer")
		} else if i < 0 {
			return nil, problemf(http.StatusNotFound, "there is no instance %.100q: it has ended, or never was", id)
		}
		all := parts[i]
		for _, part := range slices.Delete(parts, i, i+1) {
			all.Active, all.Done = append(all.Active, part.Active...), append(all.Done, part.Done...)
		}
		slices.Sort(all.Done)
		all.Done, all.Unreached = append([]int{}, slices.Compact(all.Done)...), unreached
		return all, nil
	})
}

func deleteProcess(agents *agent.Agents, r *http.Request) (any, error) {
	force, err := switchOf(r, "force")
	if err == nil {
		err = agents.Delete(r.Context(), mux.Vars(r)["name"], force)
	}
	if errors.Is(err, agent.ErrRunning) {
		return nil, problemf(http.StatusConflict, "%v: let them end, or cancel them with --force, which is force=true", err)
	}
	return struct{}{}, err
}

func processInstances(agents *agent.Agents, r *http.Request) (any, error) {
	instances, err := agents.Instances(mux.Vars(r)["name"], param(r, "after"))
	if err != nil {
		return nil, err
	}
	return firstPage(r, instances, func(i workflow.ProcessInstance) string { return i.ID })
}

func cancelInstance(agents *agent.Agents, r *http.Request) (any, error) {
	return struct{}{}, agents.Cancel(r.Context(), mux.Vars(r)["name"], mux.Vars(r)["instance"])
}
