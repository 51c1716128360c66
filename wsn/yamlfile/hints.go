package yamlfile

import (
	"regexp"
	"sort"
	"strings"
)

// Hint is what to say about a line that the YAML parser has refused.
type Hint struct {
	Line *regexp.Regexp
	Say  string
}

var (
	errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	usualHints  = []Hint{
		{regexp.MustCompile(`^[ -]*\t`), "indent with spaces, since YAML allows no tabs there"},
		{regexp.MustCompile(`(^|[\s\[,])\{[^{}\s]+\}[^\s,\]}]`), `put a topic that begins with "{" in quotes, as in "{urn:plant}alarms"`},
		{regexp.MustCompile(`(^|[\s{,])@|[\s\[,]\*(\W|$)`), `put text that begins with "@" or "*" in quotes`},
	}
)

// syntaxError finds the line at fault, given what the parser had read when it
// gave up. The parser names no line, or the one before the enclosing block,
// so this looks for the shortest start of the file that fails in the same way.
func syntaxError(read string, err error, hints []Hint) error {
	lines := strings.SplitAfter(read, "\n")
	fails := func(last int) bool {
		_, again := decode(strings.NewReader(strings.Join(lines[:last+1], "")))
		return again != nil && again.Error() == err.Error()
	}
	from := max(len(lines)-64, 0) // nearly always, which saves parsing a large file many times
	if fails(from) {
		from = 0
	}
	at := from + sort.Search(len(lines)-1-from, func(i int) bool { return fails(from + i) })
	cause := "this is not valid YAML (" + errorPrefix.ReplaceAllString(err.Error(), "") + ")"
	for _, hint := range hints {
		if hint.Line.MatchString(lines[at]) {
			return ErrorAt(at+1, "%.200s: %s", cause, hint.Say)
		}
	}
	for line := max(at-1, 0); line <= at; line++ { // the parser takes it for text, and fails a line later
		if strings.ContainsRune(lines[line], '\u00A0') {
			return ErrorAt(line+1, "%.200s: replace the no-break space (U+00A0) with a plain one", cause)
		}
	}
	return ErrorAt(at+1, "%.200s", cause)
}

// Nearest returns the one of names that takes the fewest edits to reach, or that
// has name in it. Case and the kind of dash do not count.
func Nearest(name string, names []string) (nearest string) {
	fold := strings.NewReplacer("_", "-", " ", "-", ".", "-")
	name = strings.Trim(fold.Replace(strings.ToLower(name[:min(len(name), 80)])), "-")
	least := 0
	for _, candidate := range names {
		other := fold.Replace(strings.ToLower(candidate))
		cost := 2 * edits(name, other)
		if len(name) > 2 && (strings.Contains(other, name) || strings.HasPrefix(name, other+"-")) {
			cost = min(cost, 5)
		}
		if nearest == "" || cost < least {
			nearest, least = candidate, cost
		}
	}
	return nearest
}

// edits is Levenshtein's distance.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
