package xpath_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/belfry-mq/belfry/wsn"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

const sample = `<?first a?><o:order xmlns:o="urn:o" xmlns:x="urn:x" xml:lang="en-GB" n="7"><!--note-->` +
	`<o:item id="a" xml:id="k">1<![CDATA[0]]></o:item><o:item id="b"> 2.5 </o:item><div xmlns="urn:d"><mod xmlns="">é😀z</mod></div><x:and/></o:order>`

var scope = xpath.Scope{Namespace: func(prefix string) string { return map[string]string{"p": "urn:o", "f": "urn:f"}[prefix] }}

func parse(t testing.TB, doc string) *xpath.Document {
	t.Helper()
	d, err := xpath.Parse([]byte(doc))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func evaluate(text string, scope xpath.Scope, at xpath.Node, env xpath.Env) (xpath.Value, error) {
	e, err := xpath.Compile(text, scope)
	if err != nil {
		return nil, err
	}
	return e.Evaluate(at, env)
}

// These are the corners that xmllint gets wrong, or that generated expressions seldom reach.
func TestCorners(t *testing.T) {
	order := parse(t, sample).Element()
	for text, want := range map[string]string{
		"count(p:*)": "2", "count(item)": "0", "sum(p:item)": "12.5", "count(p:item/text())": "2", "name(/node())": "first",
		"string(*[4]/preceding-sibling::*/@id)": "a", "*[4]/preceding-sibling::*[2]/@id": "b", "(*[4]/preceding::*)[2]/@id": "b",
		"count(@n/following::*)": "5", "count(p:item[2]/@id/preceding::node())": "4", "name(@n/..)": "o:order",
		"count(namespace::*)": "3", "count(//mod/namespace::*)": "3", "namespace::x": "urn:x", "name(namespace::x/..)": "o:order",
		"id('none k')/@id": "a", "lang('EN')": "true", "p:item[lang('en-g')]": "", "/processing-instruction('first')": "a",
		"//mod div 2": "NaN", "@n mod 4*2": "6", "count(* | *) * 2": "8", "@n -1": "6", "@n-1": "", "--1": "1", "- - -1": "-1", "5 mod -2": "1",
		"1 div 0": "Infinity", "-1 div 0": "-Infinity", "-0": "0", "1 div round(-0.4)": "-Infinity", "round(2.5) + round(-2.5)": "1",
		"round(0.49999999999999994)": "0", "0.1 + 0.2": "0.30000000000000004", "1000000 * 1000000 * 1000000 * 1000": "1000000000000000000000",
		"number('1e3')": "NaN", "number('+1')": "NaN", "number(' -.5 ')": "-0.5", "number('-')": "NaN", "5.": "5",
		"substring('12345', 1.5, 2.6)": "234", "substring('12345', 0 div 0)": "", "substring('12345', -42, 1 div 0)": "12345",
		"substring('12345', -1 div 0, 1 div 0)": "", "substring(//mod, 2, 1)": "😀", "string-length(//mod)": "3",
		"translate('--aab--', 'aba-', 'AB')": "AAB", "substring-after('ab', '')": "ab", "normalize-space(' a \u00a0\n b ')": "a \u00a0 b",
		"p:item = 10 and p:item != 10": "true", "none = none or none != none": "false", "p:item > p:item": "true", "none = false()": "true",
		"1 < 2 < 3": "true", "3 > 2 > 1": "false", "'a' = true()": "true", "0 div 0 != 0 div 0": "true", "child :: p:item [ 1 ] / @ id": "a",
	} {
		if got, err := evaluate(text, scope, order, xpath.Env{}); err != nil || xpath.String(got) != want {
			t.Errorf("%s: got %v, %v, want %q", text, got, err, want)
		}
	}
}

func TestInvalidExpressionsAreRefusedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"": "ends too soon", "1 2": `character 3: unexpected "2"`, "//i]": `unexpected "]"`, "a[": "ends too soon", "a[1": `expected "]"`,
		"count(1)": "character 7: a node-set", "1|a": "node-set", "'a'/b": "node-set", "1[1]": "node-set", "sum('a')": "node-set",
		"p:count(a)": "no function {urn:o}count()", "matches(a, 'b')": "no function", "not()": "0 arguments", "true(1)": "1 arguments",
		"concat(1,)": `unexpected ")"`, "z:a": `"z" is not declared`, "$v": "not declared", "$": "must follow", "p:": "must follow",
		"'a": "never closed", "sideways::a": "no axis", "a/": "expected a name", "//": "expected a name", ".[1]": "unexpected", "a b": "unexpected",
		"1e3": "unexpected", "a == b": "unexpected", "a && b": "unexpected", "*:a": "unexpected", "text(1)": "expected", "a/count(b)": "expected a name",
		strings.Repeat("(", 300): "nest deeper",
	} {
		if _, err := xpath.Compile(text, scope); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", text, err, want)
		}
	}
}

