package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belfry-mq/belfry/wsn/schematest"
	"github.com/belfry-mq/belfry/wsn/waittest"
)

// tab is a page in a headless Chromium of its own, used by the keyboard alone. The test fails if the page
// logs anything, breaks its content security policy, or asks for anything that is not below its first address.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	complaints []string
	// refusalsDue lets requests fail, which the browser logs.
	refusalsDue bool
}

func openTab(t *testing.T, address string) *tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		schematest.Missing(t, err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &tab{t: t, ctx: ctx}
	t.Cleanup(func() { closeTab(); stop() })
	if err := chromedp.Listen(ctx, func(event any) { b.witness(event, address) }); err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *tab) witness(event any, home string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var complaint any
	switch e := event.(type) {
	case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
		complaint = e
	case *log.EventEntryAdded:
		if e.Entry.Level != log.EntryLevelVerbose && (e.Entry.Source != "network" || !b.refusalsDue) {
			complaint = e
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, home) || strings.Contains(e.Request.URL, "/api/v1") && e.Request.Headers["X-Requested-With"] != "belfry" {
			complaint = e.Request
		}
	}
	if complaint != nil {
		b.complaints = append(b.complaints, string(must(json.Marshal(complaint))))
	}
}

// isQuiet checks that there has been no complaint.
func (b *tab) isQuiet() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.complaints) > 0 {
		b.t.Errorf("the browser has complained:\n%.5000s", strings.Join(b.complaints, "\n"))
	}
	b.complaints = nil
}

func (b *tab) expectRefusals() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusalsDue = true
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waittest.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// evaluate returns the value of a script, in which each %s stands for an argument as a literal.
func evaluate[T any](b *tab, script string, args ...any) T {
	b.t.Helper()
	literals := make([]any, len(args))
	for i, arg := range args {
		literals[i] = must(json.Marshal(arg))
	}
	ctx, cancel := context.WithTimeout(b.ctx, waittest.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf(script, literals...), chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatal(script, ": ", err)
	}
	return value
}

// texts returns those of the elements that a selector finds, as they are after the next frame.
func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `new Promise(requestAnimationFrame).then(() => [...document.querySelectorAll(%s)].map(e => e.textContent))`, selector)
}

func (b *tab) await(what string, condition func() bool) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			b.isQuiet()
			b.t.Logf("the page says:\n%.4000s", evaluate[string](b, "document.body.innerText"))
		}
	}()
	waittest.For(b.t, what, condition)
	met = true
}

// shows waits for an element whose text has all the parts.
func (b *tab) shows(selector string, parts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s to show %q", selector, parts), func() bool {
		return slices.ContainsFunc(b.texts(selector), func(text string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		})
	})
}

func (b *tab) lacks(selector string) {
	b.t.Helper()
	b.await(selector+" to go", func() bool { return len(b.texts(selector)) == 0 })
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// spokenName is a script's function that names an element as a screen reader would.
const spokenName = `(e => e === document.body ? "" : e.ariaLabel ?? e.labels?.[0]?.firstChild.textContent ?? e.textContent)`

func (b *tab) focused() string {
	b.t.Helper()
	return evaluate[string](b, spokenName+"(document.activeElement)")
}

// reach is a quick tabTo: it puts the focus on the first such stop of the Tab key.
func (b *tab) reach(name string) {
	b.t.Helper()
	b.await("something to be named "+name, func() bool {
		return evaluate[bool](b, `new Promise(requestAnimationFrame).then(() => [...document.querySelectorAll("*")]
			.some(e => e.tabIndex >= 0 && `+spokenName+`(e).includes(%s) && (e.focus(), e === document.activeElement)))`, name)
	})
}

// tabTo presses Tab until the focus is on something whose name has that text.
func (b *tab) tabTo(name string) {
	b.t.Helper()
	b.await("the focus to reach "+name, func() bool {
		b.press(kb.Tab)
		return strings.Contains(b.focused(), name)
	})
}

func (b *tab) activate(name string) {
	b.t.Helper()
	b.reach(name)
	b.press(kb.Enter)
}

// fill replaces what a field has.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.reach(label)
	evaluate[bool](b, `document.activeElement.select(), document.execCommand("insertText", false, %s)`, text)
}

// turnTo opens a page as a bookmark would.
func (b *tab) turnTo(page, title string) {
	b.t.Helper()
	evaluate[string](b, "location.hash = %s", "#/"+page)
	b.shows("h1", title)
}
