package options

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/wsn/units"
)

// The annotations of a flag.
const keyNote, fieldsNote, pathsNote = "key", "fields", "paths"

// AsMap says that a flag is repeated as NAME=VALUE, and is a mapping under key in a file.
func AsMap(f *pflag.Flag, key string) { f.Annotations = map[string][]string{keyNote: {key}} }

// AsRecords is AsMap for a flag of the form NAME,FIELD=VALUE,... Some of its fields are paths.
func AsRecords(f *pflag.Flag, key string, fields, paths []string) {
	f.Annotations = map[string][]string{keyNote: {key}, fieldsNote: fields, pathsNote: paths}
}

func keyOf(f *pflag.Flag) string {
	if isMap(f) {
		return f.Annotations[keyNote][0]
	}
	return f.Name
}

func variableOf(f *pflag.Flag) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(keyOf(f), "-", "_"))
}

func placeholder(f *pflag.Flag) string {
	name, _ := pflag.UnquoteUsage(f)
	return name
}

func isMap(f *pflag.Flag) bool      { return f.Annotations[keyNote] != nil }
func hasRecords(f *pflag.Flag) bool { return f.Annotations[fieldsNote] != nil }

// takesCommas is true of a list that one flag can give.
func takesCommas(f *pflag.Flag) bool { return strings.HasSuffix(f.Value.Type(), "Slice") }

func isList(f *pflag.Flag) bool {
	return takesCommas(f) || f.Value.Type() == "stringArray" || f.Value.Type() == "func"
}

// isJoined is true of one text that has items with commas between them, as in `A=B,...`.
func isJoined(f *pflag.Flag) bool { return !isMap(f) && strings.HasSuffix(placeholder(f), ",...") }

func isPath(f *pflag.Flag) bool {
	return slices.Contains([]string{"file", "files", "folder"}, placeholder(f)) || strings.HasSuffix(f.Name, "-file")
}

// Fields takes apart NAME,FIELD=VALUE,... in which quotes are as in CSV. Its
// errors have no value in them, since a secret may have been put there.
func Fields(text string) (name string, fields [][2]string, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	rows, err := reader.ReadAll()
	if err != nil || len(rows) != 1 {
		return "", nil, errFields
	}
	for _, item := range rows[0][1:] {
		key, value, ok := strings.Cut(item, "=")
		if !ok {
			return "", nil, errFields
		}
		fields = append(fields, [2]string{strings.TrimSpace(key), strings.TrimSpace(value)})
	}
	return strings.TrimSpace(rows[0][0]), fields, nil
}

var errFields = errors.New(`write NAME,KEY=VALUE,KEY=VALUE, and put a "KEY=VALUE" that has a comma in quotes`)

func joinFields(name string, fields [][2]string) string {
	row := []string{name}
	for _, field := range fields {
		row = append(row, field[0]+"="+field[1])
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{row}) // a Builder does not fail
	return strings.TrimSuffix(text.String(), "\n")
}

// CutName splits NAME=VALUE at the first "=" that is not in braces, as in a namespace.
func CutName(text string) (name, value string, ok bool) {
	braced := false
	for i, c := range text {
		if c == '=' && !braced {
			return text[:i], text[i+1:], i > 0
		}
		braced = c == '{' || braced && c != '}'
	}
	return text, "", false
}

// normalize turns what people write into what a flag of that type takes. pflag's
// own errors are strconv's, and it reads 010 as eight.
func normalize(flagType, text string) (string, error) {
	switch flagType {
	case "bool":
		truth, err := units.ParseSwitch(text)
		return strconv.FormatBool(truth), err
	case "int", "int64":
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil {
			return "", fmt.Errorf("%.40q is not a whole number", text)
		}
		return strconv.FormatInt(n, 10), nil
	case "duration":
		d, err := units.ParseDuration(text)
		return d.String(), err
	}
	return text, nil
}
