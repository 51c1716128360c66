package contracttest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go/parser"
	"go/token"
)

func TestEachPackageSaysWhatItIsForAndWhetherItIsOffered(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "./...")
	list.Dir = root(t)
	folders, err := list.Output()
	if err != nil || len(folders) == 0 {
		t.Fatal(err)
	}
	for folder := range strings.Lines(string(folders)) {
		folder = strings.TrimSpace(folder)
		path := filepath.ToSlash(strings.TrimPrefix(folder, list.Dir))
		name, comment := readComment(t, folder)
		offered := slices.Contains([]string{"/sdk", "/wsn", "/broker", "/broker/brokertest"}, path)
		importable := name != "main" && !strings.Contains(path, "/internal/")
		if comment == "" {
			t.Errorf("%s has no package comment", path)
		} else if importable && offered == strings.Contains(comment, "no part of the offered API") {
			t.Errorf("%s is offered: %t, and its comment says otherwise", path, offered)
		}
	}
}

func readComment(t *testing.T, folder string) (name, comment string) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, file := range files {
		parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.PackageClauseOnly|parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if text := parsed.Doc.Text(); text != "" && !strings.HasSuffix(file, ".pb.go") {
			return parsed.Name.Name, strings.Join(strings.Fields(text), " ")
		}
	}
	return "", ""
}
