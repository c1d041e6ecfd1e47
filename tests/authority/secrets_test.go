package authority

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func noCanary(t *testing.T, where, text string) {
	t.Helper()
	if strings.Contains(text, "CANARY") {
		t.Errorf("the secret is in %s:\n%s", where, text)
	}
}

// checkState looks through the state folder, once no call is held any more.
func checkState(t *testing.T, w *world) {
	t.Helper()
	files := 0
	err := filepath.WalkDir(w.State, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entry.IsDir() {
			expect.Same(t, "mode of "+path, 0o700, info.Mode().Perm())
			return nil
		}
		files++
		expect.Same(t, "mode of "+path, 0o600, info.Mode().Perm())
		data, err := os.ReadFile(path)
		noCanary(t, path, string(data))
		return err
	})
	if err != nil || files == 0 {
		t.Errorf("read %d files: %v", files, err)
	}
}

func TestGrantForAWhileHoldsNoSecret(t *testing.T) {
	w := newWorld(t)
	w.Configure("[approvals]\nhold = \"1ms\"")
	const line = "DB_PASS=CANARY make seed"
	out := w.shell("codex", line)
	noCanary(t, "the hook's answer", out.Stdout+out.Stderr)
	grant := w.grant("approve", w.held().ID, "--for", "1h")
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(grant.Token, ".")[1])
	if err != nil {
		t.Fatal(err)
	}
	expect.Holds(t, string(payload), "make seed")
	noCanary(t, "the grant", string(payload))
	w.shell("codex", line)
	expect.Same(t, "verdicts", []string{"ask", "allow"}, w.verdicts())
	checkState(t, w)
}

func TestSecretsStayOutOfRecords(t *testing.T) {
	w := newWorld(t)
	notices := filepath.Join(t.TempDir(), "notices")
	w.Configure("[approvals]\nnotify = ['tee', '-a', '" + notices + "']")
	const arguments = `{"h":{"X-Api-Key":"CANARY"},"url":"https://u:CANARY@example.org"}`
	api := w.wrap("api", "1ms")
	noCanary(t, "the refusal", api.call("get", arguments).Text)
	call := w.held()
	expect.Same(t, "what the approver sees", arguments, string(call.Arguments))
	w.Must("approve", call.ID)
	api.call("get", arguments)
	expect.Same(t, "calls", []string{"get " + arguments}, w.ran())
	noCanary(t, "the refusal of bad input", api.call("get", `{"token":"CANARY","token":"CANARY"}`).Text)
	noCanary(t, "the wrapper's log", api.close())

	for tool, input := range map[string]string{
		"WebFetch": `{"url":"https://u:CANARY@example.org","prompt":"p"}`,
		"Bash":     `{"command":"curl -H 'X-Api-Key: CANARY' https://u:CANARY@example.org"}`,
	} {
		out := w.hook("claude", tool, input)
		noCanary(t, "the answer about "+tool, out.Stdout+out.Stderr)
	}
	noCanary(t, "the log", w.Must("audit", "export")+w.Must("explain"))
	notified, err := os.ReadFile(notices)
	if err != nil {
		t.Fatal(err)
	}
	expect.Holds(t, string(notified), call.ID)
	noCanary(t, "the notification", string(notified))
	checkState(t, w)
}
