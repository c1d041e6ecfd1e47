package policy

import (
	"encoding/xml"
	"os"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const writeReadme = `call = "repo.write.files"` + "\n" + `arguments = { path = "README.md" }` + "\n"

func TestVerdictOnACase(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	const readSecret = `call = "shell"` + "\n" + `arguments = { command = "cat .env" }` + "\n"
	const grant = `grants = [{ actions = ["repo.write.files"], resource = "*.md", uses = 2 }]` + "\n"
	const writes = `earlier = [{ call = "repo.write.files", arguments = { path = "a.md" }, times = `
	for _, c := range []struct{ text, failure string }{
		{writeReadme + `outcome = "refuse"`, ""},
		{writeReadme + "approved = true\n" + `outcome = "allow"`, ""},
		{writeReadme + grant + writes + "1 }]\n" + `outcome = "allow"`, ""},
		{writeReadme + grant + writes + "2 }]\n" + `outcome = "allow"`, "want allow, got ask"},
		{writeReadme + grant + writes + "3 }]\n" + `outcome = "ask"`, "earlier call 1, time 3: want allow, got ask"},
		{readSecret + `outcome = "allow"`, `permit read-secrets (policies/starter.cedar:`},
		{readSecret + `roles = ["secrets_reader"]` + "\n" + `outcome = "refuse"`, "want refuse, got allow"},
		{readSecret + "outcome = 'deny'\nreason = 'forbidden'", "want the reason forbidden, got missing_role"},
		{writeReadme + "outcome = 'ask'\npolicy = 'merge'", "want the policy merge to decide, got write-sources"},
		{writeReadme + "outcome = 'ask'\npolicy = 'write-source'", `there is no policy "write-source"; did you mean "write-sources"?`},
		{"call = 'shell'\narguments = { cmd = 'ls' }\noutcome = 'deny'", `if that is meant, add reason = "bad_input"`},
	} {
		w.Write("one.toml", "# One case.\n[[case]]\nname = 'this'\n"+c.text)
		if out := w.Run("test", "one.toml"); c.failure == "" {
			ends(t, out, 0, "1 passed, 0 failed")
		} else {
			ends(t, out, 1, "FAIL one.toml:2: this", c.failure, "0 passed, 1 failed")
		}
	}
}

func TestUnexercisedPolicies(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("policies/team.cedar", "\n"+`@id("no-vendor") forbid (principal, action, resource in Path::"vendor");`)
	const report = `policies/team.cedar:2: no case exercises the policy "no-vendor"`
	ends(t, w.Run("test"), 0, report)
	ends(t, w.Run("test", "--strict"), 1, report)
	ends(t, w.Run("test", "--json"), 0, `{"unexercised":"no-vendor","file":"policies/team.cedar","line":2}`)

	w.Write("policies/team/vendor.toml", "[[case]]\ncall = 'repo.read.files'\narguments = { path = 'vendor/a' }\noutcome = 'deny'")
	ends(t, w.Run("test", "--strict"), 0, " 0 failed")
}

func TestJUnit(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Write("cases/a.toml", "[[case]]\nname = 'passes'\n"+writeReadme+"outcome = 'ask'\n")
	w.Write("cases/b.toml", "\n[[case]]\n"+`name = "<é> & \" ]]> \u001b"`+"\n"+writeReadme+"outcome = 'allow'\n")
	ends(t, w.Run("test", "cases", "--junit", "reports/new/junit.xml"), 1)

	type failure struct {
		Message string `xml:"message,attr"`
	}
	type testCase struct {
		Name    string   `xml:"name,attr"`
		File    string   `xml:"file,attr"`
		Line    int      `xml:"line,attr"`
		Failure *failure `xml:"failure"`
	}
	type report struct {
		Tests    int        `xml:"tests,attr"`
		Failures int        `xml:"failures,attr"`
		Cases    []testCase `xml:"testsuite>testcase"`
	}
	var got report
	must(t, xml.Unmarshal([]byte(w.Read("reports/new/junit.xml")), &got))
	expect.Same(t, "the report", report{2, 1, []testCase{
		{"passes", "cases/a.toml", 1, nil},
		{`<é> & " ]]> \u{1b}`, "cases/b.toml", 2, &failure{"want allow, got ask"}},
	}}, got)
}

func TestCasesIgnoreTheUsersState(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	want := w.Must("test", "--verbose")

	w.Must("task", "start", "T-1", "--profile", "review")
	w.Must("grant", "issue", "--for", "1h", "--role", "secrets_reader", "--role", "admin")
	expect.Same(t, "reading a secret", "", hook(w, "Read", `{"file_path":".env"}`))
	state := contents(t, w.State)
	expect.Same(t, "with a task, a grant and history", want, w.Must("test", "--verbose"))
	expect.Same(t, "the state", state, contents(t, w.State))

	must(t, os.RemoveAll(w.State))
	expect.Same(t, "with no state", want, w.Must("test", "--verbose"))
	if _, err := os.Stat(w.State); err == nil {
		t.Error("test made a state folder")
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	// Each mistake is in the middle one of three cases, which starts on line 4.
	const sound = "[[case]]\ncall = 'shell'\noutcome = 'deny'\n"
	for _, c := range []struct{ text, line, cause string }{
		{"[[case]]\ncall = 'shell'", "4", "no outcome"},
		{"[[case]]\noutcome = 'deny'", "4", "there is no call"},
		{"[[case]]\ncall = 'shel'\noutcome = 'deny'", "5", `did you mean "shell"?`},
		{"[[case]]\ncall = 'shell'\noutcome = 'alow'", "6", `the outcome "alow"`},
		{"[[cases]]", "4", `did you mean "case"?`},
		{sound + "polcy = 'x'", "7", `did you mean "policy"?`},
		{sound + "profile = 'reveiw'", "7", `did you mean "review"?`},
		{sound + "roles = 'admin'", "7", "incompatible types"},
		{sound + "name = 'open", "7", "newline"},
		{sound + "outcome = 'ask'", "7", "already been defined"},
		{sound + "arguments = 3", "7", "must be a table"},
		{sound + "arguments = { on = 2030-01-02 }", "7", "put it in quotes"},
		{sound + "grants = [{ actions = ['repo.write.files'] }]", "7", "needs a resource"},
		{sound + "[[case.earlier]]\ncall = 'shell'\ntimes = 0", "9", "times must be from 1"},
		{sound + "[[case.earlier]]\ncall = 'shel'\n[[case.earlier]]\ncall = 'shell'", "4", `earlier call 1: "shel"`},
		{sound + "grants = [\n{ roles = ['admn'] },\n{ roles = ['admin'] },\n]", "4", `grant 1: unknown role "admn"`},
	} {
		w.Write("bad.toml", sound+c.text+"\n"+sound)
		out := w.Run("test", "bad.toml")
		ends(t, out, 2, "bad.toml:"+c.line+":", c.cause)
		expect.Same(t, "mistakes in "+c.text, 1, strings.Count(out.Stderr, "bad.toml:"))
	}
	w.Write("empty.toml", "")
	ends(t, w.Run("test", "empty.toml"), 2, "empty.toml holds no [[case]]")
	ends(t, w.Run("test", "--run", "no such name"), 2, "no case has")
}
