package resource

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readCSV returns each row as YAML would have it. A file is CSV if some line has a cell that says
// "consumer". That line names the columns, and those above it are a title.
func readCSV(doc string) (nodes []*yaml.Node, isCSV bool, err error) {
	lines := strings.SplitAfter(doc, "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "#") || strings.Contains(line, ":") { // as any line of YAML with a key has
			continue
		}
		for _, comma := range ",;\t" {
			if slices.ContainsFunc(strings.Split(line, string(comma)), func(cell string) bool { return columnName(cell) == "consumer" }) {
				reader := csv.NewReader(strings.NewReader(strings.Repeat("\n", i) + strings.Join(lines[i:], "")))
				reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = comma, -1, comma != '\t'
				nodes, err = readRows(reader)
				return nodes, true, err
			}
		}
	}
	return nil, false, nil
}

func columnName(cell string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.ReplaceAll(cell, `"`, "")), "_"))
}

func readRows(reader *csv.Reader) (nodes []*yaml.Node, err error) {
	header, err := reader.Read()
	if err != nil {
		return nil, err
	}
	headerLine, _ := reader.FieldPos(0)
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		node := &yaml.Node{Kind: yaml.MappingNode, Line: line}
		for i, cell := range row {
			if cell = strings.TrimSpace(cell); cell == "" {
				continue
			} else if i >= len(header) || columnName(header[i]) == "" {
				return nil, fmt.Errorf("line %d: %.40q is in a column that has no name", line, cell)
			}
			key := columnName(header[i])
			node.Content = append(node.Content, textNode(key, headerLine), cellNode(key, cell, line))
		}
		if len(node.Content) > 0 {
			nodes = append(nodes, node)
		}
	}
}

func textNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

func cellNode(key, cell string, line int) *yaml.Node {
	node := textNode(cell, line)
	switch key {
	case "include_subtopics", "raw", "max_batch", "gzip":
		node.Tag = ""
	case "namespaces": // PREFIX=URI, with spaces between
		node = &yaml.Node{Kind: yaml.MappingNode, Line: line}
		for _, binding := range strings.Fields(cell) {
			prefix, space, _ := strings.Cut(binding, "=")
			node.Content = append(node.Content, textNode(prefix, line), textNode(space, line))
		}
	}
	return node
}
