package ui

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// Claude Code shows no prompt in this mode, so its asks are held.
func TestARealHostsCallIsAnsweredInThePage(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.Pair(t)
	w.Write("knotrust.toml", w.Read("knotrust.toml")+"\n[approvals]\nhold = \"1s\"\n")
	w.Must("trust", "--yes")
	w.Must("install", "claude")
	b := openUI(t, w)

	write := func(name string) realhost.Call {
		return realhost.Tool("Write", realhost.Object{"file_path": w.Path(name), "content": "Run the tests first.\n"})
	}
	// The host waits in each retry until the test has answered in the page.
	held, answered := make(chan struct{}), make(chan struct{})
	retry := func(name string) realhost.Call {
		return realhost.Later(func([]string) realhost.Call {
			select {
			case held <- struct{}{}:
			case <-t.Context().Done():
			}
			select {
			case <-answered:
			case <-t.Context().Done():
			}
			return write(name)
		})
	}
	ended := make(chan struct{})
	var transcript realhost.Transcript
	var err error
	go func() {
		defer close(ended)
		transcript, err = realhost.Claude.Run(t, w, write("AGENTS.md"), retry("AGENTS.md"), write("GEMINI.md"), retry("GEMINI.md"))
	}()
	t.Cleanup(func() { <-ended })
	answer := func(name string, press func()) {
		select {
		case <-held:
		case <-ended:
			t.Fatalf("the host ended early: %v\n%s", err, transcript.Output)
		}
		b.see("repo.write.files on "+name, "+Run the tests first.")
		settle()
		press()
		b.see("No call is waiting")
		answered <- struct{}{}
	}
	answer("AGENTS.md", func() { b.click("[name=once]") })
	answer("GEMINI.md", func() {
		b.eval(`document.querySelector("article input").focus()`)
		b.press("one file is enough" + kb.Enter)
	})
	<-ended

	if err != nil || len(transcript.Results) != 4 {
		t.Fatalf("%v: %q\n%s", err, transcript.Results, transcript.Output)
	}
	expect.Holds(t, transcript.Results[0], "It is pending")
	expect.Same(t, "the approved file", "Run the tests first.\n", w.Read("AGENTS.md"))
	expect.Holds(t, transcript.Results[3], "one file is enough")
	_, err = os.Stat(w.Path("GEMINI.md"))
	expect.Same(t, "the rejected file is missing", true, errors.Is(err, fs.ErrNotExist))
}
