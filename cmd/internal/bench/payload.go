package bench

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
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

// appendRandom appends letters, eight at a time.
func appendRandom(dst []byte, length int, random *rand.Rand) []byte {
	const each = 0x0101010101010101
	end := len(dst) + length
	for len(dst) < end {
		bits := random.Uint64()
		// A to P, moved along by up to 7, in either case.
		dst = binary.LittleEndian.AppendUint64(dst, (bits&(0x2f*each))+(bits>>4&(1*each))+(bits>>5&(6*each))+'A'*each)
	}
	return dst[:end]
}

func appendSum(dst []byte, sum uint32) []byte {
	return hex.AppendEncode(dst, binary.BigEndian.AppendUint32(make([]byte, 0, 4), sum))
}

var errCorrupt = errors.New("a payload does not match its checksum")

// checkPayload takes a payload that is known to be well-formed. Its text has
// nothing that a broker would escape, so it is what lies between the tags.
func checkPayload(payload []byte) (s stamp, err error) {
	var first, last []byte
	var sum uint32
	for len(payload) > 0 {
		_, payload, _ = bytes.Cut(payload, []byte(">"))
		text, _, _ := bytes.Cut(payload, []byte("<"))
		if payload, text = payload[len(text):], bytes.TrimSpace(text); len(text) > 0 {
			sum, last = crc32.Update(sum, crc32.IEEETable, last), text
			if first == nil {
				first = text
			}
		}
	}
	if !bytes.Equal(last, appendSum(make([]byte, 0, sumDigits), sum)) {
		return s, errCorrupt
	}
	publisher, rest, _ := strings.Cut(string(first), " ")
	number, sent, _ := strings.Cut(rest, " ")
	var errs [3]error
	var nanoseconds int64
	s.publisher, errs[0] = strconv.ParseUint(publisher, 10, 31)
	s.number, errs[1] = strconv.ParseUint(number, 10, 32)
	nanoseconds, errs[2] = strconv.ParseInt(sent, 10, 64)
	s.sent = time.Duration(nanoseconds)
	return s, errors.Join(errs[:]...)
}
