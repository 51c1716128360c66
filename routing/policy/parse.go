package policy

import (
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belfry-mq/belfry/wsn/selector"
	"github.com/belfry-mq/belfry/wsn/topics"
	"github.com/belfry-mq/belfry/wsn/units"
	"github.com/belfry-mq/belfry/wsn/xpath"
	"github.com/belfry-mq/belfry/wsn/yamlfile"
)

const maxBytes, maxPolicies, maxArchives = 1 << 20, 1000, 32

// What an archive keeps unless it says otherwise.
const usualAge, usualSize = 7 * 24 * time.Hour, 1 << 30

type reader struct {
	yamlfile.Reader
	namespaces map[string]string
}

// Parse reads YAML, in whatever encoding. Expand gives an aggregate's members.
func Parse(file []byte, expand func(topics.Expression) topics.Expression) (*Set, error) {
	text, root, err := yamlfile.Parse(file, maxBytes)
	if err != nil {
		return nil, err
	}
	r, s := &reader{namespaces: map[string]string{}}, &Set{Text: text}
	keys := r.Keys(root, "the file", "namespaces", "policies")
	for _, pair := range r.Pairs(keys["namespaces"], "namespaces") {
		r.namespaces[pair.Name] = r.Text(pair.Value, "a namespace")
	}
	if r.Err == nil && keys["policies"] == nil {
		return nil, yamlfile.ErrorAt(1, `the file has no policies: begin a list of them with "policies:"`)
	}
	for number, item := range r.List(keys["policies"], "policies") {
		p := r.policy(item)
		if p.number = number; r.Err != nil {
			break
		}
		if p.Archive != nil && slices.ContainsFunc(s.archives, func(a *Archive) bool { return a.Name == p.Archive.Name }) {
			r.Failf(item, "these topics have an archive already")
		} else if p.Archive != nil {
			s.archives = append(s.archives, p.Archive)
		}
		if s.table.Add([]topics.Expression{expand(p.topics)}, p); number == maxPolicies || len(s.archives) > maxArchives {
			r.Failf(item, "there are more than the limit of %d policies, or of %d archives", maxPolicies, maxArchives)
		}
	}
	return s, r.Err
}

func (r *reader) policy(at *yaml.Node) *policy {
	p, keys := new(policy), r.Keys(at, "a policy", "topics", "archive", "delivery", "properties")
	var patterns []string
	for _, item := range r.OneOrMore(keys["topics"], "topics") {
		patterns = append(patterns, r.Text(item, "a topic"))
	}
	if patterns == nil || len(keys) < 2 {
		r.Failf(at, "a policy needs topics, and an archive, a delivery or properties")
		return p
	}
	var err error
	p.topics, err = topics.ParseText(strings.Join(patterns, "|"))
	if r.Check(keys["topics"], err); keys["archive"] != nil {
		p.Archive = r.archive(keys["archive"], p.topics)
	}
	if at := keys["delivery"]; at != nil {
		p.Delivery = Delivery(strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(r.Text(at, "the delivery"))))
		if p.Delivery != Assured && !p.Hasty() {
			r.Failf(at, "the delivery is %.40q, and none of %s, %s and %s", p.Delivery, Assured, BestEffort, Latest)
		}
	}
	for _, pair := range r.Pairs(keys["properties"], "properties") {
		r.Check(pair.Key, selector.CheckName(pair.Name))
		expression, err := xpath.Compile(r.Text(pair.Value, "an XPath"), xpath.Scope{Namespace: func(prefix string) string { return r.namespaces[prefix] }})
		r.Check(pair.Value, err)
		if p.mappings = append(p.mappings, mapping{pair.Name, expression}); len(p.mappings) > selector.MaxProperties {
			r.Failf(pair.Key, "there are more than the limit of %d properties", selector.MaxProperties)
		}
	}
	return p
}

func (r *reader) archive(at *yaml.Node, of topics.Expression) *Archive {
	a := &Archive{Topics: of, Name: of.String(), Age: usualAge, Size: usualSize}
	if yamlfile.Resolve(at).Kind == yaml.ScalarNode {
		switch word := strings.ToLower(r.Word(at, "archive")); word {
		case "true", "yes", "on":
			return a
		case "false", "no", "off":
			return nil
		}
		r.Failf(at, `the archive is neither true nor such as "{age: 30d, size: 10GiB}"`)
	}
	keys := r.Keys(at, "an archive", "age", "size")
	if text := r.Word(keys["age"], "age"); strings.EqualFold(text, "unlimited") {
		a.Age = 0
	} else if text != "" {
		var err error
		if a.Age, err = units.ParseDuration(text); err != nil || a.Age < time.Second {
			r.Failf(keys["age"], "the age is %.40q, and not a duration such as 12h or 30d, or unlimited", text)
		}
	}
	if text := r.Word(keys["size"], "size"); strings.EqualFold(text, "unlimited") {
		a.Size = 0
	} else if text != "" && ((*units.Bytes)(&a.Size).Set(text) != nil || a.Size < 1000) {
		r.Failf(keys["size"], "the size is %.40q, and not one such as 10GiB, or unlimited", text)
	}
	return a
}
