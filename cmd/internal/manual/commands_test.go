//go:build unix

package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/belfry-mq/belfry/cmd/internal/cli" // so that a change to the binary outdates a cached result
	"github.com/belfry-mq/belfry/cmd/internal/rig"
	"github.com/belfry-mq/belfry/wsn/schematest"
)

// notRun lists the sh blocks that cannot run here, by how they begin. An empty beginning is the whole page.
var notRun = []struct{ page, begins, reason string }{
	{"README.md", "go build", "it runs this test"},
	{"README.md", "go mod init", ".ci/installed runs it"},
	{"docs/backup.md", "belfry backup - | age", "it needs age, and a key"},
	{"docs/bench.md", "belfry bench", "it loads the machine for over a minute, and needs another broker"},
	{"docs/cluster.md", "belfry serve --listen :8470 --peer-listen :8471", "it needs an orchestrator's DNS name and secrets"},
	{"docs/failures.md", "belfry cluster lose", "it needs a destroyed site, as the tests in cmd/belfry make"},
	{"docs/failures.md", "belfry cluster salvage", "it needs the data folders of a lost site"},
	{"docs/failures.md", "belfry manager recover", "it needs most managers destroyed"},
	{"docs/install.md", "", "it needs root, Docker or Kubernetes; .ci/installed covers the clone and the package"},
	{"docs/performance.md", "go run . peers", "it takes 8 minutes"},
	{"docs/performance.md", "go run . scale", "it takes half an hour"},
	{"docs/performance.md", "go tool pprof", "it is interactive"},
	{"docs/planning.md", "belfry plan broker --url", "it watches a busy subscription for 40 s"},
}

// given makes what a page takes its reader to have already.
var given = map[string]string{
	"docs/cli.md": `export BELFRY_TOKEN=$(belfry account add admin)
		belfry account add cameras --subscribe doors
		belfry subscription create http://127.0.0.1:9000/hook doors --owner cameras`,
	"docs/delivery.md": "belfry subscription create http://127.0.0.1:9000/hook orders --name billing",
	"docs/overlay.md":  "head -c 32 /dev/urandom | base64 > token",
	"docs/payloads.md": "head -c 9000000 /dev/urandom > scan.dcm",
	"docs/services.md": "belfry serve --node west1",
}

// programs are all that a block finds beside belfry, so that none installs or builds anything by mistake.
var programs = []string{"base64", "bash", "cat", "curl", "env", "grep", "head", "jq", "xargs"}

func TestCommands(t *testing.T) {
	bin := t.TempDir()
	for _, name := range programs {
		check(t, os.Symlink(schematest.Program(t, name), filepath.Join(bin, name)))
	}
	check(t, rig.Build(t.Context(), "./cmd/belfry", filepath.Join(bin, "belfry")))

	ports, used := rig.PortsFrom(0), make([]bool, len(notRun))
	for _, p := range pages(t) {
		blocks := slices.DeleteFunc(p.blocks("sh"), func(block string) bool {
			for i, n := range notRun {
				if n.page == p.name && strings.HasPrefix(block, n.begins) {
					used[i] = true
					return true
				}
			}
			return false
		})
		t.Run(filepath.Base(p.name), func(t *testing.T) {
			t.Parallel()
			checkMentions(t, bin, p)
			if len(blocks) > 0 {
				newReader(t, bin, ports).follow(given[p.name] + "\n" + strings.Join(blocks, ""))
			}
		})
	}
	for i, n := range notRun {
		if !used[i] {
			t.Errorf("%s has no block that begins with %q, which is left out since %s", n.page, n.begins, n.reason)
		}
	}
}

var (
	invocation = regexp.MustCompile(`(?m)(?:^|[ (/])belfry ([a-z][^#|;&\n]*)`)
	quoted     = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"`)
	subcommand = regexp.MustCompile(`^[a-z][a-z-]*$`)
	longFlag   = regexp.MustCompile(`[ \[](--[a-z-]+)`)
)

// checkMentions holds each command against the binary's help: also those that are not run, and those in the text.
func checkMentions(t *testing.T, bin string, p page) {
	lines := slices.Concat(p.blocks("sh"), p.blocks("console"), captures(inlineCode, p.prose()))
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "\\\n", " ")
	helps := map[string]string{}
	help := func(path []string, flag ...string) string {
		args := slices.Concat(path, []string{"--help"}, flag)
		key := strings.Join(args, " ")
		if helps[key] == "" {
			out, _ := exec.CommandContext(t.Context(), filepath.Join(bin, "belfry"), args...).CombinedOutput() // a flag may lack its value
			helps[key] = string(out)
		}
		return helps[key]
	}
	for _, mention := range captures(invocation, quoted.ReplaceAllString(text, "''")) {
		var path []string
		for _, word := range strings.Fields(mention) {
			if !strings.Contains(help(path), " [command]\n") || !subcommand.MatchString(word) {
				break
			}
			if !strings.Contains(help(path), "\n  "+word+" ") {
				t.Errorf("belfry %s: there is no command %s", mention, word)
				break
			}
			path = append(path, word)
		}
		for _, flag := range captures(longFlag, mention) {
			if strings.Contains(help(path, flag), "unknown flag") {
				t.Errorf("belfry %s: there is no flag %s", mention, flag)
			}
		}
	}
}
