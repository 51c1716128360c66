package service

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/home"
	"github.com/belfry-mq/belfry/broker/internal/outbound"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/buffers"
	"github.com/belfry-mq/belfry/wsn/http1"
	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/wsdl"
)

const (
	fetchTimeout = 20 * time.Second
	// These bound a log entry, and a notice.
	maxBundleBytes, maxSummaryBytes = 1 << 20, 256 << 10
)

// description is a WSDL that is ready to be stored.
type description struct {
	summary *Summary
	bundle  *Bundle
}

// given reports whether somebody has given a service's WSDL, with an instance that is still advertised.
func (s *Services) given(service string) bool {
	return s.directory.instance(service, s.directory.contract(service).wsdl().GetGivenWith()) != nil
}

// replaces reports whether it is to be stored, given the service's current one and this home's.
func (d *description) replaces(current, ours *Summary, given bool) bool {
	same := func(other *Summary) bool { return bytes.Equal(d.summary.Sum, other.GetSum()) }
	switch {
	case current == nil:
		return true
	case d.summary.GivenWith == "" && given:
		return false
	}
	return !same(current) || !same(ours) || d.summary.GivenWith != current.GivenWith
}

// describedBy returns the WSDL of an advertisement, or nil.
func (s *Services) describedBy(ctx context.Context, ad *services.Advertisement, id string) (d *description, err error) {
	var bundle wsdl.Bundle
	switch {
	case ad.WSDL != "" && ad.WSDLURL != "" || ad.WSDL == "" && ad.WSDLImports != nil:
		return nil, errors.New("give either a WSDL, with its imports, or its URL")
	case ad.WSDL != "":
		docs := [][]byte{wsdl.Text(ad.WSDL)}
		for _, text := range ad.WSDLImports {
			docs = append(docs, wsdl.Text(text))
		}
		bundle, err = wsdl.Of(docs...)
	case ad.WSDLURL != "":
		bundle, err = s.fetch(ctx, ad.WSDLURL, fetchTimeout)
	case ad.Heartbeats: // it may not be serving yet
		return nil, nil
	default:
		return s.learn(ctx, ad.Service, ad.Address), nil
	}
	if err == nil {
		d, err = describe(bundle)
	}
	if err != nil {
		return nil, fmt.Errorf("the WSDL: %w", err)
	}
	d.summary.GivenWith = id
	return d, nil
}

// learn asks an instance for its WSDL, unless somebody has given one. It returns nil if it has none.
func (s *Services) learn(ctx context.Context, service, address string) *description {
	if s.given(service) {
		return nil
	}
	u, _ := url.Parse(address) // which has been checked
	u.RawQuery = strings.TrimSuffix("wsdl&"+u.RawQuery, "&")
	bundle, err := s.fetch(ctx, u.String(), probeTimeout)
	if err != nil {
		return nil
	}
	d, _ := describe(bundle) // or it is too large to keep
	return d
}

// fetch gives each document so long.
func (s *Services) fetch(ctx context.Context, address string, timeout time.Duration) (wsdl.Bundle, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*fetchTimeout)
	defer cancel()
	location, _ := url.Parse(address) // which has been checked
	return wsdl.Gather(location, func(u *url.URL) ([]byte, error) {
		response, doc, err := s.config.Client.Do(ctx, outbound.Request{
			Method: http.MethodGet, Address: u.String(), Header: http.Header{}, Timeout: timeout, Read: http1.UpTo(wsdl.MaxBytes),
		})
		if err == nil && response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s has answered %s", access.WithoutSecrets(u.String()), statusText(response.StatusCode))
		}
		return doc, err
	})
}

func describe(bundle wsdl.Bundle) (*description, error) {
	d, sum := &description{new(Summary), new(Bundle)}, sha256.New()
	for _, doc := range bundle {
		sum.Write(doc)
		d.bundle.Documents = append(d.bundle.Documents, buffers.Gzip(doc))
	}
	for _, o := range bundle.Operations() {
		d.summary.Operations = append(d.summary.Operations, &Operation{Name: o.Name, Action: o.Action, Elements: o.Elements, OneWay: o.OneWay})
	}
	if d.summary.Sum = sum.Sum(nil); proto.Size(d.bundle) > maxBundleBytes || proto.Size(d.summary) > maxSummaryBytes {
		return nil, fmt.Errorf("it may have up to %s in gzip, and the names of its operations %s", units.Bytes(maxBundleBytes), units.Bytes(maxSummaryBytes))
	}
	return d, nil
}

// WSDL returns one of the documents that describe a service, as it is for an address. The first has the number 0.
func (s *Services) WSDL(ctx context.Context, name string, number uint32, address string) ([]byte, error) {
	if caller := access.Of(ctx); !caller.MaySee(name) {
		return nil, mayCall(ctx, name)
	}
	c := s.directory.contract(name)
	if c == nil {
		return nil, unknownService(name)
	} else if c.wsdl() == nil {
		return nil, wsn.ResourceUnknown.Faultf("the service %s has no WSDL: advertise it with one", name)
	}
	key := fmt.Sprintf("wsdl %x %d", c.wsdl().Sum, number)
	if r := s.cache.get(key); r != nil {
		return wsdl.At(r.Packet.unpacked().Body, address), nil
	}
	holders := slices.Clone(c.holders)
	rank := func(r *Service) int { // of equal ones, this home's comes first
		if r.Home == s.config.Name && bytes.Equal(r.Wsdl.Sum, c.wsdl().Sum) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(holders, func(a, b *Service) int { return cmp.Compare(rank(a), rank(b)) })
	for _, holder := range holders {
		r := s.sendErrand(ctx, holder.Home, &Errand{What: &Errand_Page{&Page{Service: name, Number: number}}}, fetchTimeout)
		switch {
		case r.Outcome != Outcome_OUTCOME_ANSWERED:
			continue
		case r.Packet == nil:
			return nil, wsn.ResourceUnknown.Faultf("the WSDL of the service %s has no document %d", name, number)
		case holder.Home != s.config.Name && bytes.Equal(holder.Wsdl.Sum, c.wsdl().Sum): // for when its site is cut off
			s.cache.put(key, r, 365*24*time.Hour, s.config.Rules().ServiceCache)
		}
		return wsdl.At(r.Packet.unpacked().Body, address), nil
	}
	return nil, fmt.Errorf("no home that has the WSDL of the service %s answers: %w", name, home.ErrBusy)
}

func (s *Services) page(p *Page) *Result {
	r, bundle := &Result{Outcome: Outcome_OUTCOME_ANSWERED}, new(Bundle)
	if s.shard.Record(bundlePrefix+p.Service, bundle); int(p.Number) < len(bundle.Documents) {
		r.Packet = &Packet{Body: bundle.Documents[p.Number], Packed: true}
	}
	return r
}
