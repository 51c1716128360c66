package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

const (
	usualLease, shortestLease, longestLease = 30 * time.Second, 100 * time.Millisecond, 24 * time.Hour
	// maxInstanceBytes bounds a notice, which every home keeps in memory.
	maxInstanceBytes = 32 << 10
)

// Advertise adds an instance, or replaces the caller's one with the same address or mailbox, and returns
// its id. By then it has been probed, unless it has heartbeats, and all homes that are up know of it.
func (s *Services) Advertise(ctx context.Context, ad *services.Advertisement) (string, error) {
	record, err := s.draft(ctx, ad)
	if err != nil {
		return "", blameSender(err)
	}
	described, err := s.describedBy(ctx, ad, record.Id)
	if err != nil {
		return "", blameSender(err)
	}
	i, err := s.admit(ctx, record, ad.Terms, described)
	if err != nil {
		return "", err
	}
	if ad.Heartbeats {
		i.tendIn(0)
	} else {
		i.tend()
	}
	s.home.Confirm(ctx, "")
	return record.Id, nil
}

func mayServe(ctx context.Context, service string) error {
	if a := access.Of(ctx); !a.MayServe(service) {
		return wsn.AccessDenied.Faultf("the account %s may not serve the service %s", a.Name, service)
	}
	return nil
}

// draft checks an advertisement, and returns its record.
func (s *Services) draft(ctx context.Context, ad *services.Advertisement) (r *Instance, err error) {
	if err := cmp.Or(services.CheckName("a service", ad.Service), mayServe(ctx, ad.Service), s.checkAddresses(ctx, ad)); err != nil {
		return nil, err
	}
	ad.Heartbeats = ad.Heartbeats || ad.Mailbox != ""
	r = &Instance{
		Id: s.home.NewID(ctx, "instance", ad.Service+" "+ad.Address+" "+ad.Mailbox), Service: ad.Service, Owner: string(access.OwnerOf(ctx)),
		Address: ad.Address, Mailbox: ad.Mailbox, Heartbeats: ad.Heartbeats, Probe: ad.Probe, AdvertisedAt: s.home.Now().UnixMilli(),
	}
	lease, err := duration("the lease", cmp.Or(ad.Lease, usualLease.String()), shortestLease, longestLease)
	if r.LeaseMs = lease.Milliseconds(); err != nil {
		return nil, err
	}
	if r.Attributes, err = attributesOf(ad); err != nil {
		return nil, err
	}
	if r.Description = wsdl.Text(ad.Description); proto.Size(r) > maxInstanceBytes {
		return nil, fmt.Errorf("the address, the description and the attributes are larger than the limit of %s", units.Bytes(maxInstanceBytes))
	}
	if len(r.Description) > 0 {
		if r.Description, err = xml.RootOfUTF8(r.Description); err != nil {
			return nil, fmt.Errorf("the description is no XML: %w", err)
		}
	}
	return r, nil
}

func (s *Services) checkAddresses(ctx context.Context, ad *services.Advertisement) error {
	switch {
	case (ad.Address == "") == (ad.Mailbox == ""):
		return errors.New("an instance has either an address or a mailbox")
	case strings.HasSuffix(strings.ToLower(ad.Address), "?wsdl"):
		return errors.New("the address is that of a WSDL: leave out ?wsdl")
	case ad.Mailbox != "" && ad.Probe != "":
		return errors.New("an instance with a mailbox is not probed")
	}
	for what, address := range map[string]string{"address": ad.Address, "probe": ad.Probe, "WSDL's URL": ad.WSDLURL} {
		if err := s.config.Client.Allows(ctx, address); err != nil && address != "" {
			return wsn.Faultf("the %s cannot be used: %.400v", what, err)
		}
	}
	return nil
}

func attributesOf(ad *services.Advertisement) (map[string]string, error) {
	texts := map[string]string{}
	for name, value := range ad.Attributes {
		if err := services.CheckName("an attribute", name); err != nil {
			return nil, err
		}
		switch value := value.(type) {
		case string, bool:
			texts[name] = fmt.Sprint(value)
		case float64:
			texts[name] = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			return nil, fmt.Errorf("the attribute %s is no string, number or boolean", name)
		}
	}
	if price, ok := texts["price"]; ok && math.IsNaN(xpath.Number(price)) {
		return nil, fmt.Errorf("the price is %.40q, and not a number such as 1.50", price)
	}
	return texts, nil
}

