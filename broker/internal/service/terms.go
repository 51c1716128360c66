package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/routing/balance"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// The bounds of the terms.
const (
	longestTimeout = time.Hour
	mostParallel   = 256
	maxTermsBytes  = 64 << 10
)

// amended returns terms after a change, which it checks against a WSDL, if there is one.
func (s *Services) amended(ctx context.Context, old *Terms, change *services.Terms, wsdl *Summary) (*Terms, error) {
	t := new(Terms)
	proto.Merge(t, old)
	var problems []error
	if change.Policy != "" {
		policy, err := balance.Parse(change.Policy)
		t.Policy, problems = string(policy), append(problems, err)
	}
	if change.Timeout != "" {
		timeout, err := duration("the timeout", change.Timeout, time.Millisecond, longestTimeout)
		t.TimeoutMs, problems = timeout.Milliseconds(), append(problems, err)
	}
	if change.Parallel < 0 || change.Parallel > mostParallel {
		problems = append(problems, fmt.Errorf("parallel is %d, and not from 1 to %d", change.Parallel, mostParallel))
	}
	t.Parallel = cmp.Or(uint32(change.Parallel), t.Parallel)
	replace(&t.Idempotent, change.Idempotent)
	replace(&t.ReadOnly, change.ReadOnly)
	replace(&t.OneWay, change.OneWay)
	replace(&t.Via, change.Via)
	if change.Cache != nil {
		t.CacheMs = map[string]int64{}
	}
	for name, text := range change.Cache {
		lifetime, err := duration(fmt.Sprintf("the lifetime of %.80q in the cache", name), text, time.Millisecond, 365*24*time.Hour)
		t.CacheMs[name], problems = lifetime.Milliseconds(), append(problems, err)
	}
	for _, name := range slices.Concat(change.Idempotent, change.ReadOnly, change.OneWay, slices.Sorted(maps.Keys(change.Cache))) {
		problems = append(problems, checkOperation(name, wsdl))
	}
	for _, via := range change.Via {
		problems = append(problems, s.checkVia(ctx, via))
	}
	if len(t.Via) >= maxHops || proto.Size(t) > maxTermsBytes {
		problems = append(problems, fmt.Errorf("the terms may have up to %d intermediaries, and %s", maxHops-1, units.Bytes(maxTermsBytes)))
	}
	return t, blameSender(cmp.Or(append(problems, nil)...))
}

func replace(list *[]string, with []string) {
	if with != nil {
		*list = with
	}
}

// blameSender makes a fault of an error that is none yet.
func blameSender(err error) error {
	if _, isFault := errors.AsType[*wsn.Fault](err); isFault || err == nil {
		return err
	}
	return wsn.Faultf("%v", err)
}

func duration(what, text string, least, most time.Duration) (time.Duration, error) {
	d, err := units.ParseDuration(text)
	if err != nil || d < least || d > most {
		return 0, fmt.Errorf("%s is %.40q, and not a duration from %s to %s", what, text, spell(least), spell(most))
	}
	return d, nil
}

// spell writes a duration as people do.
func spell(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

// checkOperation catches a misspelt name, which would otherwise be passed over in silence.
func checkOperation(name string, wsdl *Summary) error {
	var names []string
	for _, o := range wsdl.GetOperations() {
		if names = append(names, o.Name); o.Name == name || slices.Contains(o.Elements, name) {
			return nil
		}
	}
	if name == anyOperation || names == nil && xml.IsNCName(name) {
		return nil
	} else if names == nil {
		return fmt.Errorf("%.80q is no name of an operation, which has no prefix or namespace", name)
	}
	return fmt.Errorf("the WSDL has no operation %.80q: it has %.400s", name, strings.Join(names, ", "))
}

// describeTerms has the defaults too.
func (c *contract) describeTerms() services.Terms {
	t := services.Terms{
		Policy: string(c.policy()), Timeout: spell(c.timeout()), Parallel: c.parallel(),
		Idempotent: c.terms.GetIdempotent(), ReadOnly: c.terms.GetReadOnly(), OneWay: slices.Clone(c.terms.GetOneWay()), Via: slices.Clone(c.terms.GetVia()),
	}
	for _, o := range c.wsdl().GetOperations() {
		if o.OneWay && !slices.Contains(t.OneWay, o.Name) {
			t.OneWay = append(t.OneWay, o.Name)
		}
	}
	for name, ms := range c.terms.GetCacheMs() {
		if t.Cache == nil {
			t.Cache = map[string]string{}
		}
		t.Cache[name] = spell(millis(ms))
	}
	return t
}
