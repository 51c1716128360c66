package admin

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/settings"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/broker/priority"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
)

// priorities returns those in force at this node, or the version that is asked for.
func (a api) priorities(r *http.Request) (any, error) {
	text := r.URL.Query().Get("version")
	if text == "" {
		return a.prioritiesInForce(), nil
	}
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil || version == 0 {
		return nil, problemf(http.StatusBadRequest, "version is %.20q, and not a number from 1 up", text)
	}
	inForce := a.prioritiesInForce()
	if inForce.Version == version {
		return inForce, nil
	}
	reply, err := a.Node.Ask(r.Context(), &manager.Request{What: &manager.Request_Recall{Recall: version}})
	if err != nil {
		return nil, err
	} else if reply.Recalled == nil {
		return nil, problemf(http.StatusNotFound, "there is no version %d of the priority rules: the latest is %d, and %d are kept", version, inForce.Version, manager.KeptVersions)
	}
	rules, err := settings.ParsePriorities(reply.Recalled.Document)
	if err != nil {
		return nil, problem{err, http.StatusInternalServerError}
	}
	return describePriorities(reply.Recalled, rules, a.Rules().MessageLifetime), nil
}

func (a api) prioritiesInForce() priority.Rules {
	rules := a.Rules()
	return describePriorities(rules.PrioritiesFrom, rules.Priorities.Rules(), rules.MessageLifetime)
}

func describePriorities(stored *manager.Priorities, rules *pde.Rules, usualLifetime time.Duration) priority.Rules {
	return priority.Rules{
		Version: stored.GetVersion(), StoredAt: shard.Time(stored.GetStoredAt()), Document: stored.GetDocument(), SummaryBytes: rules.SummaryBytes(),
		Signatures: rules.Signatures, Warnings: rules.Warnings,
		Classes: priority.Describe(&rules.Classes, func(lane sched.Lane) time.Duration { return cmp.Or(rules.Classes.Of(lane).Lifetime, usualLifetime) }),
	}
}

func (a api) storePriorities(r *http.Request) (any, error) {
	priorities, err := settings.ReadPriorities(r.Body)
	if err != nil {
		return nil, problem{err, http.StatusBadRequest}
	}
	return a.changePriorities(r, priorities)
}

func (a api) clearPriorities(r *http.Request) (any, error) {
	return a.changePriorities(r, new(manager.Priorities))
}

func (a api) changePriorities(r *http.Request, priorities *manager.Priorities) (any, error) {
	if err := a.change(r, &manager.Command{Priorities: priorities}); err != nil {
		return nil, err
	}
	return a.prioritiesInForce(), nil
}
