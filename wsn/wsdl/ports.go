package wsdl

import (
	"bytes"
	"slices"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// WithPorts returns a document in UTF-8 with only the ports that keep picks by the local names of their bindings, and no service that has none.
func WithPorts(doc []byte, keep func(binding string) bool) []byte {
	s := xml.NewScanner(nil)
	s.Reset(doc, xml.Limits{})
	var cuts, ofService [][2]int
	var service, port int
	var kept, keeps bool
	for kind := s.Next(); kind != xml.Done; kind = s.Next() {
		switch start, end := s.Range(); {
		case kind != xml.Start && kind != xml.End:
		case is(s, nsWSDL, "service") && kind == xml.Start:
			service, kept, ofService = start, false, nil
		case is(s, nsWSDL, "service") && kept:
			cuts = append(cuts, ofService...)
		case is(s, nsWSDL, "service"):
			cuts = append(cuts, [2]int{service, end})
		case is(s, nsWSDL, "port") && kind == xml.Start:
			port, keeps = start, slices.ContainsFunc(s.Attrs(), func(a xml.Attr) bool {
				return string(a.Local) == "binding" && keep(string(bytes.TrimSpace(a.Value()[bytes.IndexByte(a.Value(), ':')+1:])))
			})
			kept = kept || keeps
		case is(s, nsWSDL, "port") && !keeps:
			ofService = append(ofService, [2]int{port, end})
		}
	}
	var rest []byte
	from := 0
	for _, cut := range cuts {
		rest, from = append(rest, doc[from:max(from, cut[0])]...), max(from, cut[1])
	}
	return append(rest, doc[from:]...)
}
