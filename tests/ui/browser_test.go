// Package ui tests the page of "knotrust ui" in Chromium.
package ui

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/knotrust/knotrust/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "write screenshots to this `folder`")

// server is a running "knotrust ui".
type server struct {
	link    string
	process *os.Process
	// stop interrupts it and waits. The end of the test does the same.
	stop func()
}

func startUI(w *testenv.Workspace, flags ...string) server {
	cmd := w.Command(append([]string{"ui", "--json"}, flags...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		w.T.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			w.T.Errorf("knotrust ui after an interrupt: %v", err)
		}
	})
	w.T.Cleanup(stop)
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		w.T.Fatal(err)
	}
	return server{link: testenv.Lines[struct{ URL string }](w.T, line)[0].URL, process: cmd.Process, stop: stop}
}

type browser struct {
	t   *testing.T
	ctx context.Context
	// foreign is set once the tab has left knotrust's page.
	foreign atomic.Bool
	// failing is set where the test makes requests fail.
	failing atomic.Bool
}

// newBrowser starts Chromium. An exception in the page, or anything that its
// content policy blocks, fails the test.
func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.UserDataDir(t.TempDir()), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, name := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, stopClock := context.WithTimeout(context.Background(), 5*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		closeTab()
		stopBrowser()
		stopClock()
		watching.Wait()
	})
	b := &browser{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			expected := strings.Contains(m.Text, "401") || b.failing.Load() && strings.Contains(m.Text, "Failed to load resource")
			if !b.foreign.Load() && !expected && (m.IsException() || m.Type == "error") {
				t.Errorf("in the page: %s", m)
			}
		}
	})
	b.do(chromedp.EmulateViewport(1040, 800, chromedp.EmulateScale(1.5)))
	return b
}

// openUI shows the page of a new "knotrust ui". The server starts first so that
// it stops last: a page that outlives its server reports failed requests.
func openUI(t *testing.T, w *testenv.Workspace) *browser {
	link := startUI(w).link
	b := newBrowser(t)
	b.do(chromedp.Navigate(link))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// await waits until the expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval(expression) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("never true: %s\nthe page says:\n%s", expression, b.eval("document.body?.innerText"))
		}
	}
}

func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("document.body?.innerText.includes(%q)", text))
	}
}

func (b *browser) count(selector string, n int) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, n))
}

// press sends each character with its key-down event, as a keyboard does, so
// that a shortcut which takes the key also takes the character.
func (b *browser) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		if len(events) == 3 {
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}

// tabTo moves the focus, with the Tab key alone, to the next element that matches.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 20 {
		b.press("\t")
		if b.eval(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

// click presses the first control that matches, wherever the focus is.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.checkVisibility() === true", selector))
	b.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

// look shows the page in both colour schemes, which must differ and fit the window.
func (b *browser) look(name string) {
	b.t.Helper()
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		backgrounds[b.eval("getComputedStyle(document.body).backgroundColor")] = true
		if *screenshots == "" {
			continue
		}
		png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), png, 0o644)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
	if len(backgrounds) != 2 {
		b.t.Errorf("%s looks the same in light and dark", name)
	}
	b.await("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
}
