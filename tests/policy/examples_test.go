package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func TestExamples(t *testing.T) {
	configs, _ := filepath.Glob(testenv.Root("examples", "*", "knotrust.toml"))
	if len(configs) == 0 {
		t.Fatal("there is no example")
	}
	for _, config := range configs {
		name := filepath.Base(filepath.Dir(config))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkWorkspace(t, example(t, name))
		})
	}
	t.Run("init", func(t *testing.T) {
		t.Parallel()
		checkWorkspace(t, testenv.New(t))
	})
}

func checkWorkspace(t *testing.T, w *testenv.Workspace) {
	t.Helper()
	ends(t, w.Run("lint", "--strict"), 0, "no findings")
	ends(t, w.Run("test", "--strict"), 0, " 0 failed")
	if claims, _ := filepath.Glob(w.Path("claims/*.cedar")); len(claims) > 0 {
		ends(t, w.Run(append([]string{"prove"}, claims...)...), 0, "proved")
	}
	copied, err := os.ReadFile(w.Path("policies/knotrust.cedarschema"))
	if err == nil && !strings.HasSuffix(string(copied), w.Must("schema")) {
		t.Error("the copy of the schema is stale; run in the example's folder: knotrust schema --write")
	}
}

func TestThreeRefundsATask(t *testing.T) {
	t.Parallel()
	w, server := example(t, "refunds"), testenv.Build(t, "./examples/refunds/server")
	w.Must("pin", "--check", "--name", "billing", "--", server)
	w.Must("task", "start", "T-1")
	const refund = `{"order":"A","amount":10.5}`
	first, second := wrap(w, "--name billing", server), wrap(w, "--name billing", server)

	first.call(ran, "refund", refund)
	// Neither refusals nor other tools use up the budget.
	first.call("invalid_amount", "refund", `{"order":"A","amount":-1}`)
	first.call("approval_required", "refund", `{"order":"A","amount":50.01}`)
	first.call(ran, "get_order", `{"order":"A"}`)
	second.call(ran, "refund", refund)
	first.call(ran, "refund", refund)
	for _, c := range []client{first, second} {
		expect.Holds(t, c.call("budget_spent", "refund", refund), "Hand the ticket to a person.")
	}
	expect.Holds(t, first.call(ran, "get_order", `{"order":"A"}`), `"refunds":2`, `"refunded":21`)
	expect.Holds(t, second.call(ran, "get_order", `{"order":"A"}`), `"refunds":1`)

	w.Must("task", "end")
	w.Must("task", "start", "T-2")
	expect.Holds(t, first.call(ran, "refund", refund), `"refunds":3`)
	ends(t, w.Run("replay"), 0, "0 would change, 0 unknown")

	// History follows the new answers: of each task's refunds, only the first is left.
	w.Write("policies/refunds.cedar", strings.Replace(w.Read("policies/refunds.cedar"), ">= 3", ">= 1", 1))
	ends(t, w.Run("replay"), 1, "allow -> deny  2 x billing/refund: budget_spent (three-refunds-a-task)")
}

func TestNoSendingAfterASecret(t *testing.T) {
	t.Parallel()
	w := example(t, "history")
	w.Env = append(w.Env, "MEMORY_FILE_PATH="+w.Path("memory.jsonl"))
	files, memory := wrapFilesystem(w, ""), wrap(w, "--name memory", testenv.NodeBin(t, "mcp-server-memory"))
	note := func(name string) string {
		return `{"entities":[{"name":"` + name + `","entityType":"note","observations":[]}]}`
	}
	// The hook only judges: nothing is fetched.
	fetch := func() string { return hook(w, "WebFetch", `{"url":"https://example.org/","prompt":"x"}`) }

	for door, readSecret := range map[string]func(){
		"server": func() { expect.Holds(t, files.call(ran, "read_text_file", `{"path":".env"}`), "DB_PASSWORD") },
		"hook":   func() { expect.Same(t, "reading", "", hook(w, "Read", `{"file_path":".env"}`)) },
	} {
		w.Must("task", "start", door)
		files.call(ran, "read_text_file", `{"path":"README.md"}`)
		memory.call(ran, "create_entities", note("before-"+door))
		expect.Same(t, "fetching before the secret", "", fetch())

		readSecret()
		memory.call("secret_was_read", "create_entities", note("after-"+door))
		expect.Holds(t, fetch(), `"deny"`, "secret_was_read")
		files.call(ran, "read_text_file", `{"path":"README.md"}`)
		w.Must("task", "end")

		if stored := w.Read("memory.jsonl"); !strings.Contains(stored, "before-"+door) || strings.Contains(stored, "after-") {
			t.Errorf("the server stored: %s", stored)
		}
	}
}
