// Notices prints the licences of what is linked into belfry, which must go wherever the binary does.
// It runs at the top of the checkout:
//
//	go run ./cmd/internal/notices linux amd64
//
// Libraries for this classify the texts too, which takes a large database and is not needed.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const preface = `Belfry's binary includes Go's runtime and standard library, and the Go modules that are named below.
None is changed. "go mod download MODULE@VERSION" fetches the source of each.
`

// linked is what "go list" says of a package. Those of the standard library have no module.
type linked struct {
	Dir, Root string
	Module    *module
}

type module struct {
	Path, Version, Dir string
	Main               bool
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "notices: name a system and an architecture, as in: linux amd64")
		os.Exit(2)
	}
	packages, err := list(os.Args[1], os.Args[2])
	if err == nil {
		err = write(os.Stdout, packages)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "notices:", err)
		os.Exit(1)
	}
}

func list(system, arch string) (packages []linked, err error) {
	command := exec.Command("go", "list", "-deps", "-json=Dir,Root,Module", "./cmd/belfry")
	command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	listed, err := command.Output()
	for decoder := json.NewDecoder(strings.NewReader(string(listed))); err == nil && decoder.More(); {
		packages = append(packages, linked{})
		err = decoder.Decode(&packages[len(packages)-1])
	}
	return packages, err
}

// write prints each text once, under the names of all that it covers.
func write(w io.Writer, packages []linked) error {
	var texts []string
	covered := map[string][]string{}
	for _, p := range packages {
		name, top := "Go", p.Root
		if p.Module != nil {
			if p.Module.Main {
				continue
			}
			name, top = p.Module.Path+"@"+p.Module.Version, p.Module.Dir
		}
		found, err := licences(p.Dir, top)
		if err != nil {
			return err
		} else if len(found) == 0 && p.Module != nil { // some systems' Go lacks its own, but has the same text in what it vendors
			return fmt.Errorf("%s has no licence", name)
		}
		for _, text := range found {
			if covered[text] == nil {
				texts = append(texts, text)
			}
			if !slices.Contains(covered[text], name) {
				covered[text] = append(covered[text], name)
			}
		}
	}
	all, rule := []string{preface}, strings.Repeat("=", 80)
	for _, text := range texts {
		all = append(all, rule, strings.Join(covered[text], "\n"), rule, "", text, "")
	}
	_, err := io.WriteString(w, strings.Join(all, "\n"))
	return err
}

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)(-[a-z0-9]+|\.(md|txt|libyaml))*$`)

// licences reads those of each folder from dir up to top, since a package that came from elsewhere may have its own.
func licences(dir, top string) (texts []string, err error) {
	for ; strings.HasPrefix(dir, top); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && licenceName.MatchString(entry.Name()) {
				text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
				if err != nil {
					return nil, err
				}
				texts = append(texts, strings.Trim(string(text), "\r\n"))
			}
		}
	}
	return texts, nil
}
