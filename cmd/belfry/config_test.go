package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/belfry-mq/belfry/wsn/soaptest"
)

// configured runs a command to its end, with more variables.
func configured(t *testing.T, variables []string, args ...string) (stdout, stderr string, ok bool) {
	var out, log strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &out, &log
	cmd.Env = slices.Concat(os.Environ(), []string{"GORACE=atexit_sleep_ms=0"}, variables)
	ok = cmd.Run() == nil
	if left := must(os.ReadDir(cmd.Dir)); len(left) > 0 {
		t.Errorf("%v has made %v", args, left)
	}
	return out.String(), log.String(), ok
}

func TestABrokerStartsFromAFile(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), freeAddress(t)
	write(t, filepath.Join(dir, "rules.yaml"), "rules: [{class: high, topic: a}]")
	file := write(t, filepath.Join(dir, "belfry.yaml"), "listen: "+address+`
data: state
priorities: rules.yaml
mailbox-quota: 2 GiB
message-lifetime: 3d
fixed-topic-set: no
aggregates:
  both: [a, b]
`)
	contains(t, "the verdict", launch(t, "", "config", "check", file).succeeds(), "is valid")
	if _, err := os.Stat(filepath.Join(dir, "state")); err == nil {
		t.Error("the check has made the data folder")
	}
	n := &node{Client: Client{T: t, URL: "http://" + address}, process: launch(t, "", "serve", "--config", file, "--message-lifetime", "4d")}
	contains(t, "the log", n.says(`msg=ready.*`)[0], filepath.Join(dir, "state"))
	_, settings := n.request("GET", "/api/v1/settings", "")
	contains(t, "the settings", settings, `"2 GiB"`, `"4d"`)
	pullPoint := n.PullPoint("both")
	n.Publish("b", "1")
	Equal(t, "the aggregate's messages", n.Drain(pullPoint), "1")
	launch(t, "", "config", "check", file).succeeds() // while the port and the data are in use
}

func TestConfigShowSaysWhereEachValueComesFrom(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "belfry.yaml"), `max-depth: 1
max-messages: 1
max-attributes: 1
outbound-deny: [a.test]
outbound-proxy: http://me:hunter2@proxy.test
destinations:
  a.test: {bearer-variable: BELFRY_FOR_A, proxy: "me:hunter2@proxy.test"}
`)
	variables := []string{"BELFRY_CONFIG=" + file, "BELFRY_MAX_DEPTH=2", "BELFRY_MAX_MESSAGES=2", "BELFRY_MAX_ATTRIBUTES=", "BELFRY_OUTBOUND_DENY=b.test, c.test",
		"BELFRY_PEER_PROXY=http://me:hunter2@proxy.test", "BELFRY_FOR_A=hunter2", "BELFRY_LOGLEVEL=hunter2", "BELFRY_TOKEN=hunter2", "BELFRY_URL=x",
		"BELFRY_PORT=tcp://x", "BELFRY_SERVICE_HOST=x", "BELFRY_PORT_8470_TCP_ADDR=x", "BELFRY_PEERS_SERVICE_PORT_HTTP=1"}
	shown, log, _ := configured(t, variables, "config", "show", "--json", "--max-depth", "3")
	Equal(t, "the warnings", []string{log}, "belfry: warning: the variable BELFRY_LOGLEVEL is unknown, and ignored; the nearest is BELFRY_LOG_LEVEL\n")
	var options []struct{ Key, Value, Source, Where any }
	if err := json.Unmarshal([]byte(shown), &options); err != nil {
		t.Fatal(err)
	}
	contains(t, "the options", fmt.Sprint(options), "{max-depth 3 flag --max-depth}", "{max-messages 2 variable $BELFRY_MAX_MESSAGES}",
		"{max-attributes 1 file "+file+": line 3}", "{max-namespaces 1024 default <nil>}", "{outbound-deny [b.test c.test] variable")

	text, _, _ := configured(t, variables, "config", "show")
	if strings.Contains(shown+text, "hunter2") {
		t.Errorf("a secret is shown:\n%s%s", shown, text)
	}
	// Every flag is a key, whose default is valid there.
	all := strings.ReplaceAll(strings.ReplaceAll("\n"+text, "\n#  ", "\n "), "\n# ", "\n")
	if _, log, ok := configured(t, []string{"BELFRY_FOR_A=x"}, "config", "check", write(t, file, all)); !ok {
		t.Errorf("what was shown is no valid file: %s", log)
	}
}

func TestAWrongConfigurationIsReportedWithItsLines(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	unreadable := write(t, filepath.Join(dir, "a.yaml"), "lisen: x\npush-timeout: 30\ndestinations:\n  a.test:\n    password: hunter2\n")
	_, log, ok := configured(t, []string{"BELFRY_STRICT=perhaps"}, "config", "check", unreadable, "--outbound-proxy", "me:hunter2@proxy.test")
	contains(t, "the errors", log, `a.yaml: line 1: the key "lisen" is unknown; the nearest is "listen"`, `line 2: push-timeout: "30" is not a duration`,
		`line 5: the key "password" is unknown; the nearest is "password-file"`, `$BELFRY_STRICT: strict: "perhaps" is neither`, "--outbound-proxy has a password")

	wrong := write(t, filepath.Join(dir, "b.yaml"), `listen: 8470
mailbox-quota: lots
outbound-deny:
  - 10.0.0.0/8
  - 10.0.0.*
priorities: missing.yaml
admin-token-file: missing
destinations:
  a.test: {}
  b.test: {ca: b.yaml}
`)
	_, more, alsoOK := configured(t, []string{"BELFRY_ROUTING=ring"}, "config", "check", wrong)
	contains(t, "the errors", more, "b.yaml: line 1: cannot listen on 8470", "line 2: mailbox-quota:", `line 5: --outbound-deny has "10.0.0.*"`,
		"line 6: read the priority rules", "line 7: ", `line 10: the destination "b.test"`, "$BELFRY_ROUTING: --routing")
	if ok || alsoOK || strings.Contains(log, "hunter2") {
		t.Errorf("it has passed, or shown a secret: %s", log)
	}
	launch(t, "", "config", "check", write(t, filepath.Join(dir, "c.yaml"), `data: ""`)).fails("line 1: --data is empty")
	launch(t, "", "serve", "--config", wrong, "--listen", "127.0.0.1:0").fails("b.yaml: line 2: mailbox-quota:")
	launch(t, "", "serve", "--config", filepath.Join(dir, "none"), "--listen", "127.0.0.1:0").fails("read the configuration")
}

func TestATokenIsNotSilentlyPassedOverForAFile(t *testing.T) {
	t.Parallel()
	_, said, ok := configured(t, []string{"BELFRY_TOKEN=mine", "BELFRY_BEARER_FILE=admin"}, "status", "--url", "http://"+freeAddress(t))
	if ok || !strings.Contains(said, "both $BELFRY_TOKEN and $BELFRY_BEARER_FILE") {
		t.Errorf("it has said %q", said)
	}
}