func (s *Services) admit(ctx context.Context, record *Instance, terms *services.Terms, described *description) (*hosted, error) {
	defer s.turns.Take(record.Service)()
	c := new(shard.Command)
	service, err := s.revise(ctx, c, record.Service, terms, described)
	if err != nil {
		return nil, err
	}
	if err := s.checkRoom(record); err != nil {
		return nil, err
	}
	if record.Mailbox != "" {
		name := "instance:" + record.Service + ":" + strings.TrimPrefix(record.Id, home.Of(record.Id)+".")
		if record.PullPoint, err = s.home.CreatePullPoint(ctx, &soap.CreatePullPoint{Name: name}); err != nil {
			return nil, err
		}
	}
	c.Put(instancePrefix+record.Id, record)
	if err := s.commit(c, service); err != nil {
		return nil, err
	}
	return s.host(record), nil
}

func (s *Services) checkRoom(record *Instance) error {
	isNew := s.directory.record(record.Service, s.config.Name) == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	switch limit := s.config.Rules().MaxInstances; {
	case limit > 0 && s.hosted[record.Id] == nil && int64(len(s.hosted)) >= limit:
		return wsn.Faultf("the home has reached its limit of %d instances: withdraw some, or raise max-instances", limit)
	case limit > 0 && isNew && s.serviceCount >= limit:
		return wsn.Faultf("the home has reached its limit of %d services: delete some, or raise max-instances", limit)
	}
	return nil
}

// revise has c write this home's record of a service, with a change of terms and a WSDL, each unless it is nil. The caller has its turn.
func (s *Services) revise(ctx context.Context, c *shard.Command, name string, change *services.Terms, described *description) (*Service, error) {
	record := &Service{Name: name, Home: s.config.Name, Wsdl: s.directory.record(name, s.config.Name).GetWsdl()}
	current, now := s.directory.contract(name), s.home.Now().UnixMilli()
	if current != nil { // so that the terms outlast the home that was given them
		record.Terms, record.TermsAt = current.terms, current.termsAt
	}
	summary := current.wsdl()
	if described != nil && described.replaces(summary, record.Wsdl, s.given(name)) {
		record.Wsdl = described.summary
		record.Wsdl.StoredAt, summary = max(now, summary.GetStoredAt()+1), record.Wsdl
		c.Put(bundlePrefix+name, described.bundle)
	}
	if change != nil {
		terms, err := s.amended(ctx, record.Terms, change, summary)
		if err != nil {
			return nil, err
		}
		if !proto.Equal(terms, cmp.Or(record.Terms, new(Terms))) { // later than all before, whatever the clocks say
			record.Terms, record.TermsAt = terms, max(now, record.TermsAt+1)
		}
	}
	c.Put(servicePrefix+name, record)
	return record, nil
}

// commit does a command from revise.
func (s *Services) commit(c *shard.Command, record *Service) error {
	old := s.directory.record(record.Name, s.config.Name)
	if err := s.shard.Do(c); err != nil || proto.Equal(old, record) {
		return err
	}
	if s.postService(record); old == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serviceCount++
	}
	return nil
}

// Amend changes the terms of a service.
func (s *Services) Amend(ctx context.Context, name string, change *services.Terms) error {
	if err := mayServe(ctx, name); err != nil {
		return err
	} else if err := s.change(ctx, name, change, nil); err != nil {
		return err
	}
	s.home.Confirm(ctx, "")
	return nil
}

func (s *Services) change(ctx context.Context, name string, change *services.Terms, described *description) error {
	defer s.turns.Take(name)()
	if s.directory.contract(name) == nil {
		return unknown("service", name)
	}
	c := new(shard.Command)
	record, err := s.revise(ctx, c, name, change, described)
	if err != nil {
		return err
	}
	return s.commit(c, record)
}

func unknown(what, name string) error {
	return wsn.ResourceUnknown.Faultf("there is no %s %.140q: it has ended, or never was", what, name)
}
