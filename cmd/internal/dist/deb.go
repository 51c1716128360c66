package main

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	debian        = "cmd/internal/dist/debian/"
	configuration = "etc/belfry/belfry.yaml"
	control       = `Package: belfry
Version: %s
Architecture: %s
Installed-Size: %d
Section: net
Priority: optional
Maintainer: Belfry maintainers <maintainers@belfry.invalid>
Depends: adduser
Recommends: ca-certificates
Description: durable WS-Notification broker
 Subscriptions, PullPoints and waiting messages survive a crash or a power cut.
 Belfry runs alone, as a cluster, or as an overlay of clusters.
`
)

// writeDeb lays the package out in a folder, for dpkg-deb.
func (r *release) writeDeb(w io.Writer, binary file, documents []file, arch string) error {
	files, err := r.completions()
	if err != nil {
		return err
	}
	files = append(files, file{binary.source, "usr/bin/belfry", binary.mode}, file{debian + "belfry.yaml", configuration, 0o644},
		file{debian + "belfry.service", "usr/lib/systemd/system/belfry.service", 0o644}, file{"LICENSE", "usr/share/doc/belfry/copyright", 0o644})
	for _, f := range documents {
		files = append(files, file{f.source, "usr/share/doc/belfry/" + f.name, f.mode})
	}
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		files = append(files, file{debian + script, "DEBIAN/" + script, 0o755})
	}
	root, sums, size := filepath.Join(r.scratch, "debian-"+arch), "", 0
	for _, f := range files {
		content, err := os.ReadFile(f.source)
		if err := cmp.Or(err, place(root, f.name, string(content), f.mode)); err != nil {
			return err
		}
		if size += len(content); strings.HasPrefix(f.name, "usr/") {
			sums += fmt.Sprintf("%x  %s\n", md5.Sum(content), f.name)
		}
	}
	err = cmp.Or(place(root, "DEBIAN/md5sums", sums, 0o644), place(root, "DEBIAN/conffiles", "/"+configuration+"\n", 0o644),
		place(root, "DEBIAN/control", fmt.Sprintf(control, debianVersion(r.version), arch, size>>10), 0o644))
	if err != nil {
		return err
	}

	build := exec.Command("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, root+".deb")
	build.Env = append(os.Environ(), fmt.Sprint("SOURCE_DATE_EPOCH=", r.time.Unix()))
	if _, err := output(build); err != nil {
		return err
	}
	content, err := os.ReadFile(root + ".deb")
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// place writes a file below root, and gives it and its folders their modes whatever the umask is.
func place(root, name, content string, mode fs.FileMode) error {
	path := filepath.Join(root, name)
	err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
	for err == nil && path != root {
		path = filepath.Dir(path)
		err = os.Chmod(path, 0o755)
	}
	return err
}

// completions has a binary for this machine write the shells' scripts, which are the same for every target.
func (r *release) completions() (files []file, err error) {
	binary, err := r.compile(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	for _, shell := range [][2]string{
		{"bash", "usr/share/bash-completion/completions/belfry"},
		{"fish", "usr/share/fish/vendor_completions.d/belfry.fish"},
		{"zsh", "usr/share/zsh/vendor-completions/_belfry"},
	} {
		script, err := output(exec.Command(binary.source, "completion", shell[0]))
		if err := cmp.Or(err, place(r.scratch, shell[0], script, 0o644)); err != nil {
			return nil, err
		}
		files = append(files, file{filepath.Join(r.scratch, shell[0]), shell[1], 0o644})
	}
	return files, nil
}
