package hook

import (
	"os"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const (
	lineStart = `source '/a b/snapshot.sh' 2>/dev/null || true && { \builtin shopt -u extglob; } >/dev/null 2>&1 || true && eval `
	lineEnd   = ` < /dev/null && pwd -P >| /tmp/claude-1-cwd`
)

func TestTheCommandComesOutOfClaudeCodesLine(t *testing.T) {
	for word, want := range map[string]string{
		`false`:                        "false",
		`'echo '"'"'a b'"'"' "$x" *'`:  `echo 'a b' "$x" *`,
		`echo\ \*`:                     "echo *",
		"'cat <<EOF\n\\\nEOF\n'":       "cat <<EOF\n\\\nEOF\n",
		`'x && eval y && pwd -P >| z'`: "x && eval y && pwd -P >| z",
	} {
		line, err := parseClaudeLine(lineStart + word + lineEnd)
		if err != nil {
			t.Fatal(err)
		}
		expect.Same(t, word, []string{want, "/a b/snapshot.sh", "/tmp/claude-1-cwd"}, []string{line.command, line.snapshot, line.dirFile})
		expect.Same(t, word, lineStart+word+" 3>&- < /dev/null && pwd -P >&3", line.withDescriptor())
	}
}

func TestALineOfAnotherShapeIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "ls", "pwd -P >| /tmp/a", lineStart + "ls", lineStart + "'ls" + lineEnd,
		lineStart + `"$(ls)"` + lineEnd, lineStart + "ls src" + lineEnd, lineStart + "ls" + lineEnd + "; ls",
	} {
		if line, err := parseClaudeLine(text); err == nil {
			t.Errorf("%q gave the command %q", text, line.command)
		}
	}
}

func FuzzClaudeLine(f *testing.F) {
	f.Add(`echo 'a' "$b" \ && ~ {a,b}`)
	f.Fuzz(func(t *testing.T, command string) {
		word, err := hosts.Quote(command)
		if err != nil {
			return
		}
		line, err := parseClaudeLine(lineStart + word + lineEnd)
		if err == nil && line.command != command {
			t.Errorf("got %q", line.command)
		}
	})
}

// place takes a ticket for the command, and says where that would run.
func place(t *testing.T, dir tickets, key string) string {
	taken, err := dir.takeFirst(dir.matching(key))
	switch {
	case err != nil:
		t.Fatal(err)
	case taken == nil:
		return "unannounced"
	case taken.isInside():
		return "inside"
	}
	return "outside"
}

func TestAContainedCallNeverGetsATicketForOutside(t *testing.T) {
	type issued struct {
		call   string
		inside bool
	}
	for name, tc := range map[string]struct {
		tickets []issued
		want    []string
	}{
		"once each":               {[]issued{{"1", false}, {"2", false}}, []string{"outside", "outside", "unannounced"}},
		"after a declined prompt": {[]issued{{"1", false}, {"2", true}}, []string{"inside", "unannounced"}},
		"beside an open prompt":   {[]issued{{"1", true}, {"2", false}}, []string{"inside", "outside"}},
		"two hooks that disagree": {[]issued{{"1", true}, {"1", false}}, []string{"inside", "unannounced"}},
	} {
		dir, key := tickets(t.TempDir()), commandKey("/", "make")
		for _, one := range tc.tickets {
			if _, err := dir.issue(ticket{}, key, one.call, one.inside); err != nil {
				t.Fatal(err)
			}
		}
		expect.Same(t, "another command", "unannounced", place(t, dir, commandKey("/", "make all")))
		for _, want := range tc.want {
			expect.Same(t, name, want, place(t, dir, key))
		}
	}
}

func TestTicketsEnd(t *testing.T) {
	dir, key := tickets(t.TempDir()), commandKey("/", "git push")
	old, _ := dir.issue(ticket{}, key, "1", false)
	if _, err := dir.issue(ticket{}, key, "2", false); err != nil {
		t.Fatal(err)
	}
	if err := os.Chtimes(dir.path(old), time.Time{}, time.Now().Add(-2*ticketLife)); err != nil {
		t.Fatal(err)
	}
	dir.drop("2")
	expect.Same(t, "the place", "unannounced", place(t, dir, key))
}
