package settings

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/routing/netmap"
	"github.com/belfry-mq/belfry/wsn/units"
)

// maxReplicas is more than any group has a use for.
const maxReplicas = 9

func parseBackups(v *Values, text string) (err error) {
	v.Policy.Backups, err = parseBetween(text, 0, maxReplicas-1)
	return err
}

func parseManagers(v *Values, text string) (err error) {
	v.Policy.Managers, err = parseBetween(text, 1, maxReplicas)
	return err
}

func parseBetween(text string, least, most int64) (int, error) {
	count, err := parseCount(text)
	if err != nil || count < least || count > most {
		return 0, fmt.Errorf("%q is not a number from %d to %d", text, least, most)
	}
	return int(count), nil
}

func parseCertificateLifetime(v *Values, text string) (err error) {
	const least = 4 * time.Second // a certificate's times are whole seconds
	if v.Policy.CertificateLifetime, err = units.ParseDuration(text); err == nil && v.Policy.CertificateLifetime < least {
		err = fmt.Errorf("%q is less than %v", text, least)
	}
	return err
}

// rulesIn yields those of a list, trimmed.
func rulesIn(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rule := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '\n' || r == '\r' }) {
			if rule = strings.TrimSpace(rule); rule != "" && !yield(rule) {
				return
			}
		}
	}
}

func parseClusterRules(v *Values, text string) error {
	for rule := range rulesIn(text) {
		addresses, name, _ := strings.Cut(rule, "=")
		addresses, name = strings.TrimSpace(addresses), strings.TrimSpace(name)
		prefix, err := netip.ParsePrefix(addresses)
		if one, notOne := netip.ParseAddr(addresses); notOne == nil {
			prefix, err = one.Prefix(one.BitLen())
		}
		if err != nil || name == "" {
			return fmt.Errorf("%.80q is not a rule such as 10.1.0.0/16=east", rule)
		}
		if err := manager.CheckName("cluster", name); err != nil {
			return err
		}
		v.Policy.ClusterRules = append(v.Policy.ClusterRules, manager.ClusterRule{Addresses: prefix, Cluster: name})
	}
	return nil
}

// clusterIn reads the name of a cluster, or the sign for any.
func clusterIn(text string) (string, error) {
	if text = strings.TrimSpace(text); text == manager.AnyCluster {
		return text, nil
	}
	return text, manager.CheckName("cluster", text)
}

func parsePlacement(v *Values, text string) error {
	v.Policy.Placements = map[string]manager.Placement{}
	for rule := range rulesIn(text) {
		name, value, named := strings.Cut(rule, "=")
		if !named {
			name, value = manager.AnyCluster, rule
		}
		name, err := clusterIn(name)
		if err != nil {
			return err
		}
		placement := manager.Placement(strings.ToLower(strings.TrimSpace(value)))
		if placement != manager.Local && placement != manager.Spread && placement != manager.Isolated {
			return fmt.Errorf("%.80q is not local, spread or isolated, nor a rule such as edge=isolated", rule)
		}
		if v.Policy.Placements[name] != "" {
			return fmt.Errorf("%.80q is a second rule for the same cluster", rule)
		}
		v.Policy.Placements[name] = placement
	}
	return nil
}

// parseByLink reads rules of the form A/B=VALUE.
func parseByLink[T any](text, example string, parse func(string) (T, error)) (manager.ByLink[T], error) {
	values := manager.ByLink[T]{}
	for rule := range rulesIn(text) {
		ends, value, valued := strings.Cut(rule, "=")
		a, b, paired := strings.Cut(ends, "/")
		a, errA := clusterIn(a)
		b, errB := clusterIn(b)
		if !valued || !paired || a == b && a != manager.AnyCluster {
			return nil, fmt.Errorf("%.80q is not a rule for two clusters, such as %s", rule, example)
		}
		parsed, err := parse(strings.TrimSpace(value))
		if err := cmp.Or(errA, errB, err); err != nil {
			return nil, err
		}
		if _, had := values[manager.Pair(a, b)]; had {
			return nil, fmt.Errorf("%.80q is a second rule for the same link: one holds for both directions", rule)
		}
		values[manager.Pair(a, b)] = parsed
	}
	return values, nil
}

func parseLinkCosts(v *Values, text string) (err error) {
	v.Policy.Costs, err = parseByLink(text, "east/west=50ms", func(text string) (time.Duration, error) {
		if strings.EqualFold(text, "forbidden") {
			return manager.Forbidden, nil
		}
		cost, err := units.ParseDuration(text)
		if err != nil || cost > netmap.MaxCost {
			return 0, fmt.Errorf(`%.40q is neither a duration of up to %v, such as 50ms, nor "forbidden"`, text, netmap.MaxCost)
		}
		return cost, nil
	})
	return err
}

// leastBandwidth leaves room for the nodes' own talk.
const leastBandwidth = 8 << 10

func parseLinkBandwidth(v *Values, text string) (err error) {
	v.Policy.Bandwidths, err = parseByLink(text, "east/west=2MB", func(text string) (int64, error) {
		var bytes units.Bytes
		if strings.EqualFold(text, unlimited) {
			return 0, nil
		}
		// Sizes ignore case, so a rate in bits would pass for eight times as much.
		amount := strings.TrimSuffix(text, "/s")
		if inBits := strings.HasSuffix(amount, "b") && amount != strings.ToLower(amount); inBits || bytes.Set(amount) != nil || bytes < leastBandwidth {
			return 0, fmt.Errorf("%.40q is neither %s or more bytes a second, such as 2MB, nor %q", text, units.Bytes(leastBandwidth), unlimited)
		}
		return int64(bytes), nil
	})
	return err
}
