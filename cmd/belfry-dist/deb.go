package main

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
)

const summary = `durable WS-Notification broker
Subscriptions, PullPoints and waiting messages survive a crash or a power cut.
Belfry runs alone, as a cluster, or as an overlay of clusters.`

func (r *release) writeDeb(w io.Writer, binary file, arch string) error {
	contents, err := r.completions()
	if err != nil {
		return err
	}
	configuration := content("debian/belfry.yaml", "/etc/belfry/belfry.yaml", 0o644)
	configuration.Type = files.TypeConfig
	contents = append(contents, configuration,
		content(binary.source, "/usr/bin/belfry", binary.mode),
		content("debian/belfry.service", "/usr/lib/systemd/system/belfry.service", 0o644),
		content(filepath.Join(checkout, "LICENSE"), "/usr/share/doc/belfry/copyright", 0o644))
	for _, f := range r.documents {
		contents = append(contents, content(f.source, "/usr/share/doc/belfry/"+f.name, f.mode))
	}
	return deb.Default.Package(&nfpm.Info{
		Name: "belfry", Version: debianVersion(r.version), Platform: "linux", Arch: arch, Section: "net",
		Maintainer: "Belfry maintainers <maintainers@belfry.invalid>", Description: summary,
		MTime: r.time, DisableGlobbing: true,
		Overridables: nfpm.Overridables{
			Contents: contents, Depends: []string{"adduser"}, Recommends: []string{"ca-certificates"},
			Scripts: nfpm.Scripts{PostInstall: "debian/postinst", PreRemove: "debian/prerm", PostRemove: "debian/postrm"},
			Deb:     nfpm.Deb{Compression: "gzip:6"}, // 9 takes far longer, for little
		},
	}, w)
}

func content(source, destination string, mode os.FileMode) *files.Content {
	return &files.Content{Source: source, Destination: destination, FileInfo: &files.ContentFileInfo{Mode: mode}}
}

// completions has a binary for this machine write the shells' scripts, which are the same for every target.
func (r *release) completions() (contents files.Contents, err error) {
	binary, err := r.compile(runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	for shell, destination := range map[string]string{
		"bash": "/usr/share/bash-completion/completions/belfry",
		"fish": "/usr/share/fish/vendor_completions.d/belfry.fish",
		"zsh":  "/usr/share/zsh/vendor-completions/_belfry",
	} {
		script, err := output(exec.Command(binary.source, "completion", shell))
		if err != nil {
			return nil, err
		}
		path := filepath.Join(r.scratch, shell)
		if err := os.WriteFile(path, []byte(script), 0o644); err != nil {
			return nil, err
		}
		contents = append(contents, content(path, destination, 0o644))
	}
	return contents, nil
}
