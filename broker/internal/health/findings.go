package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belfry-mq/belfry/broker/status"
)

// The kinds of problem.
const (
	clusterDown     = "cluster-down"
	shardDown       = "shard-down"
	managerDown     = "manager-down"
	diskFull        = "disk-full"
	nodeDown        = "node-down"
	certificateOver = "certificate-ended"
	slaBroken       = "sla-broken"
	partnerFailing  = "partner-failing"
	serviceDown     = "service-down"
	sourceFailing   = "source-failing"
	evicted         = "messages-evicted"
	// ConsumerFailing and PublisherQuiet have metrics too.
	ConsumerFailing = "consumer-failing"
	PublisherQuiet  = "publisher-quiet"
	certificateOld  = "certificate-ending"
	clockOff        = "clock-offset"
	linkBacklog     = "link-backlog"
	expired         = "messages-expired"
	oldBacklog      = "old-backlog"
	deadLetters     = "dead-letters"
	noAccount       = "no-account"
	withheld        = "messages-withheld"
	linkDown        = "link-down"
	degraded        = "shard-degraded"
	nodeDrained     = "node-drained"
	unreported      = "shard-silent"
	topologyWarning = "topology"
)

type kind struct {
	name, severity string
	// more says what the cases that are not named have in common, and list where they are.
	more, list, advice string
}

const (
	byTrouble  = "/subscriptions?sort=trouble"
	inTopology = "/topology"
)

// kinds has the worst first.
var kinds = []kind{
	{clusterDown, status.Error, "clusters out of reach", inTopology, "mend the network, or start its nodes"},
	{shardDown, status.Error, "shards without a leader", inTopology, "start or reconnect the nodes that are down"},
	{managerDown, status.Error, "", inTopology, ""},
	{diskFull, status.Error, "full disks", inTopology, "free some space, or lower disk-budget; deliveries go on meanwhile"},
	{nodeDown, status.Error, "nodes that are down", inTopology, "start or reconnect it, or remove it if it is gone for good"},
	{certificateOver, status.Error, "certificates that have ended", "", "replace it"},
	{evicted, status.Error, "mailboxes that have evicted messages", byTrouble, "get the backlog moving, or raise mailbox-quota or disk-budget"},
	{ConsumerFailing, status.Error, "consumers that fail", byTrouble, "mend the consumer, change its address, or delete the subscription; its messages wait"},
	{sourceFailing, status.Error, "sources that are not followed", "/sources", "mend or reconnect it, or delete the source; it is tried again by itself"},
	{serviceDown, status.Error, "services that take no calls", "/services", "start or mend an instance, advertise another, or delete the service"},
	{partnerFailing, status.Error, "partners that fail", "/processes", "mend it, or deploy the process with another address; its calls are tried until their timeout"},
	{slaBroken, status.Warning, "SLAs that are not kept", "/processes", "see with belfry process sla where the cost arises; its agents move if that helps"},
	{certificateOld, status.Warning, "certificates near their end", "", "replace it"},
	{clockOff, status.Warning, "clocks that are off", "", "have NTP set the clocks of all nodes"},
	{linkBacklog, status.Warning, "links that are backed up", inTopology, "see that the other end is up and has disk, and that link-bandwidth is enough"},
	{expired, status.Warning, "mailboxes in which messages have expired", byTrouble, "get the backlog moving, or raise message-lifetime"},
	{oldBacklog, status.Warning, "old backlogs", byTrouble, "start or speed up its consumer, or delete it if nobody needs it"},
	{PublisherQuiet, status.Warning, "quiet publishers", "/registrations", "check the publisher, delete its registration, or raise quiet-after"},
	{deadLetters, status.Warning, "mailboxes with dead letters", byTrouble, "see why they were rejected, and then send them again or purge them"},
	{noAccount, status.Warning, "subscriptions without an account", byTrouble, "add the account, or delete the subscription"},
	{withheld, status.Warning, "subscriptions with messages withheld", byTrouble, "give the account the right to those topics, or narrow the subscription"},
	{linkDown, status.Warning, "links that are down", inTopology, "mend the network between the two"},
	{degraded, status.Warning, "degraded shards", inTopology, ""},
	{nodeDrained, status.Warning, "drained nodes", inTopology, "resume it when its maintenance is over, or remove it"},
	{unreported, status.Warning, "shards that have not reported", inTopology, "ask again: it may have a new leader, or be overloaded"},
	{topologyWarning, status.Warning, "warnings", inTopology, "correct the setting, unless that cluster is still to join"},
}

// namedCases is how many of a kind the status names.
const namedCases = 3

// findings goes by kind.
type findings map[string]*Finding

// consider counts a case. It has it described only if it is among the worst so far.
func (fs findings) consider(kind string, weight int64, describe func() *Case) {
	f := &Finding{Kind: kind, Count: 1}
	if worst := fs[kind].GetWorst(); len(worst) < namedCases || weight > worst[namedCases-1].Weight {
		c := describe()
		c.What, c.Weight, f.Worst = clip(c.What), weight, []*Case{c}
	}
	fs.merge(f)
}

// add is consider for a case that is as bad as any other.
func (fs findings) add(kind string, c *Case) { fs.consider(kind, 0, func() *Case { return c }) }

func (fs findings) merge(more ...*Finding) {
	for _, other := range more {
		if fs[other.Kind] == nil {
			fs[other.Kind] = &Finding{Kind: other.Kind}
		}
		f := fs[other.Kind]
		f.Count, f.Worst = f.Count+other.Count, append(f.Worst, other.Worst...)
		slices.SortFunc(f.Worst, func(a, b *Case) int { return cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.What, b.What)) })
		f.Worst = f.Worst[:min(len(f.Worst), namedCases)]
	}
}

func (fs findings) list() []*Finding { return slices.Collect(maps.Values(fs)) }

func (fs findings) problems() []status.Problem {
	problems := []status.Problem{}
	for _, k := range kinds {
		f := fs[k.name]
		for _, c := range f.GetWorst() {
			problems = append(problems, status.Problem{Severity: k.severity, Kind: k.name, What: c.What, Advice: cmp.Or(c.Advice, k.advice), Resource: cmp.Or(c.Resource, k.list)})
		}
		if rest := f.GetCount() - int64(len(f.GetWorst())); rest > 0 {
			what := fmt.Sprintf("%s: %d more", k.more, rest)
			problems = append(problems, status.Problem{Severity: k.severity, Kind: k.name, What: what, Advice: problems[len(problems)-1].Advice, Resource: k.list})
		}
	}
	return problems
}

// Count returns how many cases of a kind the shard has.
func (x *Checkup) Count(kind string) int64 {
	if i := slices.IndexFunc(x.Findings, func(f *Finding) bool { return f.Kind == kind }); i >= 0 {
		return x.Findings[i].Count
	}
	return 0
}
