package sdk

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	stdxml "encoding/xml"
	"errors"
	"hash/crc32"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	// fragmentBytes is how much of a stream one message carries. In base64 it fits one of the broker's commits.
	fragmentBytes = 512 << 10
	// maxFragmentBytes is the most that is taken from any sender.
	maxFragmentBytes = 8 << 20
	fragmentEnd      = "</Fragment>"
)

// fragment is one part of a stream. docs/streams.md has its form.
type fragment struct {
	Stream   string `xml:"stream,attr"`
	Name     string `xml:"name,attr"`
	Offset   int64  `xml:"offset,attr"`
	CRC      uint32 `xml:"crc32,attr"`
	Encoding string `xml:"encoding,attr"`
	// SHA256 is that of the whole stream, and marks its last fragment.
	SHA256  string `xml:"sha256,attr"`
	Aborted bool   `xml:"aborted,attr"`

	data []byte
}

// IsFragment reports whether a message is part of a stream. See [Spool].
func IsFragment(m wsn.Message) bool {
	return bytes.HasPrefix(m.Payload.XML, []byte(soap.FragmentStart))
}

func (f *fragment) payload() wsn.Element {
	data, doc := f.data, []byte(soap.FragmentStart)
	attr := func(name, value string) { doc = append(xml.AppendAttr(append(doc, " "+name+`="`...), value), '"') }
	attr("stream", f.Stream)
	attr("name", f.Name)
	attr("offset", strconv.FormatInt(f.Offset, 10))
	attr("crc32", strconv.FormatUint(uint64(crc32.ChecksumIEEE(data)), 10))
	if packed := soap.Gzip(http.Header{}, data); len(packed) < len(data) {
		data = packed
		attr("encoding", "gzip")
	}
	if f.SHA256 != "" {
		attr("sha256", f.SHA256)
	}
	if f.Aborted {
		attr("aborted", "true")
	}
	doc = slices.Grow(append(doc, '>'), base64.StdEncoding.EncodedLen(len(data))+len(fragmentEnd))
	return wsn.Element{XML: append(base64.StdEncoding.AppendEncode(doc, data), fragmentEnd...)}
}

// readFragment has encoding/xml read only the start tag, since it is slow.
func readFragment(payload []byte) (*fragment, error) {
	f, start := new(fragment), stdxml.NewDecoder(bytes.NewReader(payload))
	if _, err := start.RawToken(); err != nil {
		return nil, err
	}
	tag, content := payload[:start.InputOffset()], payload[start.InputOffset():]
	err := stdxml.Unmarshal(slices.Concat(tag, []byte(fragmentEnd)), f)
	if err == nil {
		f.data, err = base64.StdEncoding.AppendDecode(nil, bytes.TrimSuffix(content, []byte(fragmentEnd)))
	}
	if err == nil && f.Encoding != "" {
		f.data, err = gunzip(bytes.NewReader(f.data), maxFragmentBytes)
	}
	switch {
	case err != nil:
		return nil, err
	case f.Stream == "" || f.Offset < 0 || f.Offset > 1<<60:
		return nil, errors.New("it names no stream, or no place in one")
	case crc32.ChecksumIEEE(f.data) != f.CRC:
		return nil, errors.New("its checksum is wrong")
	}
	return f, nil
}

func gunzip(packed io.Reader, most int64) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(http.MaxBytesReader(nil, r, most))
}
