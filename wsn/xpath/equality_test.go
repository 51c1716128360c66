package xpath_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/xpath"
)

func equalities(t *testing.T, text string, scope xpath.Scope) []xpath.Equality {
	t.Helper()
	e, err := xpath.Compile(text, scope)
	if err != nil {
		t.Fatal(err)
	}
	return e.Equalities()
}

func TestEqualitiesAreFoundInTheFormsThatPeopleWrite(t *testing.T) {
	order := parse(t, sample).Element()
	// Each is shown as what its field has in the sample, and the value that is needed.
	for text, want := range map[string]string{
		"p:item/@id = 'x'": "[a b]=x", "'x' = p:item/@id": "[a b]=x", "@n = 07.0": "[7]=7", "-1 = @n": "[7]=-1", "@n = '07'": "[7]=07",
		"p:item = 1": "[10 2.5]=1", "p:item/@id = 1": "[]=1", "p:item/text() = ' x  y'": "[10 2.5]=x y", "/p:order[@n = 1]": "[7]=1",
		`boolean(//p:order[p:item = "x"])`: "[10 2.5]=x", "//p:item[@id='k' and .='x']": "[a b]=k [10 2.5]=x", "p:item[2][@id='k'] = 3": "[a b]=k [10 2.5]=3",
		"count(*) > 1 and (@n = 1) and not(@n = 2)": "[7]=1", "(a or b) and @n = 1": "[7]=1", "p:item[@id = 'k']/text() > 5": "[a b]=k",
		"string(@n) = 'x'": "[7]=x", "normalize-space(p:item) = 'x'": "[10 2.5]=x", "p:item[/*/@n = 1]": "[7]=1", "*[local-name() = 'item']/@id = 'x'": "[a b]=x",

		"@n = 1 or @n = 2": "", "a and @n = 1 or b": "", "not(@n = 1)": "", "@n != 1": "", "@n = 1 + 1": "", "1 + @n = 1": "", "@n = 1 = false()": "", "(@n = 1) = false()": "",
		"a | @n = 1": "", "a[@n = 1] | b": "", "a[@n = 1] = false()": "", "string(a) = ''": "", "string(a[@n = 1]) != 'x'": "", "count(a[@n = 1]) = 0": "", "-@n = 1": "",
		"a = b": "", "1 = 1": "", "string(a | b) = 'x'": "", strings.Repeat("a/", 1000) + "a = 1": "",
	} {
		var got []string
		for _, e := range equalities(t, text, scope) {
			values, _ := e.Field.Values(order)
			got = append(got, fmt.Sprintf("%v=%v", values, e.Value))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%.80s: got %q, want %q", text, got, want)
		}
	}
}

func TestFieldsAreTheSameWhateverTheirPrefixes(t *testing.T) {
	spaces := xpath.Scope{Namespace: func(prefix string) string { return map[string]string{"p": "urn:1", "q": "urn:1", "r": "urn:2"}[prefix] }}
	key := func(text string, scope xpath.Scope) any { return equalities(t, text, scope)[0].Field.Key }
	if key("p:a/b = 'x'", spaces) != key(`q:a [ "y"=b ]`, spaces) {
		t.Error("one field has two keys")
	}
	seen := map[any]bool{key("a/b = 'x'", xpath.Scope{ElementSpace: "urn:3"}): true}
	for _, text := range strings.Fields("a/b='x' p:a/b='x' r:a/b='x' a/b=1 /a/b='x' //a/b='x' a//b='x' a/@b='x' a/*='x' a/p:*='x' a/text='x' a/text()='x' a/self::b='x'") {
		if seen[key(text, spaces)] {
			t.Errorf("%s has the key of another field", text)
		}
		seen[key(text, spaces)] = true
	}
}

// checkEqualities returns how many there are, if the expression is true.
func checkEqualities(t *testing.T, e *xpath.Expr, text string, at xpath.Node) int {
	if holds, _ := e.Holds(at); !holds {
		return 0
	}
	for _, equality := range e.Equalities() {
		if values, err := equality.Field.Values(at); err == nil && !slices.Contains(values, equality.Value) {
			t.Errorf("%s is true of %s, but %s has no %#v", text, at.AppendXML(nil), equality.Field.Key.Value(), equality.Value)
		}
	}
	return len(e.Equalities())
}

// condition is rich in equalities, and in what only looks like one.
func (g *generator) condition(depth int) (text string) {
	forms := "F = L,L = F,F != L,F > L,string(F) = L,normalize-space(F) = L,F = L + 1,-F = L,F | F = L,F = F,F = -1"
	if depth > 0 {
		forms = "F = L,C and C,C and C,C or C,(C),boolean(C),not(C),C = false(),//*[C],*[C][1],*[C] = L,*[C] != L,*[C] = false()," +
			"*[C] | *,string(*[C]) = L,string(*[C]),string(*[C]) != L,(*[C])/@v = L,count(*[C]) = 0,//*[C]/.. < L"
	}
	for _, c := range g.pick(forms) {
		switch c {
		case 'C':
			text += g.condition(depth - 1)
		case 'F':
			text += g.pick("@v,//@v,//@p:v,.,//text(),*/@n,none," + g.path(0))
		case 'L':
			text += g.pick("1,2,3,03.50,'1','x','x y','y',' y ',' 3 ','3',''")
		default:
			text += string(c)
		}
	}
	return text
}

func TestAnExpressionIsTrueOnlyWhereItsEqualitiesHold(t *testing.T) {
	g, checked := &generator{Rand: rand.New(rand.NewPCG(1, 2))}, 0
	for range 50 {
		g.elements = 0
		at := parse(t, `<a xmlns:p="urn:o" v="1">`+g.element(2)+g.element(1)+"</a>").Element()
		for range 200 {
			text := g.condition(g.IntN(4))
			e, err := xpath.Compile(text, scope)
			if err != nil {
				t.Fatal(err)
			}
			checked += checkEqualities(t, e, text, at)
		}
	}
	if checked < 200 {
		t.Errorf("only %d equalities were checked", checked)
	}
}

func FuzzEqualities(f *testing.F) {
	for _, text := range []string{"boolean(//p:item[@id='a' and 10 = .]) and (@n > 1)", "normalize-space(/*/child::p:item[2]) = '2.5' or -1 = a", "string(/) != '' and / = /"} {
		f.Add(text, sample)
	}
	f.Fuzz(func(t *testing.T, text, doc string) {
		e, err := xpath.Compile(text, scope)
		if d, docErr := xpath.Parse([]byte(doc)); err == nil && docErr == nil {
			checkEqualities(t, e, text, d.Element())
		}
	})
}
