package store_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
	"github.com/knotrust/knotrust/internal/testenv"
)

// sql runs a statement, and returns the number that it selects, if any.
func sql(t testing.TB, url, statement string, args ...any) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer func() { must(t, conn.Close(context.Background())) }()
	rows, _ := conn.Query(t.Context(), statement, args...)
	_, err = pgx.ForEachRow(rows, []any{&n}, func() error { return nil })
	must(t, err)
	return n
}

func newDatabase(t *testing.T) store.Options {
	opts := inPostgres(t)
	sql(t, opts.URL, "CREATE DATABASE "+opts.Project)
	opts.URL = strings.Replace(opts.URL, "/postgres?", "/"+opts.Project+"?", 1)
	return opts
}

func TestMigrations(t *testing.T) {
	opts := newDatabase(t)
	reader := opts
	reader.ReadOnly = true
	equal(t, "no tables yet", 0, folded(t, open(t, reader)).Seq)
	equal(t, "tables after a reader", 0, sql(t, opts.URL, `SELECT count(*) FROM pg_tables WHERE tablename LIKE 'knotrust%'`))
	var wg sync.WaitGroup
	for range 4 {
		s := open(t, opts)
		wg.Go(func() {
			if err := add(t, s, storetest.Decision(0)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "size", 4, verified(t, open(t, reader)))
	sql(t, opts.URL, `INSERT INTO knotrust_migrations VALUES (9999)`)
	wantError(t, add(t, open(t, opts), grant("g")), "later knotrust")
}

func TestWaitingUpdatesShareATransaction(t *testing.T) {
	opts := inPostgres(t)
	s := open(t, opts)
	var wg sync.WaitGroup
	must(t, s.View(t.Context(), func(*state.State) error {
		for i := range 64 {
			wg.Go(func() {
				if err := add(t, s, storetest.Decision(i)); err != nil {
					t.Error(err)
				}
			})
		}
		eventually(t, "all wait", func() bool { return s.Waiting() == 64 })
		return nil
	}))
	wg.Wait()
	equal(t, "size", 64, verified(t, s))
	equal(t, "transactions", 1, sql(t, opts.URL, `SELECT count(DISTINCT xmin::text) FROM knotrust_records WHERE project = $1`,
		opts.Project))
}

func TestDatabaseCrashLosesNothing(t *testing.T) {
	opts := inPostgres(t)
	stores := []*store.Store{open(t, opts), open(t, opts), open(t, opts)}
	idle := open(t, opts)
	storetest.Append(t, idle, grant("g"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var wg sync.WaitGroup
	var acknowledged sync.Map
	var count atomic.Int64
	for i := range 12 {
		wg.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				r := &audit.Record{Kind: audit.KindDecision, ID: fmt.Sprint(i, "-", n), Spent: []string{"g"}}
				if add(t, stores[i%3], r) == nil {
					acknowledged.Store(r.ID, true)
					count.Add(1)
				} else {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	eventually(t, "calls flow", func() bool { return count.Load() > 100 })
	server.Stop(t)
	failures := []error{add(t, stores[0], grant("x")), add(t, open(t, opts), grant("x")),
		stores[1].View(ctx, func(*state.State) error { return nil })}
	server.Start(t)
	atStart := count.Load()
	eventually(t, "calls flow again", func() bool { return count.Load() > atStart+100 })
	stop()
	wg.Wait()
	for _, err := range failures {
		if wantError(t, err, "PostgreSQL server is unavailable"); strings.Contains(err.Error(), testenv.PostgresPassword) {
			t.Errorf("the password is in: %v", err)
		}
	}
	all := records(t, idle, 2)
	for _, r := range all {
		acknowledged.Delete(r.ID)
	}
	for id := range acknowledged.Range {
		t.Errorf("record %v was acknowledged, and is not in the log", id)
	}
	for _, s := range append(stores, idle) {
		equal(t, "uses", len(all), folded(t, s).Grants["g"].Used)
	}
	equal(t, "size", len(all)+1, int(verified(t, idle)))
}

func TestErrorsHideThePassword(t *testing.T) {
	opts := inPostgres(t)
	good := opts.URL
	for _, password := range []string{"hunter2", "hunter2/x", "12/hunter2", "x@hunter2", "1?hunter2", "1#hunter2", "%zzhunter2",
		"x hunter2"} {
		opts.URL = strings.Replace(good, testenv.PostgresPassword, password, 1)
		s, err := store.Open(t.Context(), opts)
		if err == nil {
			err = add(t, s, grant("g"))
			must(t, s.Close())
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with the password %q: %v", password, err)
		}
	}
}

func TestDamagedTablesDenyUntilRecovered(t *testing.T) {
	for _, tc := range []struct {
		name, statement string
		sound           uint64
		aside           int
	}{
		{"rows deleted", `DELETE FROM knotrust_records WHERE project = $1 AND seq IN (104, 105)`, 103, 0},
		{"row altered", `UPDATE knotrust_records SET line = replace(line, 'revoked', 'x') WHERE project = $1 AND seq = 105`, 104, 1},
		{"head deleted", `DELETE FROM knotrust_heads WHERE project = $1`, 105, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			opts := inPostgres(t)
			used(t, opts)
			sql(t, opts.URL, tc.statement, opts.Project)
			recovers(t, opts, open(t, opts), tc.sound)
			equal(t, "set aside", tc.aside, sql(t, opts.URL, `SELECT count(*) FROM knotrust_aside WHERE project = $1`, opts.Project))
		})
	}
	t.Run("an older backup restored", func(t *testing.T) {
		opts := inPostgres(t)
		opts.Key = nil
		running := open(t, opts)
		storetest.Append(t, running, grant("g"))
		backup := folded(t, running)
		must(t, running.Update(t.Context(), spend("g", 1, new(bool))))
		sql(t, opts.URL, `DELETE FROM knotrust_records WHERE project = $1 AND seq > 1`, opts.Project)
		sql(t, opts.URL, `UPDATE knotrust_heads SET size = 1, head = $2 WHERE project = $1`, opts.Project, backup.Head)
		recovers(t, opts, running, 1)
	})
}
