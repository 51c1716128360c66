package soap

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"strings"

	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	multipartType = "multipart/related"
	nsXOP         = "http://www.w3.org/2004/08/xop/include"
	maxParts      = 10_000
)

// part is one part of an MTOM package.
type part struct {
	id, charset string
	data        []byte
	used        bool
}

// unpack returns the envelope of an MTOM package in UTF-8, with each attachment
// put back as base64, since consumers get plain XML.
func unpack(doc []byte, media mediaType, strict bool) ([]byte, error) {
	root, parts, err := readPackage(doc, media)
	if err != nil {
		return nil, err
	}
	byID := map[string]*part{}
	for _, p := range parts {
		byID[p.id] = p
	}
	envelope, err := toUTF8(root.data, root.charset, strict)
	if root.used = true; err != nil || len(parts) == 1 && !bytes.Contains(envelope, []byte(nsXOP)) {
		return envelope, err
	}
	if envelope, err = include(envelope, byID, 2*len(doc)+len(envelope)); err != nil {
		return nil, err
	}
	for _, p := range parts {
		if !p.used {
			return nil, fmt.Errorf("no xop:Include names the attachment %.80q, so it would be lost", p.id)
		}
	}
	return envelope, nil
}

// readPackage returns the part that has the envelope, and all parts.
func readPackage(doc []byte, media mediaType) (root *part, parts []*part, err error) {
	if parts, err = readParts(doc, media.boundary); err != nil {
		return nil, nil, err
	}
	for _, p := range parts {
		if media.start == "" || p.id == contentID(media.start) {
			return p, parts, nil
		}
	}
	return nil, nil, fmt.Errorf("no part has the Content-ID %.80q that the Content-Type starts at", media.start)
}

func contentID(text string) string { return strings.Trim(text, "<> \t") }

func readParts(doc []byte, boundary string) (parts []*part, err error) {
	for reader := multipart.NewReader(bytes.NewReader(doc), boundary); len(parts) <= maxParts; {
		next, err := reader.NextPart()
		if err == io.EOF && len(parts) > 0 { //nolint:errorlint // Only a bare EOF is the closing boundary.
			return parts, nil
		} else if err != nil {
			return nil, fmt.Errorf("part %d cannot be read with the boundary %.80q: %w", len(parts)+1, boundary, err)
		}
		var content io.Reader = next
		if strings.EqualFold(next.Header.Get("Content-Transfer-Encoding"), "base64") {
			content = base64.NewDecoder(base64.StdEncoding, next)
		}
		p := &part{id: contentID(next.Header.Get("Content-ID")), charset: parseMediaType(next.Header.Get("Content-Type")).charset}
		if p.data, err = io.ReadAll(content); err != nil {
			return nil, fmt.Errorf("part %d breaks off: %w", len(parts)+1, err)
		}
		parts = append(parts, p)
	}
	return nil, fmt.Errorf("there are more than the limit of %d parts", maxParts)
}

// include replaces each xop:Include. The limit keeps one attachment that is named
// over and over from filling the memory.
func include(envelope []byte, parts map[string]*part, limit int) (out []byte, err error) {
	s := scanners[tolerant].Get().(*xml.Scanner)
	defer scanners[tolerant].Put(s)
	defer s.Reset(nil, xml.Limits{})
	s.Reset(envelope, xml.NoLimits)

	r, copied := reader{Scanner: s}, 0
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		if kind != xml.Start || !r.is(nsXOP, "Include") {
			continue
		}
		start, id := r.offset(), strings.TrimPrefix(trim(r.attr("", "href")), "cid:")
		unescaped, _ := url.PathUnescape(id)
		p := cmp.Or(parts[id], parts[cmp.Or(unescaped, id)])
		if p == nil {
			return nil, fmt.Errorf("the attachment %.80q, named at %s, is not there", id, xml.PlaceOf(envelope, start))
		}
		out = base64.StdEncoding.AppendEncode(append(out, envelope[copied:start]...), p.data)
		if p.used, copied = true, start+len(s.Skip()); len(out) > limit {
			return nil, errors.New("the attachments are named so often that they pass the limit of twice the request's size")
		}
	}
	return append(out, envelope[copied:]...), s.Err()
}
