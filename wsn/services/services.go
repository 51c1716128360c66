// Package services has the documents about web services that the broker, the SDK and the
// commands exchange. It is Belfry's own, and no part of the offered API.
package services

import (
	"fmt"
	"regexp"
	"time"
)

// Path comes before the name of a service, in the address at which it is called.
const Path = "/services/"

// The HTTP headers that the broker sets. It passes on none that begins as they do.
const (
	HeaderPrefix = "Belfry-"
	// An instance is told who calls, and how many brokers and intermediaries the call has passed.
	CallerHeader = HeaderPrefix + "Caller"
	HopsHeader   = HeaderPrefix + "Hops"
	// ProbeHeader marks a GET that only asks whether the instance answers.
	ProbeHeader = HeaderPrefix + "Probe"
	// A caller is told which instance has answered, and whether that was earlier.
	InstanceHeader = HeaderPrefix + "Instance"
	CacheHeader    = HeaderPrefix + "Cache"
)

var validName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// CheckName says why a service or an attribute cannot have a name, which must suit a URL, a topic and XPath.
func CheckName(of, name string) error {
	if len(name) > 128 || !validName.MatchString(name) {
		return fmt.Errorf("the name of %s is up to 128 letters of ASCII, digits and the signs _ . -, and begins with a letter: not %.80q", of, name)
	}
	return nil
}

// Advertisement offers an instance of a service.
type Advertisement struct {
	Service string `json:"service" required:"true"`
	// An instance has an Address that the broker calls, or else names a Mailbox from which it takes its calls.
	Address string `json:"address,omitempty"`
	Mailbox string `json:"mailbox,omitempty"`
	// Node is the one that is nearest to it. The default is the one that is asked.
	Node string `json:"node,omitempty"`

	// WSDL refers to the first of WSDLImports as "?wsdl=1". With neither that nor a URL, the instance is asked for ?wsdl.
	WSDL        string   `json:"wsdl,omitempty"`
	WSDLImports []string `json:"wsdl_imports,omitempty"`
	WSDLURL     string   `json:"wsdl_url,omitempty"`
	// Description is XML. Attributes are strings, numbers or booleans.
	Description string         `json:"description,omitempty"`
	Attributes  map[string]any `json:"attributes,omitempty"`

	Lease string `json:"lease,omitempty"`
	// Heartbeats says that they keep the lease, and not the broker's probes.
	Heartbeats bool `json:"heartbeats,omitempty"`
	// Probe is a URL that must answer a GET with success, where otherwise the Address must answer at all.
	Probe string `json:"probe,omitempty"`

	Terms *Terms `json:"terms,omitempty"`
}

// Terms say how a service is called. In a change, what is left out stays as it is.
type Terms struct {
	Policy  string `json:"policy,omitzero"`
	Timeout string `json:"timeout,omitzero"`
	// These name operations, or all by "*". Cache has the lifetime of their replies.
	Idempotent []string          `json:"idempotent,omitzero"`
	ReadOnly   []string          `json:"read_only,omitzero"`
	OneWay     []string          `json:"one_way,omitzero"`
	Cache      map[string]string `json:"cache,omitzero"`
	// Via has the intermediaries, in order.
	Via []string `json:"via,omitzero"`
	// Parallel is how many of the calls that wait in one mailbox are made at once.
	Parallel int `json:"parallel,omitzero"`
}

// Service is what its instances have in common.
type Service struct {
	Name string `json:"name"`
	// Address is where it is called.
	Address    string   `json:"address"`
	Terms      Terms    `json:"terms"`
	HasWSDL    bool     `json:"has_wsdl"`
	Operations []string `json:"operations,omitempty"`
	// These count its instances.
	Advertised int `json:"advertised"`
	Live       int `json:"live"`
}

// Details is a Service with what each home knows of it.
type Details struct {
	Service
	Instances []Instance `json:"instances"`
	Mailboxes []Mailbox  `json:"mailboxes"`
	// Unreached names the homes whose part is missing.
	Unreached []string `json:"unreached,omitempty"`
}

// Mailbox is a PullPoint that has a service's waiting calls, or its archive.
type Mailbox struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Node        string `json:"node"`
	Backlog     int64  `json:"backlog"`
	DeadLetters int64  `json:"dead_letters"`
}

// Instance is one that has been advertised.
type Instance struct {
	ID      string `json:"id"`
	Service string `json:"service"`
	Owner   string `json:"owner"`
	Address string `json:"address,omitempty"`
	// PullPoint is the address of its Mailbox.
	Mailbox   string `json:"mailbox,omitempty"`
	PullPoint string `json:"pullpoint,omitempty"`
	Node      string `json:"node"`
	Cluster   string `json:"cluster"`

	Description  string            `json:"description,omitempty"`
	Attributes   map[string]string `json:"attributes,omitempty"`
	AdvertisedAt time.Time         `json:"advertised_at"`
	Lease        string            `json:"lease"`
	Heartbeats   bool              `json:"heartbeats"`
	Probe        string            `json:"probe,omitempty"`

	State     string `json:"state"`
	LastError string `json:"last_error,omitempty"`
	// Figures are known only to its own home, and so are not in a list.
	Figures *Figures `json:"figures,omitempty"`
}

// The states of an instance. Only one that is Up gets calls.
const (
	Up = "up"
	// Down has failed its last probe, and Lapsed all for as long as its lease.
	Down   = "down"
	Lapsed = "lapsed"
	// Unreachable is of a home that is down, and Denied of an owner who may not serve the service.
	Unreachable = "unreachable"
	Denied      = "denied"
)

// Figures begin anew when an instance's home gets another leader.
type Figures struct {
	Calls          int64   `json:"calls"`
	Failures       int64   `json:"failures"`
	InFlight       int     `json:"in_flight"`
	CallsPerSecond float64 `json:"calls_per_second"`
	BytesPerSecond float64 `json:"bytes_per_second"`
	// CallMs is a running mean, and RoundTripMs the quickest probe.
	CallMs      float64 `json:"call_ms"`
	RoundTripMs float64 `json:"round_trip_ms"`
	Reported    Usage   `json:"reported"`
}

// Usage is what an instance says of itself, with a heartbeat.
type Usage struct {
	// Load is the share of its capacity that is in use, from 0 to 1.
	Load float64 `json:"load,omitempty"`
	// InFlight includes the requests that have not come through the overlay.
	InFlight int `json:"in_flight,omitempty"`
	Cores    int `json:"cores,omitempty"`
}

// Answer is the reply to a call that an instance has taken from its mailbox.
type Answer struct {
	// Call is the id of its Parcel.
	Call   string              `json:"call" required:"true"`
	Status int                 `json:"status,omitempty"`
	Header map[string][]string `json:"header,omitempty"`
	Body   []byte              `json:"body,omitempty"`
	// TooLarge stands for a reply of more than MaxAnswerBytes.
	TooLarge bool `json:"too_large,omitempty"`
}

// MaxAnswerBytes leaves an Answer, in base64, within what the API takes.
const MaxAnswerBytes = 11 << 20
