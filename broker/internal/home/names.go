package home

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/internal/shard"
	"github.com/belfry-mq/belfry/cluster/manager"
	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// The paths at which resources are served, before their ids. An address alone
// names its resource, since many clients drop reference parameters.
const (
	SubscriptionPath = "/wsn/subscriptions/"
	PullPointPath    = "/wsn/pullpoints/"
	RegistrationPath = "/wsn/registrations/"
	AcksPath         = "/wsn/acknowledgements/"
	// EventsPath is that of the subscriptions at an ONVIF event service, and SourcePath where sources push to.
	EventsPath = "/wsn/events/"
	SourcePath = "/wsn/sources/"
)

// Caller is how a request came.
type Caller struct {
	// Base begins the addresses that are handed out in reply.
	Base    string
	Version soap.Version
	Of2004  bool
	// ONVIF says that it came to an event service: that of a Source, or with none that of all.
	ONVIF  bool
	Source string
	polls  bool
}

func (c Caller) manner() *Manner {
	return &Manner{SoapVersion: uint32(c.Version), Addressing_2004: c.Of2004}
}

// Envelope returns a request to a client that has this manner.
func (x *Manner) Envelope(to *wsn.Endpoint, body soap.Body, id string) *soap.Envelope {
	return &soap.Envelope{Version: soap.Version(x.SoapVersion), Body: body, Header: soap.Header{
		Action: soap.Action(body), MessageID: id, To: to.Address, Parameters: to.Parameters, Of2004: x.Addressing_2004,
	}}
}

// Of returns the name of the home whose resource has an id.
func Of(id string) string {
	name, _, _ := strings.Cut(id, ".")
	return name
}

// BrokerAt returns the name of the Belfry whose resource is at an address that
// has one of the paths, or "". All homes of an overlay are one Belfry.
func BrokerAt(address, path string) string {
	if _, id, _ := strings.Cut(address, path); strings.Contains(id, ".") && !strings.Contains(id, " ") {
		return manager.OverlayOf(Of(id))
	}
	return ""
}

func (h *Home) broker() string { return manager.OverlayOf(h.config.Name) }

// newID returns the id of a resource: the shard's name, a dot, and 128 bits
// that cannot be guessed. A name always gives its owner the same id.
func (h *Home) newID(ctx context.Context, kind, name string) string {
	if name != "" {
		return h.idOf(scoped(ctx, kind, name))
	}
	return h.config.Name + "." + hex.EncodeToString(h.config.Random(16))
}

func (h *Home) idOf(scopedName []byte) string {
	mac := hmac.New(sha256.New, h.deed.Secret)
	mac.Write(scopedName)
	return h.config.Name + "." + hex.EncodeToString(mac.Sum(nil)[:16])
}

// NameQuestion asks whether the caller has a resource of the name that a request gives. It is nil if that gives none.
func NameQuestion(ctx context.Context, request soap.Body) *Question {
	var kind, name string
	switch request := request.(type) {
	case *soap.CreatePullPoint:
		kind, name = "pullpoint", request.Name
	case *soap.Subscribe:
		kind, name = "subscription", request.Name
	}
	if name == "" {
		return nil
	}
	return &Question{About: &Question_Name{scoped(ctx, kind, name)}}
}

// scoped returns a key for a name of some kind that only the caller can use.
func scoped(ctx context.Context, kind, name string) []byte {
	return []byte(string(access.OwnerOf(ctx)) + "\x00" + kind + "\x00" + name)
}

// PullPointAt returns the id in an address, if that names a PullPoint of an
// overlay. The host is no guide: a node has many names.
func PullPointAt(address, overlay string) (id string, ok bool) {
	u, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	_, id, ok = strings.Cut(u.Path, PullPointPath)
	return id, ok && manager.OverlayOf(Of(id)) == overlay
}

func unknown(what, id string) error {
	return wsn.ResourceUnknown.Faultf("there is no %s %.100q: it has ended, or never was", what, id)
}

// ended reports whether a stored termination time has come.
func (h *Home) ended(endsAt int64) bool { return over(endsAt, h.shard.Now().UnixMilli()) }

func over(endsAt, now int64) bool { return endsAt != 0 && endsAt <= now }

// endOf returns a requested termination time as it is stored, rounded up since
// a lifetime may never be shortened, or a fault of that kind if it has passed.
func endOf(t soap.Termination, now time.Time, kind wsn.FaultKind) (int64, error) {
	at := t.Time(now)
	if at.IsZero() {
		return 0, nil
	}
	if !at.After(now) {
		fault := kind.Faultf("the termination time %s is not in the future: the broker's time is %s",
			xsd.FormatDateTime(at), xsd.FormatDateTime(now))
		fault.Time, fault.MinimumTime = now, now.Add(time.Second)
		return 0, fault
	}
	return min(shard.Millis(at.Add(time.Millisecond-1)), lastMillisecond), nil
}

// lastMillisecond is that of the year 9999, after which few can read a time.
const lastMillisecond = 253402300799999

// Now returns the home's time, as precisely as it stores times.
func (h *Home) Now() time.Time { return h.shard.Now().Truncate(time.Millisecond) }
