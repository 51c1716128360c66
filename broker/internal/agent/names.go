package agent

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/exchange"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/workflow/engine"
	"github.com/belfry-mq/belfry/store"
	"github.com/belfry-mq/belfry/wsn"
)

// Name is that of an agent, wherever it is. Agent is a partner link, or empty for the coordinator. Origin is the home at which it began.
// A Name without a process stands for a door, which stays at its origin.
type Name struct{ Process, Agent, Origin string }

func (n Name) String() string { return n.Process + "/" + n.Agent + "/" + n.Origin }

// ParseName is the inverse of String. More may follow.
func ParseName(text string) Name {
	steps := append(strings.SplitN(text, "/", 4), "", "")
	return Name{steps[0], steps[1], steps[2]}
}

// Called returns what people call it.
func (n Name) Called() string { return cmp.Or(n.Agent, n.Process) }

// elsewhere comes before the origin, in the mailbox of an agent that is not there.
const elsewhere = "/from/h"

func (n Name) mailbox(at string) string {
	name := strings.TrimSuffix(n.Process+"/"+n.Agent, "/")
	if at != n.Origin {
		return name + elsewhere + n.Origin
	}
	return name
}

// nameOf is the inverse of mailbox.
func nameOf(mailbox, at string) Name {
	if i := strings.LastIndex(mailbox, elsewhere); i > 0 {
		mailbox, at = mailbox[:i], mailbox[i+len(elsewhere):]
	}
	process, agent, _ := strings.Cut(mailbox, "/")
	return Name{process, agent, at}
}

func (n Name) topic(at string) wsn.Topic { return exchange.AgentTopic(at, n.mailbox(at)) }

func (n Name) pullPoint(at string) string { return home.AgentPrefix + n.mailbox(at) }

// The keys of a home's own records. Each goes on with a Name, or with that of a process.
const (
	processPrefix     = "process/" // and its version
	termsPrefix       = "sla/"
	doorPrefix        = "door/"
	whereaboutsPrefix = "whereabouts/"
	// agentPrefix begins all that moves with an agent. One of the parts below follows its Name.
	agentPrefix = "agent/"
)

// The parts of an agent.
const (
	statePart = "state/" // and the id of an instance, and the serial of a run
	keyPart   = "key/"   // and a version, a correlation key, and that id
	// callingPart marks the state, whose key goes on alike, that has calls to make.
	callingPart  = "calling/"
	countPart    = "count"
	standingPart = "standing"
)

func (n Name) prefix(part string) string { return agentPrefix + n.String() + "/" + part }

// key returns that of the agent's record for a place.
func (n Name) key(p *engine.Place) string {
	if n.Agent == "" {
		return n.prefix(statePart) + p.Instance
	}
	return fmt.Sprint(n.prefix(statePart), p.Instance, "/", p.Serial)
}

// newID returns one for an instance. It begins with its door, as a resource's with its home, and sorts by version and then by time.
func (w *worker) newID(version int64) string {
	return fmt.Sprintf("%s.%06x%012x%s", w.Origin, version, w.home.Now().UnixMilli(), hex.EncodeToString(w.config.Random(7)))
}

func versionOf(id string) int64 { return numberIn(id, 0, 6) }

func birthOf(id string) time.Time { return time.UnixMilli(numberIn(id, 6, 18)) }

func numberIn(id string, from, to int) int64 {
	_, rest, _ := strings.Cut(id, ".")
	number, _ := strconv.ParseInt(rest[min(len(rest), from):min(len(rest), to)], 16, 64) // or there is no such instance
	return number
}

func decode[M any, P interface {
	*M
	proto.Message
}](value []byte) P {
	m := P(new(M))
	store.Must(proto.Unmarshal(value, m))
	return m
}
