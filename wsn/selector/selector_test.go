package selector

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
)

var sample = Properties{"n": int64(5), "x": 2.5, "s": "it's 5%", "five": "5", "b": true, "a.b": int64(1), "a-b": int64(2), "big": int64(math.MaxInt64)}

// verdict tells unknown from false.
func verdict(source string, p Properties) (string, error) {
	holds, err := Compile(source)
	if err != nil {
		return "", err
	} else if holds.Holds(p) {
		return "1", nil
	} else if fails, _ := Compile("NOT (" + source + ")"); fails != nil && fails.Holds(p) {
		return "0", nil
	}
	return "NULL", nil
}

// These are the rules in which JMS and SQLite differ, and what the generator does not write.
func TestTheRulesOfJMS(t *testing.T) {
	for source, want := range map[string]string{
		"five = 5": "0", "five <> 5": "0", "five + 1 = 6": "NULL", "n LIKE '5'": "0", "s LIKE 'IT%'": "0", "n": "NULL", "b": "1", "b = true aNd not (n < 5)": "1",
		`s LIKE 'it''s _\%' ESCAPE '\'`: "1", `a.b = 1 AND "a-b" = 2`: "1", "big + 1 > big - 1000000": "1", "big * 2 > 0": "1", "-9223372036854775808 / -1 > 0": "1",
		"x = 25e-1 AND .5 < 1.": "1", "nothing IS NULL": "1", "nothing NOT IN ('a')": "NULL", "n != 6": "1",
	} {
		if got, err := verdict(source, sample); got != want {
			t.Errorf("%s: got %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestAnErrorHasItsPosition(t *testing.T) {
	for source, want := range map[string]string{
		"":                      "a property or a value is missing at position 1",
		"größe = ":              "a property or a value is missing at position 9",
		"a == 1":                "write = for == at position 3",
		"a = 1 b = 2":           `"b" does not belong here; AND or OR may be missing at position 7`,
		"a = 'x":                "the quote is not closed at position 5",
		`a = "x y"`:             "text goes in single quotes at position 5",
		"a = ‘x’":               "not in curly ones at position 5",
		"(a = 1":                ") is missing at position 7",
		"a BETWEEN 1 OR 2":      "AND is missing at position 13",
		"a LIKE b":              "a pattern in single quotes is missing at position 8",
		"a NOT = 1":             "BETWEEN, IN or LIKE is missing at position 7",
		"a + 1":                 "a number stands where a condition is needed at position 1",
		"1 < 'a'":               "text stands where a number is needed at position 5",
		"a = 1 && b":            "write AND for && at position 7",
		"a = 1 & b":             `'&' does not belong in a selector at position 7`,
		"a LIKE '!' ESCAPE '!'": "the pattern ends with its ESCAPE at position 8",

		strings.Repeat("(", 200): "nested more than 100 deep",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", source, err, want)
		}
	}
}

func TestTags(t *testing.T) {
	for source, want := range map[string]string{
		"n=5": "true", " n = 5.0 , b=true": "true", "five=5": "true", "n='5'": "false", "n=5, x=3": "false", `s="it's 5%"`: "true", "s=it's 5%": "true",
		"n": "a tag=value is missing at position 1", "n=5,": "missing at position 5", "n=5 x=3": `has a "="`, "n=5, n=6": "given twice at position 6", "n='5": "not closed",
	} {
		s, err := CompileTags(source)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.Holds(sample))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
	got, err := ParseTags("zip=01234, n=-7, x=1.50, on=true, id=123456789012345678901, q='7'")
	if want := (Properties{"zip": "01234", "n": int64(-7), "x": 1.5, "on": true, "id": "123456789012345678901", "q": "7"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

// generator writes expressions in which every operand has the type that its place needs.
type generator struct{ *rand.Rand }

func (g generator) among(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) number(depth int) string {
	if depth > 0 && g.IntN(3) == 0 {
		return fmt.Sprintf(g.among("%s + %s", "%s - %s", "%s * %s", "%s / %s", "(%s + %s)", "-(%s * %s)"), g.number(depth-1), g.number(depth-1))
	}
	return g.among("i", "j", "x", "i", "j", "0", "1", "2", "-3", "7", "2.5", "1e1", "NULL")
}

func (g generator) text() string {
	return g.among("s", "t", "s", "''", "'a'", "'ab'", "'a''b'", "'é'", "'A%'")
}

func (g generator) condition(depth int) string {
	operator, not := g.among("=", "<>", "<", "<=", ">", ">="), g.among("", "NOT ")
	switch choice := g.IntN(8 + 8*min(depth, 1)); choice {
	case 0, 1:
		return g.number(2) + " " + operator + " " + g.number(2)
	case 2:
		return g.text() + " " + operator + " " + g.text()
	case 3:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", g.number(1), not, g.number(1), g.number(1))
	case 4:
		return g.among(fmt.Sprintf("s %sIN (%s, %s)", not, g.text(), g.text()), fmt.Sprintf("i %sIN (%s, %s, 2)", not, g.number(0), g.number(0)))
	case 5:
		pattern := g.among("a", "%", "_", "!%", "é") + g.among("", "b", "%", "_", "!_", "%b") + g.among("", "%", "b", "A")
		return fmt.Sprintf("%s %sLIKE '%s'%s", g.among("s", "t"), not, pattern, g.among("", " ESCAPE '!'"))
	case 6:
		return g.among("i", "s", "x", "b", "i / j") + " IS " + not + "NULL"
	case 7:
		return g.among("b", "TRUE", "FALSE", "b = TRUE", "b <> FALSE", "i = 2", "s = 'ab'")
	case 8, 9:
		return "NOT " + g.condition(depth-1)
	}
	return fmt.Sprintf(g.among("%s AND %s", "%s OR %s", "(%s AND %s)", "(%s OR %s)"), g.condition(depth-1), g.condition(depth-1))
}

// row returns some properties, and the same as SQL.
func (g generator) row() (p Properties, columns string) {
	p = Properties{}
	for _, column := range []struct {
		name   string
		values []any
	}{
		{"i", []any{nil, int64(0), int64(2), int64(-3), int64(7)}}, {"j", []any{nil, int64(0), int64(2), int64(5)}}, {"x", []any{nil, 2.5, -0.25, 7.0}},
		{"s", []any{nil, "", "a", "ab", "a'b", "éb", "%b", "abbA"}}, {"t", []any{nil, "a_", "ab", "A%", "!%"}}, {"b", []any{nil, true, false}},
	} {
		written := "NULL"
		if v := column.values[g.IntN(len(column.values))]; v != nil {
			p[column.name], written = v, fmt.Sprint(v)
		}
		switch v := p[column.name].(type) {
		case string:
			written = "'" + strings.ReplaceAll(v, "'", "''") + "'"
		case float64:
			written = fmt.Sprintf("%.2f", v)
		}
		columns += ", " + written + " AS " + column.name
	}
	return p, columns[1:]
}

func TestItAgreesWithSQLite(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		schematest.Missing(t, err)
	}
	const count = 20_000
	g, script := generator{rand.New(rand.NewPCG(1, 2))}, new(strings.Builder)
	script.WriteString("PRAGMA case_sensitive_like = ON;\n")
	sources, rows := make([]string, count), make([]Properties, count)
	for i := range count {
		var columns string
		sources[i] = g.condition(3)
		rows[i], columns = g.row()
		fmt.Fprintf(script, "SELECT quote(%s) FROM (SELECT %s);\n", sources[i], columns)
	}
	sqlite := exec.CommandContext(t.Context(), "sqlite3", "-bail", ":memory:")
	sqlite.Stdin = strings.NewReader(script.String())
	out, err := sqlite.CombinedOutput()
	answers, seen := strings.Fields(string(out)), map[string]int{}
	if err != nil || len(answers) != count {
		t.Fatalf("%v: %.300s", err, out[max(0, len(out)-300):])
	}
	for i, want := range answers {
		if got, err := verdict(sources[i], rows[i]); got != want {
			t.Fatalf("%s, with %v: got %s, %v; SQLite says %s", sources[i], rows[i], got, err, want)
		}
		seen[want]++
	}
	if min(seen["0"], seen["1"], seen["NULL"]) < count/10 {
		t.Errorf("the answers are lopsided: %v", seen)
	}
}

// FuzzCompile also checks that an index may rely on the equalities.
func FuzzCompile(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for _, source := range []string{g.condition(3), g.condition(3), "n = 5 AND five = '5' AND x IN (2.5)", "n=5.0, five=5, s='it''s 5%'"} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, compile := range []func(string) (*Selector, error){Compile, CompileTags} {
			s, err := compile(source)
			if wrong, ok := errors.AsType[*Error](err); err != nil && (!ok || wrong.Position < 1 || wrong.Position > len(source)+1) {
				t.Fatalf("got %#v", err)
			} else if err != nil || !s.Holds(sample) {
				continue
			}
			for _, e := range s.Equalities() {
				if Key(sample[e.Name]) != Key(e.Value) {
					t.Fatalf("it holds without %v", e)
				}
			}
		}
		if p, err := ParseTags(source); err == nil {
			again, err := ParseTags(Tags(p))
			for name, v := range p {
				if _, isText := v.(string); err != nil || isText && again[name] != v {
					t.Fatalf("%v has become %v, %v", p, again, err)
				}
			}
		}
	})
}
