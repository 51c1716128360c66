package service

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

const (
	maxQueryBytes = 4096
	searchWithin  = 5 * time.Second
)

// Query asks for instances. All that it sets must hold.
type Query struct {
	Service string
	// Match is a regular expression for the service's name, the address, an attribute as NAME=VALUE, or the description.
	Match string
	// Filter is XPath that looks at the description. Its variables are the attributes, and $service.
	Filter     string
	Namespaces map[string]string
	// Selector is a condition over the attributes, and service.
	Selector string
	Scope    Scope
	// These are names.
	Node, Cluster string
	// All includes those that are not up.
	All bool

	// The result has up to Limit, whose ids are above After.
	After string
	Limit int
}

// Discover returns the instances that the caller may see, in the order of their ids. An address of a PullPoint begins with base.
func (s *Services) Discover(ctx context.Context, q Query, base string) ([]services.Instance, error) {
	matches, err := q.compile()
	if err != nil {
		return nil, blameSender(err)
	}
	names := []string{q.Service}
	if q.Service == "" {
		names = s.directory.names()
	}
	var found []*entry
	v := s.view()
	for _, name := range names {
		if access.Of(ctx).MaySee(name) {
			found = append(found, slices.DeleteFunc(v.offered(name, Choice{Scope: q.Scope}), func(e *entry) bool {
				p := v.place(e.home)
				return e.Id <= q.After || !allows(q.Node, p.node) || !allows(q.Cluster, p.cluster) || !q.All && v.state(e) != services.Up
			})...)
		}
	}
	if found, err = sift(ctx, found, matches); err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b *entry) int { return strings.Compare(a.Id, b.Id) })
	instances := make([]services.Instance, min(len(found), q.Limit))
	for n := range instances {
		instances[n] = v.describeInstance(ctx, found[n], base)
	}
	return instances, nil
}

// sift keeps the entries that match. It shares the work among the cores.
func sift(ctx context.Context, entries []*entry, matches func(*entry) (bool, error)) ([]*entry, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchWithin, wsn.Faultf("the search takes longer than the limit of %v: narrow it", searchWithin))
	defer cancel()
	sifting, ctx := errgroup.WithContext(ctx)
	sifting.SetLimit(runtime.GOMAXPROCS(0))
	for part := range slices.Chunk(entries, 256) {
		sifting.Go(func() error {
			for n, e := range part {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				} else if ok, err := matches(e); err != nil {
					return wsn.Faultf("the XPath fails on the instance %s: %v", e.Id, err)
				} else if !ok {
					part[n] = nil
				}
			}
			return nil
		})
	}
	err := sifting.Wait()
	return slices.DeleteFunc(entries, func(e *entry) bool { return e == nil }), err
}

func allows(wanted, name string) bool { return wanted == "" || wanted == name }

func (q Query) compile() (matches func(*entry) (bool, error), err error) {
	if max(len(q.Match), len(q.Filter), len(q.Selector)) > maxQueryBytes {
		return nil, fmt.Errorf("the expression is longer than the limit of %d bytes", maxQueryBytes)
	}
	pattern, err := regexp.Compile(q.Match)
	if err != nil {
		return nil, fmt.Errorf("match: %w", err)
	}
	var expression *xpath.Expr
	if q.Filter != "" {
		scope := xpath.Scope{Namespace: func(prefix string) string { return q.Namespaces[prefix] }, Variable: func(n wsn.Name) bool { return n.Space == "" }}
		if expression, err = xpath.Compile(q.Filter, scope); err != nil {
			return nil, fmt.Errorf("filter: %w", err)
		}
	}
	var condition *selector.Selector
	if q.Selector != "" {
		if condition, err = selector.Compile(q.Selector); err != nil {
			return nil, fmt.Errorf("selector: %w", err)
		}
	}
	return func(e *entry) (bool, error) {
		if q.Match != "" && !e.matches(pattern) || condition != nil && !condition.Holds(e.properties()) {
			return false, nil
		} else if expression == nil {
			return true, nil
		}
		value, err := expression.Evaluate(e.tree.Root(), xpath.Env{Variable: e.variable})
		return err == nil && xpath.Boolean(value), err
	}, nil
}

func (e *entry) matches(pattern *regexp.Regexp) bool {
	for name, value := range e.Attributes {
		if pattern.MatchString(name + "=" + value) {
			return true
		}
	}
	return pattern.MatchString(e.Service) || e.Address != "" && pattern.MatchString(access.WithoutSecrets(e.Address)) || len(e.Description) > 0 && pattern.Match(e.Description)
}

// properties has an attribute that reads as a number or a truth value as that.
func (e *entry) properties() selector.Properties {
	all := selector.Properties{"service": e.Service}
	for name, value := range e.Attributes {
		all[name] = selector.Infer(value)
	}
	return all
}

// variable is an empty node-set for an attribute that is missing, so that no comparison with it holds.
func (e *entry) variable(name wsn.Name) (xpath.Value, error) {
	if value, ok := e.Attributes[name.Local]; ok {
		return value, nil
	} else if name.Local == "service" {
		return e.Service, nil
	}
	return xpath.NodeSet(nil), nil
}
