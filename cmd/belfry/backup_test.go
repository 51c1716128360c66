package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belfry-mq/belfry/broker/backup"
	"github.com/belfry-mq/belfry/broker/usage"
	"github.com/belfry-mq/belfry/wsn/soap"
	. "github.com/belfry-mq/belfry/wsn/soaptest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// backUp returns the path of a new backup.
func (n *node) backUp() string {
	n.T.Helper()
	file := filepath.Join(n.T.TempDir(), "overlay.belfry")
	n.run("", "backup", file).succeeds()
	return file
}

func filesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestARestoredNodeHasAllThatTheOldOneHad(t *testing.T) {
	t.Parallel()
	n := serve(t, "--mailbox-quota", "77MiB", "--aggregate", "all={urn:t}a|{urn:t}b", "--priorities", rulesFile(t, byInitial))
	consumer := NewConsumer(t, nil)
	paused := n.Subscribe(consumer.URL, "t:a")
	Ask[*soap.PauseSubscriptionResponse](n.Client, paused, "<wsnt:PauseSubscription/>")
	named, sharers := n.createPullPoint(Element("belfry:Name", "billing")), []string{n.PullPoint("t:b"), n.PullPoint("t:b"), n.PullPoint("t:b")}
	n.Subscribe(named, "t:a")
	registration := n.Select(n.Broker(), register("urn:me", "t:a"), registrationAddress)[0]
	keyed := n.With(`<belfry:Messages><belfry:Message key="order-17"/></belfry:Messages>`)
	n.Publish("t:a", "n delivered", "n rejected")
	first := n.Pull(named, lease("r", "PT1H"))
	n.Pull(named, AtMost(0), acknowledge(first[0]), `<belfry:Reject receipt="`+first[1].Receipt+`">no good</belfry:Reject>`)
	n.Publish("t:a", "low", "n 1", "critical")
	keyed.Publish("t:a", "n 2")
	large := noise(1500 << 10)
	n.Publish("t:b", large)

	file := filepath.Join(t.TempDir(), "overlay.belfry")
	backingUp, summary := n.run("", "backup", file, "--json"), backup.Summary{}
	if err := json.Unmarshal([]byte(backingUp.succeeds()), &summary); err != nil ||
		summary.Subscriptions != 5 || summary.PullPoints != 4 || summary.Registrations != 1 || summary.Messages != 6+5+3 {
		t.Errorf("%+v: %v", summary, err)
	}
	contains(t, "the progress", backingUp.stderr.String(), "Backing up: shard 1 of 2")
	if info := must(os.Stat(file)); info.Mode() != 0o600 || info.Size() != summary.Bytes || info.Size() > int64(len(large)) {
		t.Errorf("the file has the mode %v, and %d bytes for one body of %d", info.Mode(), info.Size(), len(large))
	}
	n.run("", "backup", file).fails("add --force")
	n.run("", "backup", filepath.Dir(file), "--force").fails("no plain file")
	Equal(t, "the files", filesIn(filepath.Dir(file)), "overlay.belfry")

	state := func() (replies []string) {
		for _, path := range []string{"/settings", "/aggregates", "/priorities", "/priorities?version=1", apiPath(named) + "/dead-letters", apiPath(registration)} {
			replies = append(replies, string(api[json.RawMessage](n, path)))
		}
		return replies
	}
	before, waiting := state(), n.Pull(named, lease("r", "PT1H"))
	n.Publish("t:a", "n too late")
	late := n.Pull(named, lease("other", "PT1H"))[0]
	launch(t, "", "restore", file, "--data", n.data).fails("is not empty")
	n.kill()

	former := n.data
	n.data = filepath.Join(t.TempDir(), "restored")
	contains(t, "the restore", squeezed(launch(t, "", "restore", file, "--data", n.data).saidAll()), "Restoring: shard 1 of 2", "Waiting messages 14")
	n.start()
	n.crash()
	Equal(t, "the state", state(), before...)
	current := Ask[*soap.GetCurrentMessageResponse](n.Client, n.Broker(), Element("wsnt:GetCurrentMessage", Topic("wsnt:Topic", "Concrete", "t:a")))
	contains(t, "the current message", fmt.Sprintf("%s", current), "n 2")
	Equal(t, "the name", []string{n.createPullPoint(Element("belfry:Name", "billing"))}, named)
	keyed.Publish("t:a", "n 2")
	n.Publish("t:a", "n after")
	restored := n.Pull(named, acknowledge(late)) // which must not mean the new message
	Equal(t, "the order", Texts(restored), "critical", "n 1", "n 2", "n after", "low")
	Equal(t, "the messages", letters(slices.Delete(restored, 3, 4)), letters(waiting)...)
	for _, pullPoint := range sharers {
		Equal(t, "the large one", n.Drain(pullPoint), large)
	}
	Ask[*soap.ResumeSubscriptionResponse](n.Client, paused, "<wsnt:ResumeSubscription/>")
	Equal(t, "pushed", slices.Sorted(slices.Values(Texts(consumer.Await(7)))), "critical", "low", "n 1", "n 2", "n after", "n delivered", "n rejected")
	if report := api[usage.Report](n, "/usage?from=2020-01"); len(report.Mailboxes) < 5 {
		t.Errorf("the bill is %+v", report)
	}
	n.run("", "cluster", "salvage", former).succeeds()
	Equal(t, "salvaged", n.Drain(named), "n too late")
}

