package options

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

const prefix = "BELFRY_"

// fromKubernetes has what a pod is told of each service whose name begins with belfry.
var fromKubernetes = regexp.MustCompile(`_(SERVICE_.*|PORT|PORT_\d+_(TCP|UDP|SCTP).*)$`)

// ReadVariables returns the entries in an environment. An empty variable counts as not set.
func ReadVariables(flags *pflag.FlagSet, environ []string) (entries Entries, err error) {
	values := ours(environ)
	flags.VisitAll(func(f *pflag.Flag) {
		name := variableOf(f)
		if values[name] == "" {
			return
		}
		more, wrong := readVariable(f, name, values[name])
		if wrong != nil {
			err = errors.Join(err, fmt.Errorf("$%s: %w", name, wrong))
		} else {
			entries = append(entries, more...)
		}
	})
	return entries, err
}

// readVariable takes a list with commas, and a mapping in YAML.
func readVariable(f *pflag.Flag, name, text string) (entries Entries, err error) {
	if isMap(f) {
		r := reader{flag: f, source: Variable, where: func(int) string { return "$" + name }}
		_, root, err := yamlfile.Parse([]byte(text), maxFileBytes, hints...)
		if err != nil || root == nil {
			return nil, err
		}
		r.value(root)
		return r.entries, r.Err
	}
	items := []string{text}
	if isList(f) {
		items = split(text)
	}
	for _, item := range items {
		entries = append(entries, Entry{f.Name, item, Variable, "$" + name})
	}
	return entries, nil
}

// Strays returns a warning for each BELFRY_* variable that is neither a flag's nor one of others.
func Strays(flags *pflag.FlagSet, environ, others []string) (warnings []string) {
	var known []string
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, variableOf(f)) })
	known = append(known, others...)
	for _, name := range slices.Sorted(maps.Keys(ours(environ))) {
		if !slices.Contains(known, name) && !fromKubernetes.MatchString(name) {
			warnings = append(warnings, fmt.Sprintf("the variable %.80s is unknown, and ignored; the nearest is %s", name, yamlfile.Nearest(name, known)))
		}
	}
	return warnings
}

func ours(environ []string) map[string]string {
	values := map[string]string{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, prefix) {
			values[name] = strings.TrimSpace(value)
		}
	}
	return values
}
