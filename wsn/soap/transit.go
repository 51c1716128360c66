package soap

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// The roles that a broker plays for a message on its way to a service.
const (
	Next         = nsSOAP12 + "/role/next"
	BrokerRole   = nsBelfry + ":broker"
	ArchiveRole  = nsBelfry + ":archive"
	CompressRole = nsBelfry + ":compress"
)

const maxBlocks, maxVias = 1024, 64

// Transit is a message of any service, as an intermediary sees it. It aliases its Doc.
type Transit struct {
	// These are as they came.
	Doc         []byte
	ContentType string

	Version Version
	// Header has the addressing headers, and the token of a Security header that is aimed at BrokerRole.
	Header Header
	Blocks []Block
	// Path has the intermediaries that the message names.
	Path []string
	// Signed says that it has a signature, which may cover its addressing headers.
	Signed bool
	// Attached says that it is a multipart package.
	Attached bool

	Body wsn.Element
	// Operation is the name of the Body's first element, and Fault is set if that is one.
	Operation wsn.Name
	Fault     *wsn.Fault

	// text has the envelope in UTF-8. In a package it is the part with partNumber, from 0.
	text       []byte
	partNumber int
	// These are places in text. Without a Header, header is the empty one before the Body.
	envelope, header span
	// headerTag is the Header's start tag, and headerName what its end tag has.
	headerTag, headerName string
}

// Block is a child of the Header.
type Block struct {
	wsn.Name
	// XML runs up to the next block.
	XML []byte
	// Role is "" for the last receiver.
	Role string
	// Relay asks that it be passed on if it is not processed.
	Mandatory, Relay bool
	// Understood says that the Transit has what it asks of a broker.
	Understood bool
}

// Addressing reports whether it is one of the addressing headers that the Transit has.
func (b Block) Addressing() bool {
	return (b.Space == nsWSA || b.Space == nsWSA2004) && (b.Role == "" || b.Role == Next)
}

// ForBroker reports whether it is aimed at one of the broker's roles. Addressing headers
// are for every node on the way, and a Path for the broker even if it names no role.
func (b Block) ForBroker() bool {
	switch b.Role {
	case "":
		return b.Name == wsn.Name{Space: nsBelfry, Local: "Path"}
	case Next, BrokerRole, ArchiveRole, CompressRole:
		return !b.Addressing()
	}
	return false
}

// ReadTransit is Read for a message whose Body may hold anything. It is never strict, since that is the service's affair.
func ReadTransit(doc []byte, contentType string, limits xml.Limits) (*Transit, error) {
	media := parseMediaType(contentType)
	t := &Transit{Doc: doc, ContentType: contentType, Version: media.version(), Attached: media.name == multipartType}
	if t.Attached {
		root, parts, err := readPackage(doc, media)
		if err != nil {
			return t, wsn.Faultf("bad multipart message: %v", err)
		}
		doc, media.charset, t.partNumber = root.data, root.charset, slices.Index(parts, root)
	}
	var err error
	if t.text, err = toUTF8(doc, media.charset, false); err != nil {
		return t, unreadable(err)
	}
	scanner := scanners[tolerant].Get().(*xml.Scanner)
	defer scanners[tolerant].Put(scanner)
	defer scanner.Reset(nil, xml.Limits{})

	scanner.Reset(t.text, limits)
	r := reader{Scanner: scanner, doc: t.text, budget: namespaceBudget(len(doc)), env: &Envelope{Version: t.Version}}
	r.transit(t)
	t.Version, t.Header = r.env.Version, r.env.Header
	if err := r.Finish(); err != nil {
		return t, unreadable(err)
	} else if r.fault != nil {
		return t, r.fault
	}
	return t, nil
}

