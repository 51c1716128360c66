package xpath_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/xpath"
)

// generator makes documents and expressions. It keeps clear of where libxml2 is
// known to depart from the standard, which TestCorners covers: it never turns a
// fraction into text, does not go sideways from an attribute, and puts no text
// after an element that has children, which libxml2 sorts before those.
type generator struct {
	*rand.Rand
	elements int
}

func (g *generator) pick(choices string) string {
	list := strings.Split(choices, ",")
	return list[g.IntN(len(list))]
}

func (g *generator) element(depth int) string {
	g.elements++
	name := g.pick("a,b,c,p:a,p:b")
	text := fmt.Sprintf(`<%s n="%d"%s>`, name, g.elements, g.pick(`,, v="1", v="x", p:v="2" v=" 3 ", xml:lang="en-US"`))
	for range g.IntN(3) {
		text += g.pick("1,2,3.5,x, y ,x y,&amp;,<!--1-->,<?t 2?>")
	}
	for range depth * (1 + g.IntN(3)) / 2 {
		text += g.element(depth - 1)
		if depth == 1 {
			text += g.pick(",1,x,<!--2-->")
		}
	}
	return text + "</" + name + ">"
}

func (g *generator) path(depth int) string {
	text := g.pick(",,/,//,//,.//,//*/")
	for i := range 1 + g.IntN(2) {
		if i > 0 {
			text += g.pick("/,/,//")
		}
		if g.IntN(8) == 0 {
			text += g.pick(".,..")
			continue
		}
		text += g.pick(",,,self::,parent::,ancestor::,ancestor-or-self::,descendant::,descendant-or-self::,"+
			"following::,preceding::,following-sibling::,preceding-sibling::") + g.pick("*,*,*,a,b,p:a,p:*,node(),node(),text(),comment(),processing-instruction()")
		for depth > 0 && g.IntN(3) == 0 {
			text += "[" + g.expand(g.pick("1,2,last(),last() - 1,position() > 1,position() mod 2 = 0,B,B,N"), depth-1) + "]"
		}
	}
	return text
}

// forms has the productions of node-sets, booleans, numbers, whole numbers, strings and any value.
var forms = map[byte][2]string{
	'N': {"P;P;P/@v;P/@*;@n;.", "P;P;P | P;(P | P)[2];(P)[last()];(P)[B]/*;P/@*"},
	'B': {"true();false();@v;lang('en')", "(V) = (V);(V) != (V);(V) < (V);(V) >= (V);(N) = (N);(N) != (S);(B) and (B);(B) or (B);not(V);contains(S, S);starts-with(S, S)"},
	'F': {"0.5;3;2.25", "(V) + (F);(F) - (V);(F) * (F);(F) div (F);(I) mod (I);-(V);sum(N);number(V);round(F);floor(F);ceiling(F);I"},
	'I': {"0;1;2;7", "count(N);string-length(S);(I) + (I)"},
	'S': {"'x';'';'1';' y ';name()", "string(N);string(B);string(I);concat(S, N);substring(S, F);substring(S, F, F);substring-before(S, S);" +
		"substring-after(S, S);normalize-space(S);translate(S, 'x1 ', 'y2');name(N);local-name(N);namespace-uri(N)"},
	'V': {"N;B;F;S", "N;N;B;F;S"},
}

func (g *generator) expand(form string, depth int) (text string) {
	for _, c := range []byte(form) {
		if choices, ok := forms[c]; ok {
			list := strings.Split(choices[min(max(depth, 0), 1)], ";")
			text += g.expand(list[g.IntN(len(list))], depth-1)
		} else if c == 'P' {
			text += g.path(depth)
		} else {
			text += string(c)
		}
	}
	return text
}

func TestResultsAgreeWithXmllint(t *testing.T) {
	xmllint, file := schematest.Program(t, "xmllint"), filepath.Join(t.TempDir(), "doc.xml")
	compared, telling := 0, 0
	for seed := range uint64(40) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		doc := `<r xmlns:p="urn:o">` + g.element(3) + g.element(2) + "</r>"
		if err := os.WriteFile(file, []byte(doc), 0o600); err != nil {
			t.Fatal(err)
		}
		var expressions []string
		for len(expressions) < 300 {
			// The shell cuts long commands and long strings short.
			form := []string{"boolean(B)", "F", "substring(S, 1, 30)", "count(N)", "sum((N)/ancestor-or-self::*[1]/@n)", "string((N)[2]/../@n)"}[len(expressions)%6]
			if text := g.expand(form, 3); len(text) < 350 {
				expressions = append(expressions, text)
			}
		}
		cmd := exec.CommandContext(t.Context(), xmllint, "--shell", file)
		cmd.Stdin = strings.NewReader("setns p=urn:o\ncd /r/*[1]\nxpath " + strings.Join(expressions, "\nxpath ") + "\n")
		out, err := cmd.CombinedOutput()
		answers := strings.Split(string(out), "Object is a ")[1:]
		if err != nil || len(answers) != len(expressions) {
			t.Fatalf("%d answers, %v:\n%s", len(answers), err, out)
		}
		start, _ := evaluate("/r/*[1]", scope, parse(t, doc).Root(), xpath.Env{})
		for i, text := range expressions {
			line, _, _ := strings.Cut(answers[i], "\n")
			_, theirs, _ := strings.Cut(line, " : ")
			ours, err := evaluate(text, scope, start.(xpath.NodeSet)[0], xpath.Env{Steps: 1e8})
			if err != nil || !agree(ours, theirs) {
				t.Fatalf("%s\nin %s\nwe say %#v, %v, and xmllint %q", text, doc, ours, err, theirs)
			}
			if compared++; xpath.Boolean(ours) {
				telling++
			}
		}
	}
	if telling < compared/3 {
		t.Errorf("only %d of %d results were not empty", telling, compared)
	}
}

func agree(ours xpath.Value, theirs string) bool {
	number, isNumber := ours.(float64)
	if !isNumber || math.IsNaN(number) || math.IsInf(number, 0) {
		return xpath.String(ours) == theirs
	}
	their, err := strconv.ParseFloat(theirs, 64)
	return err == nil && math.Abs(their-number) <= 1e-5*math.Abs(number) // it prints six digits
}
