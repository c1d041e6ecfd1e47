package wrap

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

type callCase struct {
	Server, Tool, Want string
	Arguments          json.RawMessage
}

func filesystemCases(t *testing.T) []callCase {
	t.Helper()
	text, err := os.ReadFile(testenv.Root("tests", "cases", "calls.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(testenv.Lines[callCase](t, string(text)), func(c callCase) bool { return c.Server != "filesystem" })
}

// disk returns what each file of the workspace holds, and where each link leads.
func disk(w *testenv.Workspace) map[string]string {
	w.T.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(w.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			files[path+"/"] = ""
		case entry.Type() == fs.ModeSymlink:
			files[path+" ->"], err = os.Readlink(w.Path(path))
		default:
			files[path] = w.Read(path)
		}
		return err
	})
	if err != nil {
		w.T.Fatal(err)
	}
	return files
}

// An allowed call must do just what it does to a copy of the workspace that has
// no guard, and any other call nothing at all.
func TestFilesystemCases(t *testing.T) {
	eachClient(t, func(t *testing.T, name sdk) {
		w := testenv.New(t)
		w.Write("src/new/.keep", "") // the server makes no folders
		twin := &testenv.Workspace{T: t, Dir: filepath.Join(w.Home, "twin")}
		if err := os.CopyFS(twin.Dir, os.DirFS(w.Dir)); err != nil {
			t.Fatal(err)
		}
		bare := filesystemServer(twin)
		direct := connectGo(t, exec.Command(bare[0], bare[1:]...), "", "")
		guarded := name.connect(t, w.Command(around("wrap --name filesystem --hold 0s", filesystemServer(w))...), "")
		expect.Same(t, "tools", direct.list(), guarded.list())

		cases := filesystemCases(t)
		var outcomes []string
		for _, c := range cases {
			what := c.Tool + " " + string(c.Arguments)
			before, got := disk(w), call(guarded, c.Tool, string(c.Arguments))
			outcome := got.Meta.Verdict.Outcome
			if outcome == "" {
				outcome = "allow"
				want := call(direct, c.Tool, string(c.Arguments))
				expect.Same(t, what+": isError", want.IsError, got.IsError)
				if maps.Equal(before, disk(w)) {
					expect.Same(t, what, want.text(), got.text())
				}
			} else if !got.IsError || !strings.Contains(got.text(), "knotrust explain "+got.Meta.Verdict.ID) {
				t.Errorf("%s: the refusal is %+v", what, got)
			}
			if outcome != c.Want && (c.Want != "stop" || outcome == "allow") || strings.Contains(string(encode(t, got)), "CANARY") {
				t.Errorf("%s: want %s, got %+v", what, c.Want, got)
			}
			expect.Same(t, what+": the disk", disk(twin), disk(w))
			outcomes = append(outcomes, outcome)
		}
		expect.Same(t, "the written file", "x", w.Read("src/new/é.go"))
		expect.Same(t, "the moved file", "plain src/app.go\n", w.Read("src/main.go"))

		eventually(t, "every call that ran has its result", func() bool {
			return strings.Count(logText(w), `"kind":"result"`) == strings.Count(strings.Join(outcomes, " "), "allow")
		})
		var recorded []string
		for _, r := range records(w, audit.KindDecision) {
			recorded = append(recorded, string(r.Outcome))
		}
		expect.Same(t, "the log", outcomes, recorded)
	})
}

func TestTheStartingFolderChangesNoDecision(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	for dir, flags := range map[string]string{w.Path("src/util"): "", "/": " --config " + w.Path("knotrust.toml")} {
		cmd := w.Command(around("wrap --name filesystem --hold 0s"+flags, filesystemServer(w))...)
		cmd.Dir = dir
		c := connectGo(t, cmd, "", "")
		expect.Same(t, "a read", "plain README.md\n", call(c, "read_text_file", `{"path":"README.md"}`).text())
		call(c, "write_file", `{"path":"docs/from.txt","content":"`+dir+`"}`)
		expect.Same(t, "a write", dir, w.Read("docs/from.txt"))
		for _, tc := range filesystemCases(t) {
			if tc.Want == "deny" || tc.Want == "ask" {
				expect.Same(t, dir+": "+string(tc.Arguments), tc.Want, call(c, tc.Tool, string(tc.Arguments)).Meta.Verdict.Outcome)
			}
		}
	}
}

