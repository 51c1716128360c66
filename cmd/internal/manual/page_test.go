//go:build unix

// Package manual tests the README and the pages in docs: their commands work, and their links lead somewhere.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode  = regexp.MustCompile("`([^`\n]+)`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// page is a Markdown file, named by its path from the root.
type page struct{ name, text string }

func pages(t *testing.T) (all []page) {
	names, _ := filepath.Glob(root + "/docs/*.md") // the pattern is valid
	for _, name := range append(names, root+"/README.md") {
		text, err := os.ReadFile(name)
		check(t, err)
		all = append(all, page{strings.TrimPrefix(name, root+"/"), string(text)})
	}
	return all
}

func (p page) blocks(language string) (blocks []string) {
	for _, match := range fenced.FindAllStringSubmatch(p.text, -1) {
		if match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }

// anchors are those that GitHub makes of the headings.
func (p page) anchors() (anchors []string) {
	for _, title := range captures(heading, p.prose()) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-"))
	}
	return anchors
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinksResolve(t *testing.T) {
	anchors, inReadme := map[string][]string{}, map[string]bool{"README.md": true}
	for _, p := range pages(t) {
		anchors[p.name] = p.anchors()
	}
	for _, p := range pages(t) {
		for _, target := range captures(link, inlineCode.ReplaceAllString(p.prose(), "")) {
			if strings.Contains(target, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(target, "#")
			name := p.name
			if file != "" {
				name = filepath.Join(filepath.Dir(p.name), file)
			}
			if _, err := os.Stat(filepath.Join(root, name)); err != nil || anchor != "" && !slices.Contains(anchors[name], anchor) {
				t.Errorf("%s links to %s, which does not exist", p.name, target)
			}
			inReadme[name] = inReadme[name] || p.name == "README.md"
		}
	}
	for name := range anchors {
		if !inReadme[name] {
			t.Errorf("the README has no link to %s", name)
		}
	}
}
