package gateway

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

const (
	tmp = `{"t":"tmp"}`
	ran = `"rows":3`
)

// dbWorkspace serves the server "db", on which count is allowed, drop asks and
// wipe is forbidden. The file "journal" has a line for each call that ran.
func dbWorkspace(t testing.TB) *testenv.Workspace {
	t.Helper()
	w := testenv.New(t)
	w.Write("journal", "")
	w.Write("policies/db.cedar", `
@id("count") permit (principal, action == Action::"db/count", resource);
@id("no-wipe") forbid (principal, action == Action::"db/wipe", resource);`)
	w.Configure(fmt.Sprintf("[servers.db]\ncommand = [%q, %q]", testenv.Build(t, "./tests/wrap/testdata/dbserver"), w.Path("journal")))
	return w
}

// onPostgres moves the workspace's log to a new database.
func onPostgres(w *testenv.Workspace) *testenv.Postgres {
	db := testenv.NewPostgres(w.T)
	w.Env = append(w.Env, "DATABASE_URL="+db.URL)
	w.Configure(`store = "${DATABASE_URL}"`)
	return db
}

func journalIs(w *testenv.Workspace, want string) {
	w.T.Helper()
	if got := w.Read("journal"); got != want {
		w.T.Errorf("the server ran %q, want %q", got, want)
	}
}

// firstID returns the id of the first item that a command printed as JSON.
func firstID(t testing.TB, out testenv.Output) string {
	t.Helper()
	items := testenv.Lines[struct{ ID string }](t, out.Stdout)
	if out.Code != 0 || len(items) == 0 {
		t.Fatalf("no item: %+v", out)
	}
	return items[0].ID
}
