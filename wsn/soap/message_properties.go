package soap

import (
	"maps"
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/wsn/selector"
)

// messageProperties reads the children of a belfry:Message.
func (r *reader) messageProperties() (all selector.Properties) {
	start := r.offset()
	for range r.children {
		if !r.is(nsBelfry, "Property") {
			r.failf(r.offset(), "", "a Message in the header holds belfry:Property elements, and not %.200s,", r.name())
		} else if r.room(len(all), selector.MaxProperties, "", "properties") {
			if all == nil {
				all = selector.Properties{}
			}
			r.messageProperty(all)
		}
	}
	all, err := selector.Checked(all)
	if err != nil {
		r.failf(start, "", "%v, in the element", err)
	}
	return all
}

func (r *reader) messageProperty(all selector.Properties) {
	start, name, kind := r.offset(), trim(r.attr("", "name")), trim(r.attr("", "type"))
	if _, twice := all[name]; twice {
		r.failf(start, "", "the property %.80q is repeated", name)
	}
	var err error
	switch text, _ := r.untrimmed(); kind {
	case "", "string":
		all[name] = text
	case "integer":
		all[name], err = strconv.ParseInt(trim(text), 10, 64)
	case "double":
		all[name], err = strconv.ParseFloat(trim(text), 64)
	case "boolean":
		all[name], err = strconv.ParseBool(trim(text))
	default:
		r.failf(start, "", "the type %.40q is none of string, integer, double and boolean,", kind)
	}
	if err != nil {
		r.failf(start, "", "the property %.80q is no %s", name, kind)
	}
}

func (w *writer) messageProperties(all selector.Properties) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w.markup("<belfry:Property")
		w.attr("name", name)
		switch all[name].(type) {
		case int64:
			w.attr("type", "integer")
		case float64:
			w.attr("type", "double")
		case bool:
			w.attr("type", "boolean")
		}
		w.markup(">")
		w.text(selector.Text(all[name]))
		w.markup("</belfry:Property>")
	}
}
