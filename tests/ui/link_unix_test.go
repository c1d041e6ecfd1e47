//go:build unix

package ui

import (
	"net/url"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestThePageSaysWhenItIsCutOff(t *testing.T) {
	w := testenv.New(t)
	newAgent(t, w)(audit.Ask, "db/drop", `{}`)
	first := startUI(w)
	b := newBrowser(t)
	b.failing.Store(true)
	b.do(chromedp.Navigate(first.link))
	b.see("db/drop")
	cutOff := func() {
		t.Helper()
		b.see("This page is cut off")
		b.await(`!/db\/drop|No call is waiting/.test(document.body.innerText) && document.title.startsWith("Cut off")`)
	}
	paste := func(link string) {
		b.eval(`document.getElementById("token").focus()`)
		b.press(link + kb.Enter)
	}

	expect.Same(t, "suspending", nil, first.process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = first.process.Signal(syscall.SIGCONT) })
	cutOff()
	b.look("cut-off")
	expect.Same(t, "resuming", nil, first.process.Signal(syscall.SIGCONT))
	b.see("db/drop")

	// Started again on the same port, it has a new token.
	first.stop()
	cutOff()
	address, err := url.Parse(first.link)
	expect.Same(t, "the link", nil, err)
	second := startUI(w, "--listen", address.Host)
	b.see("wrong token")
	paste(second.link)
	b.see("db/drop")

	// On another port, its link leads there.
	third := startUI(w)
	second.stop()
	cutOff()
	paste(third.link)
	b.see("db/drop")
}
