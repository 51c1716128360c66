package wsn

import (
	stdxml "encoding/xml"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Standalone returns a copy of the element that is a document by itself: the
// declarations that it inherits are added to its start tag.
func (e Element) Standalone() []byte {
	return xml.AppendStandalone(make([]byte, 0, len(e.XML)+len(e.Namespaces)), e.XML, e.Namespaces)
}

// Decode stores the element in v, as Unmarshal of encoding/xml does, with its
// inherited namespaces in force.
func (e Element) Decode(v any) error {
	return stdxml.Unmarshal(e.Standalone(), v)
}
