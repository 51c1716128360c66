// Package wsdl gathers the documents that describe somebody's service, reads its operations, and
// gives it another address. It is Belfry's own, and no part of the offered API.
//
// It changes a few attributes and leaves every other byte, which the libraries, that make code of a WSDL, do not.
package wsdl

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// The bounds of a Bundle.
const (
	MaxDocuments = 256
	MaxBytes     = 8 << 20
)

// Bundle is a WSDL, and then the documents that it imports. Each is in UTF-8,
// without a declaration, and refers to the one at N as "?wsdl=N".
type Bundle [][]byte

const inBundle = "?wsdl="

// Gather reads the WSDL at a URL, and all that it imports from the same origin.
func Gather(location *url.URL, read func(*url.URL) ([]byte, error)) (b Bundle, err error) {
	found, numbers, size := []*url.URL{location}, map[string]int{location.String(): 0}, 0
	for len(b) < len(found) {
		at := found[len(b)]
		doc, err := read(at)
		if err == nil {
			doc, err = normalize(doc, len(b) > 0, func(reference string) (string, error) {
				next, err := at.Parse(strings.ReplaceAll(reference, `\`, "/"))
				if err != nil || next.Scheme != location.Scheme || next.Host != location.Host {
					return reference, nil //nolint:nilerr // It is left to the client.
				}
				if _, known := numbers[next.String()]; !known {
					numbers[next.String()], found = len(found), append(found, next)
				}
				return inBundle + strconv.Itoa(numbers[next.String()]), nil
			})
		}
		if err = cmp.Or(err, checkSize(len(found), size+len(doc))); err != nil && len(b) > 0 {
			return nil, fmt.Errorf("its import %.200s: %w", path.Base(at.RequestURI()), err)
		} else if err != nil {
			return nil, err
		}
		b, size = append(b, doc), size+len(doc)
	}
	return b, nil
}

// Of checks documents that somebody has gathered.
func Of(docs ...[]byte) (b Bundle, err error) {
	size := 0
	for i, doc := range docs {
		size += len(doc)
		if err := checkSize(len(docs), size); err != nil {
			return nil, err
		}
		doc, err := normalize(doc, i > 0, func(reference string) (string, error) {
			number, err := strconv.Atoi(strings.TrimPrefix(reference, inBundle))
			if strings.Contains(reference, ":") || strings.HasPrefix(reference, inBundle) && err == nil && 0 <= number && number < len(docs) {
				return reference, nil
			}
			return "", fmt.Errorf("it imports %.200q, which has not come with it: give the WSDL's URL", reference)
		})
		if err != nil {
			return nil, err
		}
		b = append(b, doc)
	}
	return b, nil
}

func checkSize(documents, size int) error {
	if documents > MaxDocuments || size > MaxBytes {
		return fmt.Errorf("a WSDL and its imports may be up to %d documents, and %s", MaxDocuments, units.Bytes(MaxBytes))
	}
	return nil
}

var (
	prolog = regexp.MustCompile(`^\x{FEFF}?\s*(<\?xml\s[^>]*>\s*)?`)
	// Some of the W3C's schemas have one. The scanner refuses it, so they are passed on unread.
	schemaType = regexp.MustCompile(`<!DOCTYPE\s+(\w+:)?schema\b`)
)

// Text is for a document that has been decoded, whatever its declaration says.
func Text(doc string) []byte { return prolog.ReplaceAll([]byte(doc), nil) }

// normalize returns a document as a Bundle has it.
func normalize(doc []byte, imported bool, refer func(string) (string, error)) ([]byte, error) {
	doc, err := xml.Mend(doc, "")
	if doc = prolog.ReplaceAll(doc, nil); err != nil || imported && schemaType.Match(doc) {
		return doc, err
	}
	s := xml.NewScanner(nil)
	if s.Reset(doc, xml.Limits{}); !imported && s.Child(0) && !is(s, nsWSDL, "definitions") && !is(s, nsWSDL2, "description") {
		return nil, fmt.Errorf("it is no WSDL: its root element is %.80q", s.Local())
	}
	var refused error
	doc, err = rewrite(doc, func(reference string) string {
		reference, err := refer(reference)
		refused = cmp.Or(refused, err)
		return reference
	}, "")
	return doc, errors.Join(err, refused)
}

// At returns one of a Bundle's documents as it is served for a service at an address, which may have a query.
func At(doc []byte, address string) []byte {
	root, _, _ := strings.Cut(address, "?")
	moved, err := rewrite(doc, func(reference string) string {
		switch {
		case !strings.HasPrefix(reference, inBundle):
			return reference
		case root == address:
			return root + reference
		}
		return root + reference + "&" + address[len(root)+1:]
	}, address)
	if err != nil { // it was passed on unread
		moved = doc
	}
	return bytes.Join([][]byte{[]byte(`<?xml version="1.0" encoding="UTF-8"?>`), moved}, []byte("\n"))
}
