package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// versionForm allows what suits a file's name, the linker's flags and, after debianVersion, dpkg.
var versionForm = regexp.MustCompile(`^[0-9][0-9A-Za-z]*([.+-][0-9A-Za-z]+)*$`)

// describe asks git about the release. An empty version is taken from there too.
func describe(version string) (*release, error) {
	head, err := git("log", "-1", "--no-show-signature", "--format=%ct %H")
	if err != nil {
		return nil, err
	}
	stamp, commit, _ := strings.Cut(head, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		return nil, err
	}
	r := &release{time: time.Unix(seconds, 0).UTC()}
	if version == "" {
		description, err := git("describe", "--tags", "--match=v[0-9]*", "--long", "--always", "--dirty")
		if err != nil {
			return nil, err
		}
		version = versionOf(description, commit, r.time)
	}
	r.version = strings.TrimPrefix(version, "v")
	if !versionForm.MatchString(r.version) {
		return nil, fmt.Errorf("%q is no version such as 1.2.0 or 1.2.0-rc1", version)
	}
	// Only tracked files, so that no secret or draft that lies among them is shipped.
	names, err := git("ls-files", "-z", "README.md", "LICENSE", "docs")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		r.documents = append(r.documents, file{name, name, 0o644})
	}
	return r, err
}

var afterTag = regexp.MustCompile(`^v(.+)-([0-9]+)-g[0-9a-f]+$`)

// versionOf turns what "git describe" says into the tag, or else into a version that sorts after it, by time.
func versionOf(description, commit string, at time.Time) string {
	description, dirty := strings.CutSuffix(description, "-dirty")
	tag := "0.0.0"
	if parts := afterTag.FindStringSubmatch(description); parts != nil {
		tag = parts[1]
		if parts[2] == "0" && !dirty {
			return tag
		}
	}
	version := fmt.Sprintf("%s+%s.%.7s", tag, at.Format("20060102150405"), commit)
	if dirty {
		version += ".dirty"
	}
	return version
}

// debianVersion makes 1.2.0-rc1 sort before 1.2.0: to dpkg, a hyphen would begin a later revision.
func debianVersion(version string) string { return strings.ReplaceAll(version, "-", "~") }

func git(args ...string) (string, error) {
	text, err := output(exec.Command("git", args...))
	return strings.TrimSpace(text), err
}
