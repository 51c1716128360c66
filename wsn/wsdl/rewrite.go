package wsdl

import (
	"strings"

	"github.com/belfry-mq/belfry/wsn/xml"
)

const (
	nsWSDL   = "http://schemas.xmlsoap.org/wsdl/"
	nsWSDL2  = "http://www.w3.org/ns/wsdl"
	nsSchema = "http://www.w3.org/2001/XMLSchema"
)

func is(s *xml.Scanner, space, local string) bool {
	return string(s.Local()) == local && string(s.Space()) == space
}

// rewriter copies a document, with changes.
type rewriter struct {
	*xml.Scanner
	doc, out []byte
	copied   int
}

// rewrite has refer give each import another location, and gives each SOAP port an address, unless that is empty.
func rewrite(doc []byte, refer func(string) string, address string) ([]byte, error) {
	r := &rewriter{Scanner: xml.NewScanner(nil), doc: doc}
	r.Reset(doc, xml.Limits{})
	inService, moved := false, func(string) string { return address }
	for kind := r.Next(); kind != xml.Done; kind = r.Next() {
		if kind != xml.Start {
			continue
		}
		space, local := string(r.Space()), string(r.Local())
		if r.Depth() == 2 {
			inService = local == "service" && address != ""
		}
		switch imports := local == "import" || local == "include" || local == "redefine" || local == "override"; {
		case imports && space == nsSchema:
			r.attribute("schemaLocation", refer)
		case imports && (space == nsWSDL || space == nsWSDL2):
			r.attribute("location", refer)
		case !inService:
		case local == "address" && (space == nsWSDL+"soap/" || space == nsWSDL+"soap12/"):
			r.attribute("location", moved)
		case local == "endpoint" && space == nsWSDL2:
			r.attribute("address", moved)
		case local == "Address" && strings.HasSuffix(space, "/addressing"): // WCF repeats it in a reference
			r.text(address)
		}
	}
	return append(r.out, doc[r.copied:]...), r.Err()
}

func (r *rewriter) attribute(name string, change func(string) string) {
	for _, a := range r.Attrs() {
		if string(a.Local) != name || len(a.Space) > 0 {
			continue
		}
		if old := strings.TrimSpace(string(a.Value())); old != "" || name != "schemaLocation" {
			r.out = append(append(r.out, r.doc[r.copied:a.Start]...), name+`="`...)
			r.out, r.copied = append(xml.AppendAttr(r.out, change(old)), '"'), a.End
		}
	}
}

// text replaces the content of the current element, if it has an end tag.
func (r *rewriter) text(text string) {
	_, from := r.Range()
	if r.Skip() == nil {
		return
	}
	if to, end := r.Range(); to < end {
		r.out, r.copied = xml.AppendText(append(r.out, r.doc[r.copied:from]...), text), to
	}
}
