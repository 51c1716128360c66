package settings

import (
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/cluster/manager"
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
	if v.Policy.CertificateLifetime, err = parseDuration(text); err == nil && v.Policy.CertificateLifetime < least {
		err = fmt.Errorf("%q is less than %v", text, least)
	}
	return err
}

func parseClusterRules(v *Values, text string) error {
	for rule := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' || r == '\n' || r == '\r' }) {
		if strings.TrimSpace(rule) == "" {
			continue
		}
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
