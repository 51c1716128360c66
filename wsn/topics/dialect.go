package topics

import "strings"

// Dialect is a syntax for topic expressions. Each includes the one before it,
// and 0 means that none was stated. The numbers are stored with subscriptions.
type Dialect uint8

// The dialects of WS-Topics.
const (
	Simple   Dialect = 1 // one root topic
	Concrete Dialect = 2 // one topic at any depth
	Full     Dialect = 3 // wildcards and unions
)

const dialectStem = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"

// DialectOf returns the dialect that uri names.
func DialectOf(uri string) (Dialect, bool) {
	for d := Simple; d <= Full; d++ {
		if d.URI() == uri {
			return d, true
		}
	}
	return 0, false
}

// URI returns the dialect's name on the wire, or "" if it is unstated.
func (d Dialect) URI() string {
	switch d {
	case Simple:
		return dialectStem + "Simple"
	case Concrete:
		return dialectStem + "Concrete"
	case Full:
		return dialectStem + "Full"
	}
	return ""
}

func (d Dialect) name() string { return strings.TrimPrefix(d.URI(), dialectStem) }
