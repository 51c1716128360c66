package pde

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/pde/sched"
	"github.com/belfry-mq/belfry/wsn/units"
)

const maxWeight = 1000

// className suits a metric's label, a flag and a cell of a spreadsheet.
var className = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`)

// classes reads the list and the name of the default. Either may be nil.
func (r *reader) classes(list, byDefault *yaml.Node) {
	classes := &r.rules.Classes
	if list != nil {
		items := r.List(list, "classes")
		if len(items) == 0 || len(items) > sched.MaxClasses {
			r.Failf(list, "there are %d classes, and there must be from 1 to %d", len(items), sched.MaxClasses)
			return
		}
		classes.List = nil
		for _, n := range items {
			classes.List = append(classes.List, r.class(n))
		}
	}
	switch classes.Default = classes.Find("normal"); {
	case byDefault != nil:
		classes.Default = r.classIndex(byDefault, "default")
	case len(classes.List) == 1:
		classes.Default = 0
	case classes.Default < 0:
		r.Failf(list, `no class is named normal, so say which is the default, as in "default: %s"`, classes.List[len(classes.List)-1].Name)
	}
}

func (r *reader) class(n *yaml.Node) (class sched.Class) {
	keys := r.Keys(n, "a class", "name", "weight", "deadline", "lifetime")
	if keys["name"] == nil || keys["weight"] == nil {
		r.Failf(n, "a class needs a name and a weight, as in {name: critical, weight: 8}")
		return class
	}
	if class.Name = r.Text(keys["name"], "name"); !className.MatchString(class.Name) {
		r.Failf(keys["name"], `%.40q is no name for a class: use up to 32 letters, digits, "-" and "_", and begin with a letter or digit`, class.Name)
	}
	if r.rules.Classes.Find(class.Name) >= 0 {
		r.Failf(keys["name"], "there are two classes named %s", class.Name)
	}
	weight := r.Text(keys["weight"], "weight")
	if class.Weight, _ = strconv.Atoi(weight); class.Weight < 1 || class.Weight > maxWeight {
		r.Failf(keys["weight"], "weight must be a whole number from 1 to %d, not %.40q", maxWeight, weight)
	}
	class.Deadline = r.duration(keys["deadline"], "deadline")
	if n := keys["lifetime"]; n != nil && strings.EqualFold(r.Text(n, "lifetime"), "unlimited") {
		class.Lifetime = sched.Forever
	} else {
		class.Lifetime = r.duration(n, "lifetime")
	}
	return class
}

func (r *reader) duration(n *yaml.Node, what string) time.Duration {
	if n == nil {
		return 0
	}
	d, err := units.ParseDuration(r.Text(n, what))
	if err != nil {
		r.Failf(n, "%s: %.200v", what, err)
	} else if d < time.Millisecond {
		r.Failf(n, "%s must be at least 1ms, or be left out", what)
	}
	return d
}

// classIndex reads the name of a class. It gives 0 after an error.
func (r *reader) classIndex(n *yaml.Node, what string) int {
	name := r.Text(n, what)
	index := r.rules.Classes.Find(name)
	if index < 0 {
		r.Failf(n, "there is no class %.40q; the classes are %s", name, strings.Join(r.rules.Classes.Names(), ", "))
	}
	return max(index, 0)
}
