package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/pde"
	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/routing/catalog"
	"github.com/belfry-mq/belfry/routing/policy"
)

// The manager's definitions have keys that begin so, before a namespace's URI or an aggregate's name.
const (
	NamespacePrefix = "namespace "
	AggregatePrefix = "aggregate "
	// PoliciesKey is the whole key of the topics' policies.
	PoliciesKey = "policies"
)

// Rules is all that the manager's state says about how the broker behaves. It never changes.
type Rules struct {
	Values
	Namespaces []*catalog.Namespace
	Aggregates map[string]string
	Catalog    *catalog.Catalog
	Policies   *policy.Set
	Sources    map[string]Source
	// Accounts is nil while there are none.
	Accounts *access.Directory
	// Priorities has no rules in what RulesOf returns, since they take long to load: see EngineOf.
	Priorities     *pde.Engine
	PrioritiesFrom *manager.Priorities
}

// Classes returns those of the priorities.
func (r *Rules) Classes() *sched.Classes { return &r.Priorities.Rules().Classes }

// RulesOf returns the rules of a state. After an error they leave out what is wrong.
func RulesOf(state *manager.State) (*Rules, error) {
	values, err := Parse(state.Settings)
	r := &Rules{Values: values, Aggregates: map[string]string{}, Sources: map[string]Source{}, Priorities: pde.None()}
	for _, key := range slices.Sorted(maps.Keys(state.Definitions)) {
		if name, ok := strings.CutPrefix(key, AggregatePrefix); ok {
			r.Aggregates[name] = state.Definitions[key]
		} else if name, ok := strings.CutPrefix(key, SourcePrefix); ok {
			err = cmp.Or(err, r.addSource(name, state.Definitions[key]))
		} else if strings.HasPrefix(key, access.Prefix) || key == PoliciesKey {
			continue
		} else if ns, parseErr := catalog.ParseNamespace([]byte(state.Definitions[key])); parseErr == nil {
			r.Namespaces = append(r.Namespaces, ns)
		} else {
			err = errors.Join(err, parseErr)
		}
	}
	var catalogErr, accountsErr error
	if r.Catalog, catalogErr = catalog.New(r.Namespaces, r.Aggregates, values.FixedTopicSet); catalogErr != nil {
		r.Catalog, _ = catalog.New(nil, nil, false)
	}
	r.Accounts, accountsErr = access.NewDirectory(state.Definitions, r.Catalog.Expand)
	if text := state.Definitions[PoliciesKey]; text != "" {
		var policiesErr error
		if r.Policies, policiesErr = policy.Parse([]byte(text), r.Catalog.Expand); policiesErr != nil {
			r.Policies, err = nil, errors.Join(err, policiesErr)
		}
	}
	return r, errors.Join(err, catalogErr, accountsErr)
}

// maxDefinitionBytes bounds all definitions together.
const maxDefinitionBytes = 16 << 20

// Check says what would be wrong with a state after a command.
func Check(state *manager.State, command *manager.Command) error {
	if _, err := Parse(command.Settings); err != nil { // which may remove an unknown one
		return err
	}
	for key, next := range command.Definitions {
		if strings.HasPrefix(key, access.Prefix) {
			if err := access.CheckSuccession(state.Definitions[key], next); err != nil {
				return err
			}
		}
	}
	old, _ := Parse(state.Settings) // or the command mends them
	hadAccounts := slices.ContainsFunc(slices.Collect(maps.Keys(state.Definitions)), func(key string) bool { return strings.HasPrefix(key, access.Prefix) })
	state, size := state.After(command), 0
	for key, text := range state.Definitions {
		size += len(key) + len(text)
	}
	if size > maxDefinitionBytes {
		return fmt.Errorf("the topic namespaces, aggregates, accounts and sources would be larger than the limit of %d MiB", maxDefinitionBytes>>20)
	}
	rules, err := RulesOf(state)
	if err != nil {
		return err
	}
	if (hadAccounts || rules.Accounts != nil) && !rules.Accounts.HasAdmin() {
		return errors.New("that would leave no admin who can sign in: the first account must be one, and the last must stay")
	}
	return state.Roster.CheckPaths(old.Policy, rules.Policy)
}

// AggregateChanges returns the definitions that set aggregates, or remove those with no members.
func AggregateChanges(aggregates map[string]string) (map[string]string, error) {
	changes := map[string]string{}
	for name, members := range aggregates {
		members = strings.TrimSpace(members)
		topic, _, err := catalog.ParseAggregate(name, members)
		if err != nil {
			return nil, err
		}
		changes[AggregatePrefix+string(topic)] = members
	}
	return changes, nil
}
