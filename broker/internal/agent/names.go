package agent

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
)

// name is that of an agent, which is empty for the coordinator of its process.
type name struct{ process, agent string }

func (n name) String() string { return strings.TrimSuffix(n.process+"/"+n.agent, "/") }

func (n name) topic(at string) wsn.Topic { return exchange.AgentTopic(at, n.String()) }

func (n name) pullPoint() string { return home.AgentPrefix + n.String() }

// key returns that of the agent's record for a place.
func (n name) key(p *engine.Place) string {
	if n.agent == "" {
		return casePrefix + n.process + "/" + p.Instance
	}
	return fmt.Sprint(runPrefix, n.process, "/", p.Instance, "/", p.Serial, "/", n.agent)
}

// nameIn returns the agent that has the record of a key.
func nameIn(key string) name {
	steps := append(strings.Split(key, "/"), "", "")
	return name{steps[1], steps[4]}
}

// newID returns one for an instance. It begins as any resource's, and sorts by version and then by time.
func (a *Agents) newID(version int64) string {
	return fmt.Sprintf("%s.%06x%012x%s", a.config.Name, version, a.home.Now().UnixMilli(), hex.EncodeToString(a.config.Random(7)))
}

func versionOf(id string) int64 {
	_, rest, _ := strings.Cut(id, ".")
	version, _ := strconv.ParseInt(rest[:min(len(rest), 6)], 16, 64) // or there is no such instance
	return version
}

func decode[M any, P interface {
	*M
	proto.Message
}](value []byte) P {
	m := P(new(M))
	store.Must(proto.Unmarshal(value, m))
	return m
}
