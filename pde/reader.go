package pde

import (
	"math"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

// reader turns YAML into rules.
type reader struct {
	yamlfile.Reader
	rules       *Rules
	namespaces  map[string]string
	fieldByPath map[string]*field
}

var hints = []yamlfile.Hint{{Line: regexp.MustCompile(`:\s+>=?\s*[-\d]`), Say: "write a range as in {above: 80} or {min: 80}"}}

func (r *reader) number(n *yaml.Node, what string) float64 {
	text := r.Text(n, what)
	number, ok := parseNumber(text)
	if !ok || math.IsInf(number, 0) {
		r.Failf(n, "%s must be a number, such as 12 or 0.5, not %.40q", what, text)
	}
	return number
}
