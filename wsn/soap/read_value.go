package soap

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xml"
	"github.com/belfry-mq/belfry/wsn/xsd"
)

// trim removes XML's white space, which is less than Unicode's.
func trim(s string) string {
	if s == "" || s[0] > ' ' && s[len(s)-1] > ' ' {
		return s
	}
	return strings.Trim(s, " \t\r\n")
}

func (r *reader) flag(space, local string) bool {
	value, _ := xsd.ParseBoolean(r.attr(space, local))
	return value
}

// boolean reads an element's text, which means empty if there is none.
func (r *reader) boolean(empty bool, kind wsn.FaultKind) bool {
	start, what, text := r.offset(), r.Local(), r.text()
	value, err := xsd.ParseBoolean(text)
	if err != nil && text != "" {
		r.failf(start, kind, "%s is %.40q, and neither true nor false", what, text)
	}
	return value || text == "" && empty
}

// expression reads the text of an element that holds one.
func (r *reader) expression(kind wsn.FaultKind) string {
	start := r.offset()
	text, mixed := r.mixedText()
	if mixed {
		r.failf(start, kind, "an expression is text, but this has an element inside")
	}
	if len(text) > r.limits.Expression {
		r.failf(start, kind, "the expression is longer than the limit of %d bytes", r.limits.Expression)
	}
	return text
}

// identifier checks the length of a value of the current element.
func (r *reader) identifier(value string, kind wsn.FaultKind, what string) string {
	if len(value) > maxIdentifierBytes {
		r.failf(r.offset(), kind, "the %s is longer than the limit of %d bytes", what, maxIdentifierBytes)
		return ""
	}
	return value
}

// resourceName reads belfry:Name.
func (r *reader) resourceName(kind wsn.FaultKind) string {
	return r.identifier(r.text(), kind, "name")
}

// count reads a whole number of any size, and cuts it to what an int can hold.
func (r *reader) count(least int, kind wsn.FaultKind) int {
	start, what, text := r.offset(), r.Local(), r.text()
	n, err := strconv.Atoi(text)
	if errors.Is(err, strconv.ErrRange) && strings.Trim(text[1:], "0123456789") == "" && n > 0 {
		return math.MaxInt
	}
	if err != nil || n < least {
		r.failf(start, kind, "%s is %.40q, and not a whole number from %d up", what, text, least)
	}
	return n
}

// period reads a duration that cannot be negative.
func (r *reader) period(kind wsn.FaultKind) time.Duration {
	start, what := r.offset(), string(r.Local())
	return r.periodIn(start, what, r.text(), kind)
}

func (r *reader) periodIn(start int, what, text string, kind wsn.FaultKind) time.Duration {
	d, err := xsd.ParseDuration(text)
	if err != nil || d.Fixed() < 0 {
		r.failf(start, kind, "%s is %.40q, and not a duration such as PT30S", what, text)
	}
	return d.Fixed()
}

// lifetime adds a MessageLifetime to those before it.
func (r *reader) lifetime(lifetimes *Lifetimes, kind wsn.FaultKind) {
	const most = 16
	start, class := r.offset(), r.identifier(trim(r.attr("", "class")), kind, "class")
	if !r.room(len(*lifetimes), most, kind, "lifetimes") || !r.first((*lifetimes)[class] == 0, kind) {
		return
	}
	if *lifetimes == nil {
		*lifetimes = Lifetimes{}
	}
	if (*lifetimes)[class] = r.period(kind); (*lifetimes)[class] == 0 {
		r.failf(start, kind, "a MessageLifetime must be longer than nothing")
	}
}

// dateTime reads a time in a response. It is zero if the element is nil or makes
// no sense: a device with a broken clock has still done what it was asked.
func (r *reader) dateTime() time.Time {
	t, err := xsd.ParseDateTime(r.text())
	if err != nil {
		return time.Time{}
	}
	return t
}

func (r *reader) termination(kind wsn.FaultKind) Termination {
	if r.flag(nsXSI, "nil") {
		return Termination{}
	}
	start, text := r.offset(), r.text()
	if after, err := xsd.ParseDuration(text); err == nil {
		return Termination{After: &after}
	}
	at, err := xsd.ParseDateTime(text)
	if err != nil {
		r.failf(start, kind, "the termination time %.40q is neither a duration such as PT10M "+
			"nor a time such as 2030-01-01T00:00:00Z", text)
	}
	return Termination{At: at}
}

// resolve reads a QName in a fault. An undeclared prefix gives no namespace, and
// text that is no QName the zero Name: a careless fault is still worth having.
func (r *reader) resolve(qname string) wsn.Name {
	prefix, local, prefixed := strings.Cut(qname, ":")
	if !prefixed {
		prefix, local = "", qname
	}
	if !xml.IsNCName(local) {
		return wsn.Name{}
	}
	return wsn.Name{Space: r.lookup(prefix), Local: local}
}

func (r *reader) endpoint(kind wsn.FaultKind) *wsn.Endpoint {
	e := new(wsn.Endpoint)
	hadMetadata := false
	for range r.children {
		old := r.in(nsWSA2004)
		if old {
			r.tolerate(r.offset(), kind, "the reference is of WS-Addressing 2004/08")
		}
		switch local := string(r.Local()); {
		case local == "Address" && (old || r.in(nsWSA)):
			if e.Address = r.text(); e.Address == anonymous2004 {
				e.Address = Anonymous
			}
		case local == "ReferenceParameters" && (old || r.in(nsWSA)), local == "ReferenceProperties" && old:
			for range r.children {
				e.Parameters = r.addElement(e.Parameters, kind, "reference parameters")
			}
		case r.is(nsWSA, "Metadata") && !hadMetadata:
			// The schema wants it before the extensions.
			hadMetadata = true
			e.Metadata = append(r.addElement(nil, kind, "metadata elements"), e.Metadata...)
			r.room(len(e.Metadata)-1, maxEndpointElements, kind, "metadata elements")
		case !r.in(nsWSA) && !r.in(""):
			e.Metadata = r.addElement(e.Metadata, kind, "metadata elements")
		}
	}
	return e
}

func (r *reader) addElement(list []wsn.Element, kind wsn.FaultKind, what string) []wsn.Element {
	if !r.room(len(list), maxEndpointElements, kind, what) {
		return list
	}
	if element := r.element(); element.XML != nil {
		return append(list, element)
	}
	return list
}
