package resource

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxEntries bounds the subscriptions of one file.
const MaxEntries = 10_000

// Entry is a subscription that a file asks for.
type Entry struct {
	Line int
	SubscriptionSpec
}

var keys = strings.Fields("consumer topics name owner include_subtopics filter namespaces selector tags topic_regex source " +
	"format soap_version raw max_batch gzip reliable reorder_window since after lifetime message_lifetime")

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadFile reads and checks subscriptions in YAML, JSON or CSV, which are in UTF-8. Its error names the line.
func ReadFile(doc []byte) (entries []Entry, err error) {
	doc = []byte(lineEnds.Replace(string(doc)))
	for i, line := range bytes.Split(doc, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8: save the file as that", i+1)
		}
	}
	nodes, isCSV, err := readCSV(string(doc))
	if !isCSV {
		nodes, err = readYAML(asYAML(doc))
	}
	switch {
	case err != nil:
		return nil, err
	case len(nodes) == 0:
		return nil, errors.New("the file has no subscriptions")
	case len(nodes) > MaxEntries:
		return nil, fmt.Errorf("the file has %d subscriptions, and the limit is %d: split it", len(nodes), MaxEntries)
	}
	for _, node := range nodes {
		entry, err := readEntry(node)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

var jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// asYAML spells JSON as YAML's reader takes it, line for line: that knows neither tabs nor all escapes.
func asYAML(doc []byte) []byte {
	if !json.Valid(doc) {
		return doc
	}
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(doc, []byte("\t"), []byte(" ")), func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // it is valid
		return strconv.AppendQuote(nil, text)
	})
}

// readYAML takes the entries of each document: a list, that under the key "subscriptions", or a single one.
func readYAML(doc []byte) (nodes []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(doc)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s (a value that begins with { or * needs quotes)", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		node := document.Content[0]
		if node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "subscriptions" {
			node = node.Content[1]
		}
		if node.Kind == yaml.SequenceNode {
			nodes = append(nodes, node.Content...)
		} else if node.Tag != "!!null" {
			nodes = append(nodes, node)
		}
	}
}

func readEntry(node *yaml.Node) (Entry, error) {
	entry := Entry{Line: node.Line}
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.MappingNode {
		return entry, fmt.Errorf("line %d: a subscription has keys, such as consumer and topics, and a CSV file a line with their names", entry.Line)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch {
		case key.Tag == "!!merge":
		case !slices.Contains(keys, key.Value):
			return entry, fmt.Errorf("line %d: %.40q is none of %s", key.Line, key.Value, strings.Join(keys, ", "))
		case key.Value == "topics" && isEmpty(cmp.Or(value.Alias, value)):
			return entry, fmt.Errorf("line %d: %w", key.Line, errNoTopics)
		case (&yaml.Node{Kind: yaml.MappingNode, Content: pair}).Decode(new(SubscriptionSpec)) != nil:
			return entry, fmt.Errorf("line %d: %s cannot be %s", value.Line, key.Value, describe(value))
		}
	}
	err := node.Decode(&entry.SubscriptionSpec)
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		return entry, errors.New(wrong.Errors[0]) // which names its line
	} else if err == nil {
		_, err = entry.Request()
	}
	if err != nil {
		return entry, fmt.Errorf("line %d: %w", entry.Line, err)
	}
	return entry, nil
}

func isEmpty(value *yaml.Node) bool {
	return value.Tag == "!!null" || strings.TrimSpace(value.Value) == "" && !slices.ContainsFunc(value.Content, func(item *yaml.Node) bool { return !isEmpty(item) })
}

func describe(value *yaml.Node) string {
	if value.Kind == yaml.ScalarNode {
		return fmt.Sprintf("%.40q", value.Value)
	}
	return "such a list or map"
}
