package resource

import (
	"fmt"
	"path"
	"regexp"
	"time"

	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// The values of a source's terms. The empty one is always the default.
const (
	Pull = "pull"
	Push = "push"

	ByToken  = "token"
	ByDigest = "digest"
	ByBasic  = "basic"

	RewriteNone = "none"
	RewriteHost = "host"
	RewriteAll  = "all"
)

// The same, as lists.
var (
	Modes    = []string{Pull, Push}
	SignIns  = []string{ByToken, ByDigest, ByBasic}
	Rewrites = []string{RewriteNone, RewriteHost, RewriteAll}
)

// SourceTerms is what an operator says of a source, but for its password.
type SourceTerms struct {
	URL  string `json:"url"`
	User string `json:"user,omitempty"`
	// Mode is pull for a device, and push for any other producer, unless it is set.
	Mode string `json:"mode,omitempty"`
	// SignIn is a token, and a digest too if that is asked for, unless it is set.
	SignIn string `json:"sign_in,omitempty"`
	// Rewrite says how much of URL goes into the addresses that it hands out: the host for a device, and else none, unless it is set.
	Rewrite string `json:"rewrite,omitempty"`
	// Callback is the broker's URL as the source reaches it. The default is that of the node which holds it.
	Callback string `json:"callback,omitempty"`
	// Topics is an expression for those to subscribe to. The default is all.
	Topics string `json:"topics,omitempty"`
	// Lease is the lifetime to ask for, such as 5m.
	Lease string `json:"lease,omitempty"`
	// LetExpire has the broker never send Unsubscribe.
	LetExpire bool `json:"let_expire,omitempty"`
}

// SourceChange adds or changes a source. What it leaves out stays as it is.
type SourceChange struct {
	// Name is only for a new one.
	Name string `json:"name,omitempty"`
	SourceTerms
	Password *string `json:"password,omitempty"`
	// Node names the one whose home is to hold it.
	Node string `json:"node,omitempty"`
}

// The states of a source.
const (
	Connecting = "connecting"
	Following  = "following"
	// SourceFailing is tried again within seconds, and Denied only rarely, since its password is wrong.
	SourceFailing = "failing"
	Denied        = "denied"
	// Unknown is that of a source whose home does not answer.
	Unknown = "unknown"
)

// Source is the reply at /api/v1/sources/NAME.
type Source struct {
	Name string `json:"name"`
	SourceTerms
	// Version rises with each change.
	Version uint64 `json:"version"`
	// Address is that of its device service at the broker.
	Address string `json:"address"`
	Home    string `json:"home"`
	Node    string `json:"node,omitempty"`
	SourceStatus
}

// SourceStatus is how the broker stands with a source.
type SourceStatus struct {
	State string    `json:"state"`
	Since time.Time `json:"since,omitzero"`
	// Kind is onvif or producer, once that is known, and By the mode that is in use.
	Kind string `json:"kind,omitempty"`
	By   string `json:"by,omitempty"`
	// PushesTo is the broker's URL as it has been told it.
	PushesTo string `json:"pushes_to,omitempty"`
	// ClockAhead is by how many seconds its clock is ahead of the broker's.
	ClockAhead     float64   `json:"clock_ahead_seconds,omitempty"`
	LastEventAt    time.Time `json:"last_event_at,omitzero"`
	LastEventTopic string    `json:"last_event_topic,omitempty"`
	LastError      string    `json:"last_error,omitempty"`
	LastErrorAt    time.Time `json:"last_error_at,omitzero"`
	NextTryAt      time.Time `json:"next_try_at,omitzero"`
	// Events have been published and Dropped could not be, since its home got its present leader.
	Events     int64 `json:"events"`
	Dropped    int64 `json:"dropped"`
	Properties int64 `json:"properties"`
}

// SourceProperty is the state of one of a source's properties.
type SourceProperty struct {
	ID    string `json:"id"`
	Topic string `json:"topic"`
	// StoredAt is when the broker has last heard of it.
	StoredAt time.Time `json:"stored_at"`
	onvif.Fields
}

// ONVIFPath begins the addresses of the ONVIF services.
const ONVIFPath = "/onvif/"

// DevicePath returns that of the device service for one source, or with no name for all.
func DevicePath(source string) string { return path.Join(ONVIFPath, source, "device_service") }

var sourceName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)

// CheckSourceName says why no source could have a name.
func CheckSourceName(name string) error {
	if !sourceName.MatchString(name) {
		return fmt.Errorf("the name of a source is up to 64 letters of ASCII, digits and the signs _ . -, and begins with no sign: not %.80q", secret.Hide(name))
	}
	return nil
}
