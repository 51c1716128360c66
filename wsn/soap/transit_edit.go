package soap

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Edit returns the message without the blocks that drop picks, which may be nil, and with the
// addressing headers that set has. In a signed message those replace none. A message that stays
// the same keeps every byte; otherwise all that lies outside the Header does, but in UTF-8.
func (t *Transit) Edit(drop func(Block) bool, set Header) (doc []byte, contentType string) {
	added := set.blocks()
	header, changed := []byte(t.headerTag), false
	for _, b := range t.Blocks {
		i := slices.IndexFunc(added, func(a Block) bool { return b.Addressing() && a.Local == b.Local })
		switch {
		case drop != nil && drop(b), i >= 0 && !t.Signed:
			changed = true
			continue
		case i >= 0:
			added = slices.Delete(added, i, i+1)
		}
		header = append(header, b.XML...)
	}
	for _, b := range added {
		header, changed = append(header, b.XML...), true
	}
	if !changed {
		return t.Doc, t.ContentType
	}
	return t.carrying(slices.Concat(t.text[t.envelope.start:t.header.start], header, []byte("</"+t.headerName+">"), t.text[t.header.end:t.envelope.end]))
}

// blocks returns the addressing headers, each of which declares what it needs. Of ReplyTo and FaultTo it writes only the address.
func (h *Header) blocks() (blocks []Block) {
	binding, anonymous := bind("wsa"), Anonymous
	if h.Of2004 {
		binding, anonymous = ` xmlns:wsa="`+nsWSA2004+`"`, anonymous2004
	}
	add := func(local string, write func(*writer)) {
		var w writer
		if write(&w); w.buf != nil {
			blocks = append(blocks, Block{Name: wsn.Name{Local: local}, XML: w.buf})
		}
	}
	for _, uri := range [][2]string{{"Action", h.Action}, {"MessageID", h.MessageID}, {"RelatesTo", h.RelatesTo}, {"To", h.To}} {
		add(uri[0], func(w *writer) { w.optional("wsa:"+uri[0], binding, uri[1]) })
	}
	for i, e := range []*wsn.Endpoint{h.ReplyTo, h.FaultTo} {
		if local := [...]string{"ReplyTo", "FaultTo"}[i]; e != nil {
			add(local, func(w *writer) {
				w.markup("<wsa:", local, binding, ">")
				w.leaf("wsa:Address", "", strings.Replace(e.Address, Anonymous, anonymous, 1))
				w.markup("</wsa:", local, ">")
			})
		}
	}
	for _, parameter := range h.Parameters {
		add("", func(w *writer) {
			if h.Of2004 {
				w.standalone(parameter)
				return
			}
			if !declares(parameter.Namespaces, "wsa") { // as no Envelope of ours does it here
				parameter.Namespaces += binding
			}
			w.parameter(parameter)
		})
	}
	return blocks
}

func declares(attrs, prefix string) bool {
	for d := range xml.Declarations(attrs) {
		if d.Prefix == prefix {
			return true
		}
	}
	return false
}

// carrying returns the message with another envelope.
func (t *Transit) carrying(envelope []byte) (doc []byte, contentType string) {
	if !t.Attached {
		return envelope, inUTF8(cmp.Or(t.ContentType, t.Version.ContentType()))
	}
	head, start, end := t.partPlace([]byte("--" + parseMediaType(t.ContentType).boundary))
	partHead := typeHeader.ReplaceAllFunc(t.Doc[head:start], func(line []byte) []byte { return []byte(inUTF8(string(line))) })
	partHead = transferEncoding.ReplaceAll(partHead, []byte("${1}binary"))
	return slices.Concat(t.Doc[:head], partHead, envelope, t.Doc[end:]), t.ContentType
}

var (
	transferEncoding = regexp.MustCompile(`(?im)^(Content-Transfer-Encoding:\s*)(base64|quoted-printable|7bit)`)
	typeHeader       = regexp.MustCompile(`(?im)^Content-Type:[^\r\n]*(\r?\n[ \t][^\r\n]*)*`)
	endOfHead        = regexp.MustCompile(`\r?\n\r?\n`)
)

// partPlace finds the head and the content of the envelope's part, which package multipart does not tell.
func (t *Transit) partPlace(boundary []byte) (head, start, end int) {
	for range t.partNumber + 1 {
		head = min(len(t.Doc), nextDelimiter(t.Doc, head, boundary)+len(boundary))
	}
	start = head
	if blank := endOfHead.FindIndex(t.Doc[head:]); blank != nil {
		start += blank[1]
	}
	content := t.Doc[start:nextDelimiter(t.Doc, start, boundary)]
	return head, start, start + len(bytes.TrimSuffix(bytes.TrimSuffix(content, []byte("\n")), []byte("\r")))
}

// nextDelimiter returns where the next line between parts begins, or else the end. One that only begins with the boundary is content.
func nextDelimiter(doc []byte, from int, boundary []byte) int {
	for line := range bytes.Lines(doc[from:]) {
		if rest, ok := bytes.CutPrefix(line, boundary); ok && (from == 0 || doc[from-1] == '\n') &&
			len(bytes.TrimSpace(bytes.TrimPrefix(rest, []byte("--")))) == 0 {
			break
		}
		from += len(line)
	}
	return from
}
