package resource

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/belfry-mq/belfry/wsn/onvif"
	"github.com/belfry-mq/belfry/wsn/soap"
	"github.com/belfry-mq/belfry/wsn/xml"
)

// Filters must all hold for a message.
type Filters struct {
	// Filter is an XPath for the payload, whose prefixes are those of Namespaces.
	Filter     string            `json:"filter,omitempty" yaml:"filter"`
	Namespaces map[string]string `json:"namespaces,omitempty" yaml:"namespaces"`
	Selector   string            `json:"selector,omitempty" yaml:"selector"`
	Tags       string            `json:"tags,omitempty" yaml:"tags"`
	TopicRegex string            `json:"topic_regex,omitempty" yaml:"topic_regex"`
	// Source is the name of the one whose events are wanted.
	Source string `json:"source,omitempty" yaml:"source"`
}

// Queries checks them, and returns them as SOAP would have them.
func (f Filters) Queries() (queries []soap.Query, err error) {
	for prefix, space := range f.Namespaces {
		if !xml.IsNCName(prefix) || space == "" || !isText(space) {
			return nil, fmt.Errorf("the prefix %.40q cannot stand for %.80q", prefix, space)
		}
	}
	for _, q := range []soap.Query{
		{Text: f.Filter, Namespaces: usedIn(f.Filter, f.Namespaces)},
		{About: soap.BySQL, Text: f.Selector}, {About: soap.ByTags, Text: f.Tags}, {About: soap.ByRegex, Text: f.TopicRegex},
	} {
		switch {
		case q.Text == "":
		case len(q.Text) > maxExpressionBytes:
			return nil, fmt.Errorf("a filter is longer than the limit of %d bytes", maxExpressionBytes)
		case !isText(strings.Join(strings.Fields(q.Text), " ")):
			return nil, errors.New("a filter has a control character")
		default:
			queries, err = append(queries, q), cmp.Or(err, q.Check())
		}
	}
	if f.Source != "" {
		queries, err = append(queries, onvif.FromSource(f.Source)), cmp.Or(err, CheckSourceName(f.Source))
	}
	return queries, err
}

// usedIn returns the namespaces whose prefixes an expression mentions.
func usedIn(expression string, namespaces map[string]string) map[string]string {
	used := map[string]string{}
	for prefix, space := range namespaces {
		if strings.Contains(expression, prefix+":") {
			used[prefix] = space
		}
	}
	return used
}
