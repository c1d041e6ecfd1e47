package gateway

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

const clients = 64

// team is three replicas on one database.
type team struct {
	*testenv.Workspace
	db       *testenv.Postgres
	replicas []*replica
}

func newTeam(t testing.TB) *team {
	w := dbWorkspace(t)
	w.Configure("[serve]\nrate = 0")
	m := &team{Workspace: w, db: onPostgres(w)}
	for range 3 {
		m.replicas = append(m.replicas, serve(w, "--hold", "0s"))
	}
	return m
}

func (m *team) client(i int) client { return m.replicas[i%len(m.replicas)].client("db", "") }

// load keeps the clients calling. Each call names a table of its own; stop
// returns those of the calls that were answered as run.
func (m *team) load() (answered *atomic.Int64, stop func() []string) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	var tables []string
	var stopped atomic.Bool
	answered = new(atomic.Int64)
	for i := range clients {
		wg.Go(func() {
			for n := 0; !stopped.Load() && m.T.Context().Err() == nil; n++ {
				table := fmt.Sprintf("t%d-%d", i, n)
				if strings.Contains(m.client(i).call("count", `{"t":"`+table+`"}`).body, ran) {
					answered.Add(1)
					mu.Lock()
					tables = append(tables, table)
					mu.Unlock()
				}
			}
		})
	}
	return answered, func() []string {
		stopped.Store(true)
		wg.Wait()
		return tables
	}
}

// accountFor wants a valid chain, with a record of each call that ran or was answered as run.
func (m *team) accountFor(answered []string) {
	m.T.Helper()
	recorded := map[string]bool{}
	for _, r := range records(m.Workspace) {
		if r.Kind == audit.KindDecision && r.Outcome == audit.Allow {
			recorded[decode[struct{ T string }](m.T, string(r.Arguments)).T] = true
		}
	}
	for line := range strings.Lines(m.Read("journal")) {
		answered = append(answered, strings.Fields(line)[1])
	}
	for _, table := range answered {
		if !recorded[table] {
			m.T.Fatalf("the call on %s has no record", table)
		}
	}
}

func TestReplicasShareOneChainAndOneAuthority(t *testing.T) {
	m := newTeam(t)
	answered, stop := m.load()
	eventually(t, "calls flow", func() bool { return answered.Load() > 500 })

	m.Must("grant", "issue", "--for", "1h", "--action", "db/drop", "--uses", "1")
	var racers sync.WaitGroup
	for i := range clients {
		racers.Go(func() { m.client(i).call("drop", tmp).want(t, 200) })
	}
	racers.Wait()
	if n := strings.Count(m.Read("journal"), "drop tmp"); n != 1 {
		t.Errorf("a single-use grant ran %d calls", n)
	}

	for first := range m.replicas {
		grant := firstID(t, m.Run("grant", "issue", "--json", "--for", "1h", "--action", "db/drop"))
		m.client(first).call("drop", `{"t":"granted"}`).want(t, 200, ran)
		m.Must("grant", "revoke", grant)
		m.client(first).call("drop", `{"t":"revoked"}`).want(t, 200, "pending")
	}

	// Held at one replica, and retried at another.
	m.client(0).call("drop", `{"t":"moved"}`).want(t, 200, "pending")
	for _, held := range testenv.Lines[struct{ ID string }](t, m.Must("approvals", "--json")) {
		m.Must("approve", held.ID)
	}
	m.client(1).call("drop", `{"t":"moved"}`).want(t, 200, ran)
	m.client(2).call("drop", `{"t":"moved"}`).want(t, 200, "pending")
	m.accountFor(stop())
}

func TestCallsAreDeniedWhileTheDatabaseIsDown(t *testing.T) {
	m := newTeam(t)
	answered, stop := m.load()
	eventually(t, "calls flow", func() bool { return answered.Load() > 500 })
	m.db.Stop(t)
	for i, r := range m.replicas {
		got := m.client(i).call("count", `{"t":"down"}`).want(t, 200, "store_error", "PostgreSQL")
		lacks(t, got.body+r.log.String(), testenv.PostgresPassword)
		r.get("/readyz").want(t, 503, "audit log")
	}
	m.db.Start(t)
	for i := range m.replicas {
		eventually(t, "calls flow again", func() bool { return strings.Contains(m.client(i).call("count", tmp).body, ran) })
	}
	m.accountFor(stop())
	lacks(t, m.Read("journal"), "down")
}
