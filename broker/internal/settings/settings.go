// Package settings gives meaning to the settings that the manager holds as
// text: their names, their defaults and their values.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn/units"
)

// Values is the settings, parsed. A limit of 0 is none.
type Values struct {
	MailboxQuota     int64
	MessageLifetime  time.Duration
	MaxSubscriptions int64
	MaxPullPoints    int64
	MaxRegistrations int64
	MaxInstances     int64
	ServiceCache     int64

	QuietAfter, RenewGrace                                time.Duration
	RequiresRegistration, FixedTopicSet, IncludeSubtopics bool

	Policy manager.Policy

	budgetBytes   int64
	budgetPercent int64
}

// DiskBudget returns the bytes that all mailboxes may take of a disk this large.
func (v Values) DiskBudget(diskBytes int64) int64 {
	return v.budgetBytes + diskBytes/100*v.budgetPercent
}

// Setting describes one setting.
type Setting struct {
	Name, Default, Help string
	parse               parser
}

type parser func(v *Values, text string) error

// unlimited is the value that lifts any of the limits.
const unlimited = "unlimited"

// limit returns a parser that takes unlimited too, and leaves the value 0 for it.
func limit(parse parser) parser {
	return func(v *Values, text string) error {
		if strings.EqualFold(strings.TrimSpace(text), unlimited) {
			return nil
		}
		if err := parse(v, text); err != nil {
			return fmt.Errorf("%w; %q lifts the limit", err, unlimited)
		}
		return nil
	}
}

// All lists the settings.
var All = []Setting{
	{"mailbox-quota", "1GiB", "`size` at which a subscription or PullPoint evicts messages, the lowest class first",
		limit(func(v *Values, text string) error { return (*units.Quota)(&v.MailboxQuota).Set(text) })},
	{"disk-budget", "50%", "`size`, or share of the disk, at which the largest backlogs evict messages, the lowest class first", limit(parseBudget)},
	{"message-lifetime", "7d", "`duration` after which a waiting message expires",
		limit(func(v *Values, text string) (err error) {
			v.MessageLifetime, err = units.ParseDuration(text)
			return err
		})},
	{"max-subscriptions", "1000000", "`number` of subscriptions above which Subscribe is refused",
		limit(func(v *Values, text string) (err error) { v.MaxSubscriptions, err = parseCount(text); return err })},
	{"max-pullpoints", "100000", "`number` of PullPoints above which CreatePullPoint is refused",
		limit(func(v *Values, text string) (err error) { v.MaxPullPoints, err = parseCount(text); return err })},
	{"max-registrations", "10000", "`number` of registrations above which RegisterPublisher is refused",
		limit(func(v *Values, text string) (err error) { v.MaxRegistrations, err = parseCount(text); return err })},
	{"max-instances", "20000", "`number` of services, and of their instances, in a home above which no more are advertised",
		limit(func(v *Values, text string) (err error) { v.MaxInstances, err = parseCount(text); return err })},
	{"service-cache", "64MiB", "`size` of the replies of services that each home caches",
		func(v *Values, text string) error { return (*units.Bytes)(&v.ServiceCache).Set(text) }},
	{"renew-grace", "0", "`duration` for which a subscription that has expired can still be renewed",
		func(v *Values, text string) (err error) { v.RenewGrace, err = units.ParseDuration(text); return err }},
	{"quiet-after", "15m", "`duration` after which a registered publisher that has sent nothing is reported",
		limit(func(v *Values, text string) (err error) { v.QuietAfter, err = units.ParseDuration(text); return err })},
	{"requires-registration", "false", "refuse Notify from publishers that have not registered",
		func(v *Values, text string) (err error) {
			v.RequiresRegistration, err = units.ParseSwitch(text)
			return err
		}},
	{"fixed-topic-set", "false", "allow only the topics that are declared",
		func(v *Values, text string) (err error) { v.FixedTopicSet, err = units.ParseSwitch(text); return err }},
	{"include-subtopics", "false", "let a topic include those below it, in new subscriptions that do not say",
		func(v *Values, text string) (err error) {
			v.IncludeSubtopics, err = units.ParseSwitch(text)
			return err
		}},
	{"backups", "2", "`number` of other nodes that keep a replica of each home", parseBackups},
	{"managers", "3", "`number` of nodes that keep a replica of the manager", parseManagers},
	{"rebuild-after", "1m", "`duration` for which a node may be down before its replicas are rebuilt elsewhere",
		limit(func(v *Values, text string) (err error) {
			v.Policy.RebuildAfter, err = units.ParseDuration(text)
			return err
		})},
	{"certificate-lifetime", "90d", "`duration` of a node's certificate, which is renewed halfway", parseCertificateLifetime},
	{"cluster-rules", "", "`CIDR=CLUSTER,...`: the cluster of a node that joins from those addresses and names none", parseClusterRules},
	{"placement", "local", "`[CLUSTER=]WAY,...`: where shards have their replicas: local, spread or isolated", parsePlacement},
	{"link-costs", "", "`A/B=DURATION,...`: added to what is measured between two clusters, or \"forbidden\"", parseLinkCosts},
	{"link-bandwidth", "", "`A/B=SIZE,...`: most bytes a second between two clusters, each way", parseLinkBandwidth},
}

// Effective returns the text of every setting: what is set, or else the default.
func Effective(set map[string]string) map[string]string {
	texts := map[string]string{}
	for _, s := range All {
		if texts[s.Name] = set[s.Name]; set[s.Name] == "" {
			texts[s.Name] = s.Default
		}
	}
	return texts
}

// Parse returns the values of what is set, with defaults for what is not or is
// empty. The error names each setting that is unknown or wrong.
func Parse(set map[string]string) (Values, error) {
	var values Values
	var problems []error
	texts := Effective(set)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if _, known := texts[name]; !known {
			problems = append(problems, fmt.Errorf("%q is not a setting; there are %s",
				name, strings.Join(slices.Sorted(maps.Keys(texts)), ", ")))
		}
	}
	for _, s := range All {
		if err := s.parse(&values, texts[s.Name]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return values, errors.Join(problems...)
}

func parseBudget(v *Values, text string) error {
	if !strings.Contains(text, "%") {
		return (*units.Quota)(&v.budgetBytes).Set(text)
	}
	percent, ok := units.Amount(text, units.Unit{Name: "%", Size: 1})
	if !ok || percent > 100 {
		return fmt.Errorf("%q is not a share of up to 100%%", text)
	}
	v.budgetPercent = percent
	return nil
}

func parseCount(text string) (int64, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%q is not a whole number", text)
	}
	return count, nil
}