func (r *reader) transit(t *Transit) {
	if !r.Child(0) || !r.version() {
		return
	}
	t.envelope.start, t.headerName = r.offset(), qualified(r.Prefix(), "Header")
	hasHeader := false
	for range r.children {
		switch space := r.env.Version.namespace(); {
		case r.is(space, "Header") && r.first(!hasHeader, ""):
			hasHeader = true
			r.blocks(t)
		case r.is(space, "Body") && r.first(t.Body.XML == nil, ""):
			if !hasHeader {
				t.header, t.headerTag = span{r.offset(), r.offset()}, "<"+t.headerName+">"
			}
			r.anyBody(t)
		}
	}
	if _, t.envelope.end = r.Range(); t.Body.XML == nil {
		r.failf(t.envelope.start, "", "the Envelope has no Body")
	}
}

func qualified(prefix []byte, local string) string {
	if len(prefix) == 0 {
		return local
	}
	return string(prefix) + ":" + local
}

func (r *reader) anyBody(t *Transit) {
	start := r.offset()
	for range r.children {
		if t.Operation.Local != "" {
			continue
		}
		if t.Operation = r.name(); r.is(r.env.Version.namespace(), "Fault") {
			t.Fault = r.soapFault().Fault
		}
	}
	if _, end := r.Range(); r.Err() == nil {
		t.Body = wsn.Element{XML: r.doc[start:end], Namespaces: r.Inherited()}
	}
}

func (r *reader) blocks(t *Transit) {
	start, end := r.Range()
	t.header.start, t.headerName = start, qualified(r.Prefix(), "Header")
	t.headerTag = string(bytes.TrimRight(r.doc[start:end], "/>")) + ">"
	var starts []int
	for range r.children {
		if r.room(len(starts), maxBlocks, "", "header blocks") && r.spend(r.offset(), len(r.Space())) {
			starts = append(starts, r.offset())
			t.Blocks = append(t.Blocks, r.block(t))
		}
	}
	if r.Err() != nil {
		return
	}
	end, t.header.end = r.Range()
	for i := len(starts) - 1; i >= 0; i-- {
		t.Blocks[i].XML, end = r.doc[starts[i]:end], starts[i]
	}
}

func (r *reader) block(t *Transit) Block {
	space := r.env.Version.namespace()
	b := Block{Name: r.name(), Role: r.role(), Mandatory: r.flag(space, "mustUnderstand"), Relay: r.env.Version == V12 && r.flag(space, "relay")}
	switch security := r.is(nsSecurity, "Security"); {
	case b.Addressing():
		r.header()
	case security && b.Role == BrokerRole:
		b.Understood = r.security()
	case security:
		for range r.children {
			t.Signed = t.Signed || string(r.Local()) == "Signature"
		}
	case !b.ForBroker() || b.Space != nsBelfry:
	case b.Local == "Path":
		b.Understood = true
		r.path(t)
	default:
		b.Understood = b.Local == "Archive" && b.Role == ArchiveRole || b.Local == "Compress" && b.Role == CompressRole
	}
	return b
}

func (r *reader) path(t *Transit) {
	for range r.children {
		if !r.is(nsBelfry, "Via") {
			r.failf(r.offset(), "", "a Path holds only Via, in the namespace %s, and not %.200s", nsBelfry, r.name())
		} else if r.room(len(t.Path), maxVias, wsn.HopLimitExceeded, "intermediaries") {
			t.Path = append(t.Path, r.text())
		}
	}
}

// Envelope returns that element, in UTF-8.
func (t *Transit) Envelope() []byte { return t.text[t.envelope.start:t.envelope.end] }

// Action returns that of its addressing header, or else the one that HTTP has brought.
func (t *Transit) Action(soapAction string) string {
	return cmp.Or(t.Header.Action, parseMediaType(t.ContentType).action, strings.Trim(soapAction, `" `))
}

// FaultAbout returns the envelope of a fault that answers it in the HTTP response.
func (t *Transit) FaultAbout(f *wsn.Fault) *Envelope {
	request := Envelope{Version: t.Version, Header: t.Header}
	request.Header.ReplyTo, request.Header.FaultTo = nil, nil
	return request.Reply(&Fault{Fault: f})
}
