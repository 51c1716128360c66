package services

import (
	"encoding/base64"
	stdxml "encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Parcel is an HTTP request as the payload of a message, so that it can wait in a mailbox and come out byte for byte.
type Parcel struct {
	ID string
	// Roles has those of the broker's that the call has asked for, with spaces between.
	Roles  string
	Header http.Header
	Body   []byte
}

// parcel is its XML. The body is Text if XML can hold it, which people can then read among the dead letters.
type parcel struct {
	XMLName stdxml.Name `xml:"urn:belfry:1 Parcel"`
	ID      string      `xml:"id,attr,omitempty"`
	Roles   string      `xml:"roles,attr,omitempty"`
	Header  []field
	Text    string `xml:",omitempty"`
	Base64  string `xml:",omitempty"`
}

type field struct {
	Name  string `xml:"name,attr"`
	Value string `xml:",chardata"`
}

// Payload returns the parcel as an element.
func (p Parcel) Payload() wsn.Element {
	written := parcel{ID: p.ID, Roles: p.Roles, Text: string(p.Body)}
	if !xml.IsText(written.Text) {
		written.Text, written.Base64 = "", base64.StdEncoding.EncodeToString(p.Body)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Header)) {
		for _, value := range p.Header[name] {
			written.Header = append(written.Header, field{name, value})
		}
	}
	doc, _ := stdxml.Marshal(written) // it has only strings
	return wsn.Element{XML: doc}
}

// Unpack is the inverse of Payload.
func Unpack(payload wsn.Element) (p Parcel, err error) {
	var read parcel
	if err = payload.Decode(&read); err == nil {
		p = Parcel{ID: read.ID, Roles: read.Roles, Header: http.Header{}, Body: []byte(read.Text)}
		p.Body, err = base64.StdEncoding.AppendDecode(p.Body, []byte(read.Base64))
	}
	if err != nil {
		return p, fmt.Errorf("the message is no Parcel: %w", err)
	}
	for _, f := range read.Header {
		p.Header[f.Name] = append(p.Header[f.Name], f.Value)
	}
	return p, nil
}
