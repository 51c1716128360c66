package service

import (
	"context"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn/services"
)

// In all of these, base begins the addresses that are handed out.

// Names returns those of the services that the caller may see, in order.
func (s *Services) Names(ctx context.Context) []string {
	names := slices.DeleteFunc(s.directory.names(), func(name string) bool { return !access.Of(ctx).MaySee(name) })
	slices.Sort(names)
	return names
}

// Service describes one that the caller may see.
func (s *Services) Service(ctx context.Context, name, base string) (services.Service, error) {
	c := s.directory.contract(name)
	if c == nil || !access.Of(ctx).MaySee(name) {
		return services.Service{}, unknown("service", name)
	}
	d := services.Service{
		Name: name, Address: base + services.Path + name, Terms: c.describeTerms(), HasWSDL: c.wsdl() != nil,
		Advertised: len(s.directory.instances(name)), Live: len(s.view().live(name, Choice{})),
	}
	for n, via := range d.Terms.Via {
		if isURL(via) && roles[via] == "" && !access.Of(ctx).MayServe(name) {
			d.Terms.Via[n] = access.WithoutSecrets(via)
		}
	}
	for _, o := range c.wsdl().GetOperations() {
		d.Operations = append(d.Operations, o.Name)
	}
	return d, nil
}

// mostDetailed bounds the instances in one home's Details.
const mostDetailed = 1000

// Details is Service with this home's own instances, those that cannot be reached and, for an operator, its mailboxes.
func (s *Services) Details(ctx context.Context, name, base string) (d services.Details, err error) {
	if d.Service, err = s.Service(ctx, name, base); err != nil {
		return d, err
	}
	d.Instances, d.Mailboxes = []services.Instance{}, []services.Mailbox{}
	ours := s.hostedOf(name)
	slices.SortFunc(ours, func(a, b *hosted) int { return strings.Compare(a.id, b.id) })
	for _, i := range ours[:min(len(ours), mostDetailed)] {
		if instance, err := s.Instance(ctx, i.id, base); err == nil { // or it has just gone
			d.Instances = append(d.Instances, instance)
		}
	}
	v := s.view()
	for _, e := range v.ranked(name, Choice{}) {
		if v.place(e.home).down && len(d.Instances) < 2*mostDetailed {
			instance := v.describeInstance(ctx, e, base)
			instance.Figures = new(services.Figures)
			d.Instances = append(d.Instances, instance)
		}
	}
	for _, p := range s.pullPointsOf(name) {
		if state := s.home.Mailbox(p.Mailbox); access.Oversees(ctx) {
			d.Mailboxes = append(d.Mailboxes, services.Mailbox{
				ID: p.ID, Name: p.Name, Node: v.place(s.config.Name).node, Backlog: state.Count(), DeadLetters: s.home.Mailbox(state.GetDeadLetters()).Count(),
			})
		}
	}
	slices.SortFunc(d.Mailboxes, func(a, b services.Mailbox) int { return strings.Compare(a.Name, b.Name) })
	return d, nil
}

// Instance describes one of this home's, with its figures.
func (s *Services) Instance(ctx context.Context, id, base string) (d services.Instance, err error) {
	i := s.find(id)
	if i == nil || !access.Of(ctx).MaySee(i.service) && !access.Owns(ctx, i.record().Owner) {
		return d, unknown("instance", id)
	}
	e := s.directory.instance(i.service, id)
	if e == nil {
		return d, unknown("instance", id)
	}
	d = s.view().describeInstance(ctx, e, base)
	figures, lastError := i.figures()
	if d.Figures = figures; d.State != services.Denied {
		d.LastError = lastError
	}
	return d, nil
}

func (v view) describeInstance(ctx context.Context, e *entry, base string) services.Instance {
	p := v.place(e.home)
	d := services.Instance{
		ID: e.Id, Service: e.Service, Owner: e.Owner, Address: e.Address, Mailbox: e.Mailbox, Node: p.node, Cluster: p.cluster,
		Description: string(e.Description), Attributes: e.Attributes, AdvertisedAt: shard.Time(e.AdvertisedAt),
		Lease: spell(millis(e.LeaseMs)), Heartbeats: e.Heartbeats, Probe: e.Probe, State: v.state(e), LastError: v.lastError(e),
	}
	if !access.Owns(ctx, e.Owner) { // who may have put a key in them
		d.Address, d.Probe = access.WithoutSecrets(d.Address), access.WithoutSecrets(d.Probe)
	} else if e.PullPoint != "" {
		d.PullPoint = base + home.PullPointPath + e.PullPoint
	}
	return d
}

// States counts this home's instances by their states.
func (s *Services) States() map[string]int {
	counts, v := map[string]int{}, s.view()
	for _, name := range s.directory.names() {
		for _, e := range s.directory.instances(name) {
			if e.home == s.config.Name {
				counts[v.state(e)]++
			}
		}
	}
	return counts
}