func TestVariablesAndExtensionFunctions(t *testing.T) {
	other, errUnset := parse(t, "<a><b>1</b><b>2</b></a>").Element(), errors.New("unset")
	values := map[string]xpath.Value{"doc": xpath.NodeSet{other, other}, "n": 2.0, "odd": 2}
	scope := scope
	scope.Variable = func(wsn.Name) bool { return true }
	scope.Functions = map[wsn.Name]xpath.Function{{Space: "urn:f", Local: "tag"}: {MaxArgs: 1,
		Call: func(_ xpath.Env, at xpath.Node, args []xpath.Value) (xpath.Value, error) {
			return at.Name().Local + strings.Repeat("!", len(args)), nil
		}}}
	env := xpath.Env{Variable: func(name wsn.Name) (xpath.Value, error) {
		if v, ok := values[name.Local]; ok {
			return v, nil
		}
		return nil, errUnset
	}}
	for text, want := range map[string]string{
		"$doc/b[$n]": "2", "count($doc | . | $doc/b)": "4", "concat(f:tag(), f:tag(1))": "orderorder!", "false() and $unset": "false",
		"$unset": "unset", "$n/a": `"2" is used as a node-set, and is none`, "$odd": "a int is no value in XPath",
	} {
		got, err := evaluate(text, scope, parse(t, sample).Element(), env)
		if err != nil {
			got = err.Error()
		}
		if xpath.String(got) != want {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

func TestTheBudgetStopsCostlyExpressionsAndNotOrdinaryOnes(t *testing.T) {
	root := parse(t, "<a>"+strings.Repeat("<b c='1'>some text</b>", 20_000)+"</a>").Root()
	for text, costly := range map[string]bool{
		"count(//b[@c = 1 and contains(., 'text')]) + count(//@c)": false, "//b = //@c or //b < //@c": false,
		"//b[@c = following-sibling::b[1]/@c or preceding::b[ 2 ]]": false, "//b[@c = //b[1]/@c]": false,
		"//b[../b[../b]]": true, "//b/following::b": true, "//b[contains(/, 'x')]": true, "//b[id('x')]": true,
	} {
		if _, err := evaluate(text, scope, root, xpath.Env{}); errors.Is(err, xpath.ErrBudget) != costly {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestGoroutinesCanShareAnExpressionAndADocument(t *testing.T) {
	e, _ := xpath.Compile("sum((//p:item | //p:item)[. > 1])", scope)
	root := parse(t, sample).Root()
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			for range 200 {
				if got, err := e.Evaluate(root, xpath.Env{}); got != 12.5 {
					t.Errorf("got %v, %v", got, err)
				}
			}
		})
	}
	running.Wait()
}

func FuzzEvaluate(f *testing.F) {
	for _, text := range []string{"//p:item[@id='a'][last()]/..|/", "-sum(//@*) mod 2 >= substring(., 2)", "namespace::*/preceding::node()", "id(.)"} {
		f.Add(text, sample)
	}
	f.Fuzz(func(t *testing.T, text, doc string) {
		d, err := xpath.Parse([]byte(doc))
		if err != nil {
			return
		}
		// Written out and read again, a document gives the same answers.
		first, err1 := evaluate(text, scope, d.Element(), xpath.Env{})
		second, err2 := evaluate(text, scope, parse(t, string(d.Root().AppendXML(nil))).Element(), xpath.Env{})
		if err1 == nil && err2 == nil && !strings.Contains(text, "namespace") && xpath.String(first) != xpath.String(second) {
			t.Errorf("got %q, and then %q", xpath.String(first), xpath.String(second))
		}
	})
}

func BenchmarkFilter(b *testing.B) {
	doc := []byte(`<o:order xmlns:o="urn:o">` + strings.Repeat(`<o:item name="widget" price="12.5">some text</o:item>`, 18) + "</o:order>")
	e, _ := xpath.Compile("boolean(//p:item[@name = 'gadget' and @price > 10])", scope)
	b.Run("tree", func(b *testing.B) {
		for b.Loop() {
			_, _ = xpath.Parse(doc)
		}
	})
	b.Run("evaluate", func(b *testing.B) {
		for root := parse(b, string(doc)).Root(); b.Loop(); {
			_, _ = e.Evaluate(root, xpath.Env{})
		}
	})
}
