package exchange

import (
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
)

// A home wants the topics of its own agents without saying so. The roster shows the way, so no message is lost while a bulletin is late.
const agentRoot, homeMark = "agents", "h"

// AgentTopic returns that of an agent at a home.
func AgentTopic(home, agent string) wsn.Topic {
	return wsn.Topic("{" + access.SystemSpace + "}" + agentRoot + "/" + homeMark + home + "/" + agent)
}

// Addressee returns the home whose agent has a topic, or "".
func Addressee(topic []wsn.Name) string {
	if len(topic) < 3 || topic[0] != (wsn.Name{Space: access.SystemSpace, Local: agentRoot}) {
		return ""
	}
	return strings.TrimPrefix(topic[1].Local, homeMark)
}

// toward returns the next shard on the way to a home, or nil. That way stays when its site is lost. The caller holds e.mu.
func (e *Exchange) toward(home string) *Peer {
	roster := e.Roster()
	target := roster.Group(home)
	i := slices.IndexFunc(e.peers, func(p *Peer) bool { return p.Name == home })
	if i < 0 && target != nil && home != e.Name {
		i = slices.IndexFunc(e.peers, func(p *Peer) bool {
			g := roster.Group(p.Name)
			return p.Gateway && g != nil && (e.gateway == nil || g.Cluster == target.Cluster)
		})
	}
	if i < 0 {
		return nil
	}
	return e.peers[i]
}

// Reach gives a home of this cluster its row, if it has only just joined.
func (e *Exchange) Reach(home string) error {
	roster := e.Roster()
	if own, g := roster.Group(e.Name), roster.Group(home); home == e.Name || own == nil || g == nil || g.Cluster != own.Cluster || e.find(home) != nil {
		return nil
	}
	return e.Meet()
}
