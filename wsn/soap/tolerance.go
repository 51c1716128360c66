package soap

import (
	"bytes"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// tolerate passes over a departure from the standards, unless the reader is strict.
// docs/conformance.md lists them all.
func (r *reader) tolerate(offset int, kind wsn.FaultKind, departure string) {
	if r.limits.Strict {
		r.failf(offset, kind, "the broker is strict, and %s", departure)
	}
}

// wellKnown is what the prefixes mean that devices use without declaring them.
func wellKnown() map[string]string {
	known := maps.Clone(Prefixes)
	maps.Copy(known, map[string]string{
		"wsa5": nsWSA, "xsi": nsXSI, "xs": nsXSD, "xsd": nsXSD, "ihe": "urn:ihe:iti:dsub:2009",
		"tns1": topics.ONVIF, "tt": ONVIFSchema, "tev": ONVIFEvents, "tds": ONVIFDevice, "ter": onvifErrors,
	})
	return known
}

// undeclaredSpace, and then the prefix, is the namespace of any other undeclared
// prefix in a topic without a Dialect.
const undeclaredSpace = "urn:belfry:undeclared:"

// isMisspelt reports whether uri can only mean the dialect d.
func isMisspelt(uri string, d topics.Dialect) bool {
	uri = strings.ToLower(strings.TrimSuffix(uri, "/"))
	switch name := strings.ToLower(d.Name()); d {
	case topics.XPath:
		return strings.HasSuffix(uri, "/rec-xpath-19991116") || strings.HasSuffix(uri, "www.w3.org/tr/xpath")
	default:
		return uri == name || strings.HasSuffix(uri, "topicexpression/"+name) || strings.HasSuffix(uri, "topicexpressions/"+name)
	}
}

// toUTF8 decodes a document, and unless it is to be strict, mends what senders
// commonly get wrong about its bytes.
func toUTF8(doc []byte, charset string, strict bool) ([]byte, error) {
	if strict {
		return xml.ToUTF8(doc, charset)
	}
	doc, err := xml.Mend(doc, charset)
	if !utf8.Valid(doc) {
		doc = bytes.ToValidUTF8(doc, []byte("\uFFFD"))
	}
	return doc, err
}