// letters returns all that a restore must keep of each message, sorted.
func letters(messages []soap.Notification) (all []string) {
	for i, text := range Texts(messages) {
		all = append(all, fmt.Sprint(text, messages[i].ID, messages[i].Class, messages[i].Topic, messages[i].Published))
	}
	return slices.Sorted(slices.Values(all))
}

func TestADamagedBackupChangesNothingAndAnInterruptedRestoreIsRunAgain(t *testing.T) {
	t.Parallel()
	n := serve(t)
	pullPoint, text := n.PullPoint("t:a"), noise(100<<10)
	n.Publish("t:a", text)
	whole := n.run("", "backup", "-", "--quiet").succeeds()
	n.kill()
	n.data = filepath.Join(t.TempDir(), "restored")

	flipped := []byte(whole)
	flipped[len(whole)/2] ^= 1
	for cause, content := range map[string]string{
		"is cut short":              whole[:len(whole)-1],
		"is damaged":                string(flipped),
		"no backup of Belfry's":     "",
		"written by a newer Belfry": strings.Replace(whole, "backup 1", "backup 2", 1),
	} {
		dir := filepath.Join(t.TempDir(), "data")
		launch(t, "", "restore", write(t, filepath.Join(t.TempDir(), "file"), content), "--data", dir).fails(cause)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("a file that %s has made the folder", cause)
		}
	}
	dying := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, whole[:len(whole)/2]) }))
	defer dying.Close()
	earlier := write(t, filepath.Join(t.TempDir(), "earlier"), "kept")
	launch(t, "", "backup", earlier, "--force", "--url", dying.URL).fails("before the end of the backup")
	Equal(t, "what it has left", append(filesIn(filepath.Dir(earlier)), string(must(os.ReadFile(earlier)))), "earlier", "kept")

	launch(t, whole[:len(whole)-1], "restore", "-", "--data", n.data).fails("nothing was restored")
	Equal(t, "what a pipe has left", filesIn(n.data))
	launch(t, whole, "restore", "-", "--data", n.data, "--set", "lifetime=1d").fails(`"lifetime" is not a setting`)
	contains(t, "the check", launch(t, whole, "restore", "-", "--check").succeeds(), "a sound backup")

	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	interrupted, feed := launch(t, "", "restore", pipe, "--data", n.data), must(os.OpenFile(pipe, os.O_WRONLY, 0))
	defer feed.Close()
	must(feed.WriteString(whole[:len(whole)-1]))
	waittest.For(t, "it to write", func() bool { return slices.Contains(filesIn(n.data), "db") })
	launch(t, whole, "restore", "-", "--data", n.data).fails("in use by another process")
	interrupted.signal(syscall.SIGKILL)
	launch(t, "", "serve", "--listen", n.address, "--data", n.data).fails(`run "belfry restore" again`)

	again := launch(t, whole, "restore", "-", "--data", n.data, "--set", "max-pullpoints=7")
	again.succeeds()
	n.start()
	Equal(t, "restored", n.Drain(pullPoint), text)
	_, settings := n.request(http.MethodGet, "/api/v1/settings", "")
	contains(t, "the settings", settings, `"max-pullpoints": "7"`)
	tight := launch(t, whole, "restore", "-", "--data", t.TempDir(), "--set", "message-lifetime=1ms", "--set", "disk-budget=10KiB")
	contains(t, "the warnings", tight.saidAll(), "past their lifetime in 1 of the mailboxes", "some will be evicted")
}

func TestOnlyAnAdminBacksUpAndARestoredNodeKnowsItsAccounts(t *testing.T) {
	t.Parallel()
	n := serve(t)
	as := func(name string, args ...string) *process {
		return n.run("", append(args, "--bearer-file", write(t, filepath.Join(t.TempDir(), "token"), "the-very-long-token-of-"+name))...)
	}
	for _, role := range []string{"admin", "read-only"} {
		body := fmt.Sprintf(`{"name": %q, "role": %[1]q, "add_token": "the-very-long-token-of-%[1]s"}`, role)
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, n.URL+"/api/v1/accounts", strings.NewReader(body)))
		if role != "admin" {
			request.Header.Set("Authorization", "Bearer the-very-long-token-of-admin")
		}
		if reply := must(n.Do(request)); reply.Status != http.StatusOK {
			t.Fatalf("%d %s", reply.Status, reply.Doc)
		}
	}
	whole := as("admin", "backup", "-").succeeds()
	n.kill()
	n.data = t.TempDir()
	launch(t, whole, "restore", "-", "--data", n.data).succeeds()
	n.start()
	as("read-only", "usage").succeeds()
	as("read-only", "backup", "-").fails("admin")
	if status, _ := n.request(http.MethodPost, "/api/v1/backup", ""); status != http.StatusUnauthorized {
		t.Errorf("nobody gets %d", status)
	}
	as("admin", "backup", "-").succeeds()
}
