// Dist builds a release into dist/: an archive for each target, a Debian package for each
// Linux one, and their checksums. "make dist" runs it, at the top of the checkout.
package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const dist = "dist"

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// A release takes nothing from the clock, the user or the checkout's path, so a commit always gives the same bytes.
type release struct {
	version   string
	time      time.Time // the commit's
	documents []file
	scratch   string // a folder for the binaries
	checksums bytes.Buffer
}

// A file goes from source, on this machine, to name in an archive.
type file struct {
	source, name string
	mode         fs.FileMode
}

func main() {
	version := flag.String("version", "", "the release's version, such as 1.2.0 or 1.2.0-rc1 (default: from git)")
	flag.Parse()
	targets := slices.Compact(slices.Sorted(slices.Values(flag.Args())))
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := run(*version, targets); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(version string, targets []string) error {
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("the target %q is none of %s", target, strings.Join(allTargets, ", "))
		}
	}
	r, err := describe(version)
	if err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "belfry-dist"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	if err := os.RemoveAll(dist); err != nil {
		return err
	}
	if err := os.Mkdir(dist, 0o755); err != nil {
		return err
	}
	for _, target := range targets {
		system, arch, _ := strings.Cut(target, "/")
		if err := r.pack(system, arch); err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
	}
	return os.WriteFile(filepath.Join(dist, "SHA256SUMS"), r.checksums.Bytes(), 0o644)
}

func (r *release) pack(system, arch string) error {
	binary, err := r.compile(system, arch)
	if err != nil {
		return err
	}
	notices, err := r.notices(system, arch)
	if err != nil {
		return err
	}
	folder := fmt.Sprintf("belfry_%s_%s_%s", r.version, system, arch)
	extension, archive := ".tar.gz", writeTar
	if system == "windows" {
		extension, archive = ".zip", writeZip
	}
	documents := append([]file{notices}, r.documents...)
	err = r.save(folder+extension, func(w io.Writer) error { return archive(w, folder, append([]file{binary}, documents...), r.time) })
	if err != nil || system != "linux" {
		return err
	}
	name := fmt.Sprintf("belfry_%s_%s.deb", debianVersion(r.version), arch)
	return r.save(name, func(w io.Writer) error { return r.writeDeb(w, binary, documents, arch) })
}

// compile is cheap to repeat, since Go leaves a binary that is up to date.
func (r *release) compile(system, arch string) (file, error) {
	name := "belfry"
	if system == "windows" {
		name += ".exe"
	}
	path := filepath.Join(r.scratch, system, arch, name)
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path,
		"-ldflags", "-s -w -X github.com/belfry-mq/belfry/broker.release="+r.version, "./cmd/belfry")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	_, err := output(build)
	return file{path, name, 0o755}, err
}

// notices collects the licences of the libraries in a target's binary.
func (r *release) notices(system, arch string) (file, error) {
	const name = "NOTICES"
	text, err := output(exec.Command("go", "run", "./cmd/internal/notices", system, arch))
	return file{filepath.Join(r.scratch, name), name, 0o644}, cmp.Or(err, place(r.scratch, name, text, 0o644))
}

// save makes a file in dist, and notes its checksum.
func (r *release) save(name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dist, name), content.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content.Bytes()), name)
	fmt.Println("dist/" + name)
	return nil
}

func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", command.Args[0], command.Args[1], err)
	}
	return string(text), nil
}
