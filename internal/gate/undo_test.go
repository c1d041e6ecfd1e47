package gate_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/undo"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// committed returns a gate that allows everything, in a repository with one commit.
func committed(t *testing.T) (fixture, *testenv.Workspace) {
	t.Helper()
	g, w := onDisk(t)
	w.Policy("wide", permitAll)
	git(w, "add", "-A")
	git(w, "commit", "-qm", "Start")
	return g, w
}

func git(w *testenv.Workspace, args ...string) {
	w.T.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.org"}, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.T.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

func keeperOf(g fixture) *undo.Keeper {
	call := undo.Call{ID: "d-long", Time: time.Now(), Workspace: g.Workspace()}
	return gate.Shelf(g.rules().Project).Keeper(g.Workspace(), func() undo.Call { return call })
}

func shell(line string) gate.Request { return request("shell", fmt.Sprintf(`{"command":%q}`, line)) }

func TestUndoBringsBackWhatGitCannot(t *testing.T) {
	g, w := committed(t)
	w.Write("src/app.go", "a day's work")
	w.Write("src/new/idea.go", "an idea")
	g.must(os.Chmod(w.Path("src/new/idea.go"), 0o755))
	g.must(os.Symlink("idea.go", w.Path("src/new/link")))
	d := g.want(allow, shell("rm -rf src"))
	g.must(os.RemoveAll(w.Path("src")))
	g.Finish(d, gate.Result{Success: true})

	expect.Holds(t, w.Must("undo", "--list"), d.ID, "rm -rf src", "src/app.go and 2 more")
	shown := w.Pipe("n\n", "undo")
	expect.Holds(t, shown.Stdout, "src/new/idea.go is gone", "Files brought back: 0.")
	equal(t, false, strings.Contains(shown.Stdout, "text.go")) // git has it
	w.Must("undo", "--yes")
	equal(t, []string{"a day's work", "an idea"}, []string{w.Read("src/app.go"), w.Read("src/new/link")})
	info, err := os.Stat(w.Path("src/new/idea.go"))
	g.must(err)
	equal(t, os.FileMode(0o755), info.Mode().Perm())
	expect.Holds(t, w.Run("undo", "--yes").Stderr, "nothing to undo")
}

func TestUndoBringsBackTheIgnoredFilesOfARemovedWorktree(t *testing.T) {
	g, w := committed(t)
	w.Write(".git/info/exclude", "notes.txt\n")
	git(w, "worktree", "add", "-q", "../side")
	w.Write("../side/notes.txt", "my notes")
	d := g.want(allow, shell("git worktree remove ../side"))
	git(w, "worktree", "remove", "../side")
	g.Finish(d, gate.Result{Success: true})
	w.Must("undo", "--yes")
	equal(t, "my notes", w.Read("../side/notes.txt"))
}

func TestUndoNeverOverwritesNewerWorkUnasked(t *testing.T) {
	g, w := committed(t)
	w.Write("src/app.go", "mine")
	w.Write("docs/guide.md", "my guide")
	d := g.want(allow, shell("echo x | tee src/app.go docs/guide.md"))
	w.Write("src/app.go", "x\n")
	w.Write("docs/guide.md", "x\n")
	g.Finish(d, gate.Result{Success: true})
	w.Write("src/app.go", "newer work")

	out := w.Run("undo", "--yes")
	expect.Holds(t, out.Stdout, "src/app.go may hold newer work", "--overwrite")
	equal(t, []string{"1", "newer work", "my guide"}, []string{fmt.Sprint(out.Code), w.Read("src/app.go"), w.Read("docs/guide.md")})

	text := w.Pipe("y\n", "undo", d.ID[:8]).Stdout
	equal(t, "mine", w.Read("src/app.go"))
	_, back, _ := strings.Cut(text, "To take that back: knotrust undo ")
	w.Must("undo", strings.TrimSpace(back), "--yes")
	equal(t, "newer work", w.Read("src/app.go"))
}

func TestUndoKnowsAHostsOwnWork(t *testing.T) {
	for name, test := range map[string]struct {
		request gate.Request
		after   bool
		want    string
	}{
		"by the call's text":       {request("claude/Write", `{"file_path":"src/app.go","content":"theirs"}`), false, "mine"},
		"by the after-tool event":  {shell("printf theirs > src/app.go"), true, "mine"},
		"not at all, and so keeps": {shell("printf theirs > src/app.go"), false, "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := committed(t)
			w.Write("src/app.go", "mine")
			test.request.Door, test.request.HostCall = "hook", "call-1"
			g.want(allow, test.request)
			w.Write("src/app.go", "theirs")
			if test.after {
				g.must(g.FinishPrompted(t.Context(), test.request, gate.RanAndSucceeded))
			}
			w.Run("undo", "--yes")
			equal(t, test.want, w.Read("src/app.go"))
		})
	}
}

func TestUndoFollowsNoLinkThatTookAFoldersPlace(t *testing.T) {
	g, w := committed(t)
	w.Write("notes/a.txt", "mine")
	g.want(allow, shell("rm -rf notes"))
	g.must(os.RemoveAll(w.Path("notes")))
	g.must(os.Symlink(w.Home, w.Path("notes")))
	expect.Holds(t, w.Run("undo", "--yes", "--overwrite").Stdout, "in its way")
	if _, err := os.Stat(w.Home + "/a.txt"); err == nil {
		t.Error("the copy was written through the link")
	}
}