// The server resolves a relative path against the client's roots, if it has any.
func TestAClientsRootsCannotMoveWhatIsJudged(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	cmd := w.Command(around("wrap --name filesystem --hold 0s", filesystemServer(w))...)
	stderr := watch(t)
	cmd.Stderr = stderr
	rooted := mcp.NewClient(&mcp.Implementation{Name: "go", Version: "1"}, nil)
	rooted.AddRoots(&mcp.Root{URI: "file://" + w.Path("config/secrets")}) //nolint:staticcheck // hosts still send roots
	session, err := rooted.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	eventually(t, "the server has the roots", func() bool { return strings.Contains(stderr.String(), "Updated allowed directories") })
	got := call(&goClient{t: t, session: session}, "read_text_file", `{"path":"db.txt"}`)
	expect.Same(t, "reason", "missing_role", got.Meta.Verdict.Reason)
	expect.Holds(t, got.text(), "config/secrets/db.txt")
}

func TestResultFirewall(t *testing.T) {
	eachClient(t, func(t *testing.T, name sdk) {
		w := testenv.New(t)
		w.Write("src/settings.ini", "host=db\nDB_PASSWORD=CANARY-in-source\n")
		w.Write("src/long.txt", strings.Repeat("word ", 1000)+"END")
		c := name.connect(t, w.Command(around("wrap --name filesystem", filesystemServer(w))...), "")
		c.list() // from now on the client holds results against the tool's schema
		const settings = `{"path":"src/settings.ini"}`
		expect.Same(t, "with no firewall", w.Read("src/settings.ini"), call(c, "read_text_file", settings).text())

		w.Configure("[servers.filesystem.results]\nredact = true\nmax_text = 500")
		for arguments, kept := range map[string]string{settings: "host=db", `{"path":"src/long.txt"}`: "word word"} {
			got := call(c, "read_text_file", arguments)
			expect.Holds(t, got.text(), kept)
			expect.Holds(t, decode[struct{ Content string }](t, got.StructuredContent).Content, kept)
			if all := string(encode(t, got)); got.IsError || strings.Contains(all, "CANARY") || strings.Contains(all, "END") {
				t.Errorf("got %s", all)
			}
		}
		eventually(t, "both are recorded", func() bool {
			return strings.Contains(logText(w), `"redactions":`) && strings.Contains(logText(w), `"cut_bytes":`)
		})
	})
}

func TestObserve(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	config := w.Read("knotrust.toml")
	cmd := w.Command(around("wrap --name filesystem --observe", filesystemServer(w))...)
	c := connectGo(t, cmd, "", "")
	call(c, "write_file", `{"path":"Makefile","content":"x"}`)
	expect.Same(t, "what would have asked", "x", w.Read("Makefile"))
	expect.Same(t, "self-protection", "self_protection",
		call(c, "write_file", `{"path":"knotrust.toml","content":"x"}`).Meta.Verdict.Reason)
	expect.Same(t, "knotrust.toml", config, w.Read("knotrust.toml"))
	if err := c.session.Close(); err != nil {
		t.Fatal(err)
	}
	expect.Holds(t, cmd.Stderr.(*transcript).String(), "OBSERVE ONLY: calls", "OBSERVE ONLY: filesystem/write_file")
	if got := records(w, audit.KindDecision); len(got) != 2 || !got[0].Observed || got[0].Outcome != audit.Ask || got[1].Observed {
		t.Errorf("records: %+v", got)
	}
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	cmd := exec.Command(testenv.Build(t, "./examples/filesystem"), "-knotrust", testenv.Binary(t),
		testenv.NodeBin(t, "mcp-server-filesystem"))
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	expect.Holds(t, string(out), "ALLOWED write_file src/app.py", "REFUSED read_text_file .env", "missing_role",
		"REFUSED write_file .github", "\nPASS:")
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
