package ui

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/testenv"
)

func shell(line string) string {
	text, _ := json.Marshal(map[string]string{"command": line, "description": "Work"})
	return string(text)
}

// leftOf is true if, in the first element that matches, one text is drawn left of another.
const leftOf = `((selector, a, b) => {
	const x = (text) => {
		const walker = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
		while (walker.nextNode()) {
			const at = walker.currentNode.data.indexOf(text);
			if (at < 0) continue;
			const range = new Range();
			range.setStart(walker.currentNode, at);
			range.setEnd(walker.currentNode, at + text.length);
			return range.getBoundingClientRect().left;
		}
	};
	return x(a) < x(b);
})(%q, %q, %q)`

func TestRightToLeftTextAndEmojiAreReadable(t *testing.T) {
	w := testenv.New(t)
	call := newAgent(t, w)
	call(audit.Ask, "claude/Bash", shell("frobnicate אבג דהו 12 مرحبا end"))
	call(audit.Ask, "chat/post", `{"text":"say שלום עולם now ❤️ 👩‍💻 1️⃣ a\u200db\ufe0f"}`)
	b := openUI(t, w)
	b.count("article", 2)
	inOrder := func(selector string, texts ...string) {
		t.Helper()
		for i := range len(texts) - 1 {
			b.await(fmt.Sprintf(leftOf, selector, texts[i], texts[i+1]))
		}
	}
	// Letters run from the right. Operands keep their order, and the words of a sentence do not.
	inOrder(".command pre", "frobnicate", "ג", "א", "ו", "ד", "12", "ا", "م", "end")
	inOrder("article + article .fields pre", "say", "עולם", "שלום", "now")
	b.await(`[...document.querySelectorAll("mark")].map(e => e.textContent).join() === "\\u{200d},\\u{fe0f}"`)
	b.look("scripts")
}

func TestTimelineShowsAndFindsCallsAsTheyWereMade(t *testing.T) {
	w := testenv.New(t)
	call := newAgent(t, w)
	const search = `grep -rn "package main" src`
	call(audit.Allow, "claude/Bash", shell(search))
	call(audit.Ask, "claude/Bash", shell("cd src && terraform destroy"))
	call(audit.Deny, "claude/Bash", shell("cat .env"))
	call(audit.Deny, "claude/Bash", shell("head -1 .env"))
	for range 200 {
		call(audit.Allow, "claude/Read", `{"file_path":"README.md"}`)
	}
	b := openUI(t, w)
	b.count("article", 1)
	b.press("3")
	b.count("#record-rows tr", 100)

	// Whatever has the focus stays above the footer.
	b.press(strings.Repeat("j", 30))
	b.await(`document.activeElement.getBoundingClientRect().bottom <= document.querySelector("footer").getBoundingClientRect().top`)

	top := func(seq int) {
		b.await(fmt.Sprintf(`document.querySelector("#record-rows button").id === "record-%d"`, seq))
	}
	b.click("#older")
	top(105)
	b.click("#older")
	b.see(search, "cd src && terraform destroy", "cat .env", "head -1 .env")
	b.click("#newer")
	top(105)
	b.click("#newer")
	top(205)

	for text, want := range map[string]string{search: search, "destroy terraform": "terraform destroy"} {
		b.eval(`document.getElementById("search").value = ""`)
		b.eval(`document.getElementById("search").focus()`)
		b.press(text)
		b.see(want)
		b.count("#record-rows tr", 1)
	}
}

func TestALateAnswerIsToldSoForGood(t *testing.T) {
	w := testenv.New(t)
	call := newAgent(t, w)
	call(audit.Ask, "db/drop", `{}`)
	b := openUI(t, w)
	b.failing.Store(true)
	b.count("article", 1)
	settle()
	// The button is kept, to stand for a click that comes before the page has caught up.
	b.eval(`window.late = document.querySelector("[name=reject]")`)
	w.Must("approve", testenv.Lines[gate.Held](t, w.Must("approvals", "--json"))[0].ID)
	call(audit.Allow, "db/drop", `{}`)
	b.see("No call is waiting")
	settle()
	b.eval("late.click()")
	b.see("was already approved by dev")
	call(audit.Ask, "db/vacuum", `{}`)
	b.see("db/vacuum", "was already approved by dev")
	b.look("late")
	b.click("#warnings button")
	b.count("#warnings > *", 0)
}

func TestALongCommandIsShownOnce(t *testing.T) {
	w := testenv.New(t)
	call := newAgent(t, w)
	call(audit.Ask, "claude/Bash", shell("frobnicate "+strings.Repeat("word ", 400)+"the-end"))
	call(audit.Ask, "codex/apply_patch", `{"command":"*** Begin Patch\n*** Update File: Makefile\n@@\n-old\n+new\n*** End Patch"}`)
	b := openUI(t, w)
	b.count("article", 2)
	b.await(`document.body.innerText.split("the-end").length === 2`)
	b.await(changedLines + ` === "-old,+new"`)
	b.look("long")
}

func TestAResultListsWhatHappenedInTheSandbox(t *testing.T) {
	w := testenv.Pair(t)
	g := openGate(t, w)
	line := entities.Call{Server: "claude", Tool: "Bash", Arguments: json.RawMessage(shell("python3 build.py")), Sandbox: true}
	g.Finish(g.Decide(t.Context(), gate.Request{Call: line}), gate.Result{
		Success: true, Changed: []string{"dist/app.js"}, Reached: []string{"localhost:3000"},
		Refused: []audit.Request{{
			Action: "repo.write.files", Resource: audit.Entity{Type: "Path", ID: ".git/config"},
			Outcome: audit.Deny, Policies: []string{"never-write-protected"},
		}},
	})
	if err := g.Close(); err != nil {
		t.Fatal(err)
	}
	b := openUI(t, w)
	b.see("No call is waiting")
	b.press("3")
	b.click("#record-rows button")
	b.see("judged to run inside", "dist/app.js", "localhost:3000", "repo.write.files on .git/config", "by never-write-protected")
	b.look("result")
}

func TestAlwaysAllow(t *testing.T) {
	w := testenv.Pair(t)
	call := newAgent(t, w)
	fetch := func(url string) string { return fmt.Sprintf(`{"url":%q,"prompt":"Summarise it"}`, url) }
	call(audit.Ask, "claude/WebFetch", fetch("https://example.org/a"))
	call(audit.Ask, "claude/Bash", shell("python3 tool.py"))
	b := openUI(t, w)
	b.failing.Store(true)
	b.count("article", 2)
	b.click("article + article [name=always]")
	b.see("unseen code outside the sandbox")
	b.press(kb.Escape)

	b.click("[name=always]")
	b.see(`may fetch "https://example.org:443/a"`, `action == Action::"net.fetch"`)
	b.click("#reach")
	b.see("any address on")
	b.look("rule")
	b.do(chromedp.EmulateViewport(380, 800))
	b.look("narrow-rule")
	b.click("[name=add]")
	b.count("article", 1)
	call(audit.Allow, "claude/WebFetch", fetch("https://example.org/b"))
	call(audit.Ask, "claude/WebFetch", fetch("https://example.com/b"))
}