func TestACallThatCannotBeUndoneAsks(t *testing.T) {
	g, w := committed(t)
	for _, name := range []string{"src/data.bin", "config/secrets/ignored.bin"} {
		w.Write(name, "")
		g.must(os.Truncate(w.Path(name), 1<<30))
	}
	g.must(os.Remove(w.Path("policies/starter.cedar")))
	w.Must("trust", "--yes")
	g.want(allow, shell("rm config/secrets/ignored.bin"))

	remove := shell("rm src/data.bin")
	equal(t, gate.Refuse, g.Check(t.Context(), remove).Next())
	held := g.want(ask, remove)
	expect.Holds(t, held.Message, "no copy of src/data.bin can be kept")
	_, err := g.Approve(t.Context(), gate.Approval{ID: held.Approval, For: time.Hour})
	expect.Holds(t, fmt.Sprint(err), "only be approved once")
	_, err = g.Approve(t.Context(), gate.Approval{ID: held.Approval})
	g.must(err)
	equal(t, 1, len(g.want(allow, remove).Spent))
	g.want(ask, remove)
}

func TestARefusedCallLeavesNoCopies(t *testing.T) {
	g, w := onDisk(t)
	g.want(ask, writeMakefile)
	g.want("deny scope_not_allowed", request("repo.write.files", `{"path":".env"}`))
	expect.Holds(t, w.Must("undo", "--list"), "No copies")
}

func TestAKeeperOfManyWritesKeepsOnlyWork(t *testing.T) {
	g, w := committed(t)
	w.Write(".git/info/exclude", "target/\n")
	var paths []string
	for i := range 40 {
		paths = append(paths, fmt.Sprintf("src/clean%d.go", i), fmt.Sprintf("target/out%d", i))
	}
	for _, path := range paths {
		w.Write(path, "text")
		g.must(os.Chtimes(w.Path(path), time.Time{}, time.Now().Add(-time.Hour)))
	}
	git(w, "add", "-A")
	git(w, "commit", "-qm", "More")
	w.Write("src/app.go", "mine")

	keeper := keeperOf(g)
	g.must(keeper.Before(w.Path("src/made.go")))
	w.Write("src/made.go", "the call's own")
	for _, path := range append(paths, "src/made.go", "src/app.go") {
		g.must(keeper.Before(w.Path(path)))
	}
	kept := fmt.Sprint(testenv.Lines[undo.Pack](t, w.Must("undo", "--list", "--json"))[0].Files)
	holds := func(name string) bool { return strings.Contains(kept, name) }
	equal(t, []bool{true, false, false, false}, []bool{holds("src/app.go"), holds("clean39"), holds("target"), holds("made.go")})
}

func TestCopiesAreBoundedInAgeAndSize(t *testing.T) {
	g, w := committed(t)
	shelf := gate.Shelf(g.rules().Project)
	var ids []string
	for _, age := range []time.Duration{undo.MaxAge + time.Hour, 3 * time.Hour, 2 * time.Hour, time.Hour} {
		id := g.want(allow, request("repo.write.files", `{"path":"src/app.go"}`)).ID
		pack := shelf.Dir + "/" + id + ".tar"
		g.must(os.Truncate(pack, 300<<20))
		g.must(os.Chtimes(pack, time.Time{}, time.Now().Add(-age)))
		ids = append(ids, id)
	}
	var kept []string
	for _, pack := range testenv.Lines[undo.Pack](t, w.Must("undo", "--list", "--json")) {
		kept = append(kept, pack.ID)
	}
	equal(t, []string{ids[3], ids[2]}, kept)
}

func TestUndoPassesOverACallThatDestroyedOnlyCommittedText(t *testing.T) {
	g, w := committed(t)
	w.Write("notes.md", "mine")
	g.want(allow, shell("rm notes.md"))
	g.must(os.Remove(w.Path("notes.md")))
	d := g.want(allow, shell("echo x > src/app.go"))
	w.Write("src/app.go", "x")
	g.Finish(d, gate.Result{})
	w.Must("undo", "--yes")
	equal(t, []string{"mine", "x"}, []string{w.Read("notes.md"), w.Read("src/app.go")})
}

func TestWorkIsKeptWithoutGitAndInAnotherWorktree(t *testing.T) {
	g, w := committed(t)
	git(w, "worktree", "add", "-q", "../tree")
	w.Write("../tree/big.dat", "")
	g.must(os.Truncate(w.Path("../tree/big.dat"), 1<<30))
	expect.Holds(t, g.want(ask, shell("rm ../tree/big.dat")).Message, "no copy")

	g.must(os.RemoveAll(w.Path(".git")))
	w.Write("bin/deploy.sh", "mine")
	keeper := keeperOf(g)
	g.must(keeper.Before(w.Path("bin/deploy.sh")))
	equal(t, true, keeper.HasCopies())
}

func TestALongCallKeepsAPersonsLaterEdit(t *testing.T) {
	g, w := committed(t)
	keeper := keeperOf(g)
	for _, text := range []string{"first", "a person's edit"} {
		w.Write("notes.md", text)
		g.must(os.Chtimes(w.Path("notes.md"), time.Time{}, time.Now().Add(time.Second)))
		g.must(keeper.Before(w.Path("notes.md")))
		w.Write("notes.md", "the program's")
	}
	w.Must("undo", "d-long.2", "--yes", "--overwrite")
	equal(t, "a person's edit", w.Read("notes.md"))

	// A pack that is swept while its call runs starts again.
	g.must(os.Remove(gate.Shelf(g.rules().Project).Dir + "/d-long.tar"))
	w.Write("more.md", "mine")
	g.must(keeper.Before(w.Path("more.md")))
	g.must(os.Remove(w.Path("more.md")))
	w.Must("undo", "d-long", "--yes")
	equal(t, "mine", w.Read("more.md"))
}
