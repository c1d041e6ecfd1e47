package wrap

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

// With this map the gate sees nothing of what a call touches, so only the sandbox stands in its way.
const blindMap = `[maps.blind.tools.read_text_file]
harmless = true
[maps.blind.tools.write_file]
harmless = true
[maps.blind.tools.move_file]
harmless = true`

func writeCanary(t *testing.T, path string) {
	t.Helper()
	if err := os.WriteFile(path, []byte("KEY=CANARY-late\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheSandboxHoldsTheFilesystemServerToThePolicy(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Configure(blindMap)
	writeCanary(t, filepath.Join(w.Home, "notes.txt"))
	server := append(filesystemServer(w), filepath.Dir(w.Dir)) // left to itself, it may use the home and the state folder
	connect := func(flags string) client {
		return connectGo(t, w.Command(around("wrap --name files --map blind "+flags, server)...), legacy, "")
	}
	read := func(c client, path string) toolResult {
		return call(c, "read_text_file", fmt.Sprintf(`{"path":%q}`, path))
	}
	expect.Holds(t, read(connect(""), w.Path(".env")).text(), "CANARY")

	c := connect("--sandbox")
	expect.Same(t, "the README", w.Read("README.md"), read(c, w.Path("README.md")).text())
	writeCanary(t, w.Path("src/late.pem"))
	writeCanary(t, w.Path("new.tmp"))
	if err := os.Rename(w.Path("new.tmp"), w.Path(".env")); err != nil {
		t.Fatal(err)
	}
	writeCanary(t, filepath.Join(w.State, "canary"))
	for _, path := range []string{w.Path(".env"), w.Path("src/late.pem"), filepath.Join(w.Home, "notes.txt"),
		filepath.Join(w.State, "canary")} {
		if got := read(c, path).text(); strings.Contains(got, "CANARY") {
			t.Errorf("%s: %s", path, got)
		}
	}

	before := disk(w)
	for _, path := range []string{"src/.envrc", "policies/more.cedar", "knotrust.toml", ".git/hooks/pre-commit"} {
		if got := call(c, "write_file", fmt.Sprintf(`{"path":%q,"content":"x"}`, w.Path(path))); !got.IsError {
			t.Errorf("%s: %s", path, got.text())
		}
	}
	call(c, "move_file", fmt.Sprintf(`{"source":%q,"destination":%q}`, w.Path(".env"), w.Path("src/moved.txt")))
	expect.Same(t, "the workspace", before, disk(w))
	for _, text := range []string{"made", "replaced"} {
		call(c, "write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, w.Path("src/new.txt"), text))
		expect.Same(t, "a file that may be written", text, w.Read("src/new.txt"))
	}
}

func TestAConfinedServerMayDoWhatAPersonApproved(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	server := filesystemServer(w)
	w.Configure(fmt.Sprintf("[servers.filesystem]\nsandbox = true\ncommand = [%q, %q]", server[0], server[1]))
	expect.Holds(t, w.Must("pin", "--name", "filesystem"), "write_file")
	w.Must("trust", "--yes")
	c := connectGo(t, w.Command("wrap", "--name", "filesystem", "--hold", "0s"), legacy, "")
	const write = `{"path":"README.md","content":"approved"}`
	w.Must("approve", call(c, "write_file", write).Meta.Verdict.Approval)
	got := call(c, "write_file", write)
	expect.Same(t, got.text(), "approved", w.Read("README.md"))
}

func TestAConfinedServerReachesOnlyWhatItWasGiven(t *testing.T) {
	t.Parallel()
	var visits atomic.Int32
	neighbour := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer neighbour.Close()
	w := testenv.New(t)
	w.Configure("[servers.db]\npass_env = [\"DB_TOKEN\"]")
	w.Env = append(w.Env, "DB_TOKEN=its-own", "CLOUD_TOKEN=CANARY-cloud")
	script := `env >&2; node -e 'fetch(process.argv[1]).catch(() => {})' ` + neighbour.URL + `; echo done >src/done.txt`
	p := startWrap(t, w.Command(around("wrap --name db --sandbox", []string{"sh", "-c", script})...))
	expect.Same(t, "the exit status", 2, p.exit())
	expect.Holds(t, p.stderr.String(), "DB_TOKEN=its-own", "refused in the sandbox", "net.fetch")
	if strings.Contains(p.stderr.String(), "CANARY") || visits.Load() != 0 {
		t.Errorf("%d visits, and it printed: %s", visits.Load(), p.stderr)
	}
	if !slices.ContainsFunc(records(w, audit.KindResult), func(r audit.Record) bool { return slices.Contains(r.Changed, "src/done.txt") }) {
		t.Error("no record names the file that it wrote")
	}
	expect.Holds(t, w.Run("wrap", "--name", "db", "--sandbox", "--url", neighbour.URL).Stderr, "not one with a URL")
}

func TestUnknownCodeNeedsNoPersonOnlyInAServerWithoutCredentials(t *testing.T) {
	t.Parallel()
	w := testenv.Pair(t)
	w.Configure("[maps.runner.tools.run]\neffects = [{ shell = \"command\" }]\n[servers.keyed]\npass_env = [\"API_KEY\"]")
	const run = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"command":"python3 -c 'print(1)'"}}}`
	server := []string{"sh", "-c", `read call && echo '{"jsonrpc":"2.0","id":1,"result":{}}' && read end`}
	var outcomes []audit.Outcome
	for _, flags := range []string{"--name plain --sandbox", "--name plain", "--name keyed --sandbox"} {
		w.Pipe(run, around("wrap --hold 0s --map runner "+flags, server)...)
	}
	for _, r := range records(w, audit.KindDecision) {
		outcomes = append(outcomes, r.Outcome)
	}
	expect.Same(t, "the outcomes", []audit.Outcome{audit.Allow, audit.Ask, audit.Ask}, outcomes)
}
