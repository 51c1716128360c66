package bench

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// A payload is a stamp, fields of random text, and a checksum of all that text:
//
//	<Sample xmlns="urn:belfry:bench"><Stamp>3 17 1500</Stamp><Field>…</Field>…<Sum>0badcafe</Sum></Sample>
//
// Text survives a broker that parses a payload and writes it out again.
const (
	payloadStart         = `<Sample xmlns="urn:belfry:bench"><Stamp>`
	fieldStart, fieldEnd = "<Field>", "</Field>"
	sumStart, payloadEnd = "<Sum>", "</Sum></Sample>"
	sumDigits            = 8
	leastSize            = 160
	alphabet             = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
)

// stamp says which message a payload is.
type stamp struct {
	publisher, number uint64
	sent              time.Duration
}

// appendPayload appends exactly size bytes.
func appendPayload(dst []byte, s stamp, size int, random *rand.Rand) []byte {
	end := len(dst) + size - len(sumStart+payloadEnd) - sumDigits
	dst = append(dst, payloadStart...)
	from := len(dst)
	dst = append(strconv.AppendUint(dst, s.publisher, 10), ' ')
	dst = append(strconv.AppendUint(dst, s.number, 10), ' ')
	dst = strconv.AppendInt(dst, int64(s.sent), 10)
	sum := crc32.ChecksumIEEE(dst[from:])
	dst = append(dst, "</Stamp>"...)
	for tags := len(fieldStart + fieldEnd); len(dst) < end; {
		length := 20 + random.IntN(120)
		if room := end - len(dst) - tags; room < length+tags {
			length = room
		}
		dst = appendRandom(append(dst, fieldStart...), length, random)
		sum = crc32.Update(sum, crc32.IEEETable, dst[len(dst)-length:])
		dst = append(dst, fieldEnd...)
	}
	return append(appendSum(append(dst, sumStart...), sum), payloadEnd...)
}

func appendRandom(dst []byte, length int, random *rand.Rand) []byte {
	var bits uint64
	for i := range length {
		if i%10 == 0 {
			bits = random.Uint64()
		}
		dst, bits = append(dst, alphabet[bits%64]), bits/64
	}
	return dst
}

func appendSum(dst []byte, sum uint32) []byte {
	return hex.AppendEncode(dst, binary.BigEndian.AppendUint32(make([]byte, 0, 4), sum))
}

var errCorrupt = errors.New("a payload does not match its checksum")

// checker reads payloads, and keeps its buffers from one to the next.
type checker struct {
	scanner   *xml.Scanner
	doc, text []byte
}

func (c *checker) check(payload wsn.Element) (s stamp, err error) {
	c.doc, c.text = xml.AppendStandalone(c.doc[:0], payload.XML, payload.Namespaces), c.text[:0]
	c.scanner.Reset(c.doc, xml.Limits{})
	stampEnd := 0
	for kind := c.scanner.Next(); kind != xml.Done; kind = c.scanner.Next() {
		if kind == xml.Text && c.scanner.Depth() == 2 {
			c.text = c.scanner.AppendValue(c.text)
		} else if kind == xml.End && stampEnd == 0 {
			stampEnd = len(c.text)
		}
	}
	end := len(c.text) - sumDigits
	if end < stampEnd || string(c.text[end:]) != string(appendSum(make([]byte, 0, sumDigits), crc32.ChecksumIEEE(c.text[:end]))) {
		return s, errCorrupt
	}
	publisher, rest, _ := strings.Cut(string(c.text[:stampEnd]), " ")
	number, sent, _ := strings.Cut(rest, " ")
	var errs [3]error
	var nanoseconds int64
	s.publisher, errs[0] = strconv.ParseUint(publisher, 10, 31)
	s.number, errs[1] = strconv.ParseUint(number, 10, 32)
	nanoseconds, errs[2] = strconv.ParseInt(sent, 10, 64)
	s.sent = time.Duration(nanoseconds)
	return s, errors.Join(errs[:]...)
}
