package xml_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/xml"
)

var splinters = append(strings.Fields(`< > </ /> & ; &amp; &#9; &#1; &#x10FFFF; &#x110000; " ' = : :: - -- ]]> <![CDATA[ <!-- --> <? ?> <b> </b> <b/>
	xml xmlns xmlns: p: q: xmlns:p="urn:p" b="1" p:b="1" é · × 1 .`), " ", "\n", "\t", "\x0b", "\xc3", "\xed\xa0\x80", "\uFFFF")

func mutate(doc string, random *rand.Rand) string {
	for range 1 + random.IntN(2) {
		from := random.IntN(len(doc) + 1)
		to := min(len(doc), from+random.IntN(2)*random.IntN(6))
		insert := splinters[random.IntN(len(splinters))]
		if random.IntN(4) == 0 {
			insert = ""
		}
		doc = doc[:from] + insert + doc[to:]
	}
	return doc
}

// xmllint's complaints, less those about the syntax of namespace names, which
// no processor is bound to check.
var (
	complaint = regexp.MustCompile(`(?m)^(\d+):\d+: (?:parser|namespace) error : (.*)`)
	aboutURIs = regexp.MustCompile(`^xmlns(:\S+)?: '`)
)

func TestVerdictsAgreeWithXmllint(t *testing.T) {
	xmllint, dir := schematest.Program(t, "xmllint"), t.TempDir()
	random := rand.New(rand.NewPCG(1, 1))
	docs := slices.Concat(wellFormed, slices.Sorted(maps.Keys(illFormed)))
	// The XML declaration is left whole: xmllint guesses at broken ones.
	seeds := slices.Concat(wellFormed[2:], []string{notify, "<!-- c --><?p d?><a\n/>\n<!---->"})
	for range 8000 {
		docs = append(docs, mutate(seeds[random.IntN(len(seeds))], random))
	}
	cmd := exec.CommandContext(t.Context(), xmllint, "--noout", "--nonet")
	cmd.Dir = dir
	for i, doc := range docs {
		cmd.Args = append(cmd.Args, fmt.Sprint(i))
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(doc), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, _ := cmd.CombinedOutput() // it fails, since many of them do
	refused := map[string]string{}
	for _, match := range complaint.FindAllStringSubmatch(string(out), -1) {
		if !aboutURIs.MatchString(match[2]) {
			refused[match[1]] = match[2]
		}
	}
	for i, doc := range docs {
		_, err := xml.Root([]byte(doc))
		if theirs := refused[fmt.Sprint(i)]; (err == nil) != (theirs == "") {
			t.Errorf("%q: we say %v, and xmllint %q", doc, err, theirs)
		}
	}
	if n := len(refused); n < len(docs)/2 || n > len(docs)*9/10 {
		t.Errorf("%d of %d were refused, which tests little", n, len(docs))
	}
}
