package store_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
	"github.com/knotrust/knotrust/internal/testenv"
)

func TestEveryQueryModeBehindPgBouncer(t *testing.T) {
	direct := newDatabase(t)
	pooled := strings.Replace(server.Bouncer(t), "/postgres?", "/"+direct.Project+"?", 1)
	for _, mode := range []string{"", "exec", "simple_protocol", "cache_statement", "cache_describe", "describe_exec"} {
		t.Run(mode, func(t *testing.T) {
			opts := direct
			opts.Project = "mode-" + mode
			behind := opts
			behind.URL = pooled
			if mode != "" {
				behind.URL += "&default_query_exec_mode=" + mode
			}
			var wg sync.WaitGroup
			for range 3 {
				s := open(t, behind)
				wg.Go(func() {
					for i := range 30 {
						r := storetest.Decision(i)
						r.Message = `it's "é", {a\b} $1`
						if err := add(t, s, r); err != nil {
							t.Error(err)
						}
					}
				})
			}
			wg.Wait()
			s := open(t, behind)
			must(t, s.Keep(t.Context(), "blob", []byte("\x00\xff\\x"), time.Now().Add(time.Hour)))
			blob, err := open(t, opts).Fetch(t.Context(), "blob")
			must(t, err)
			equal(t, "blob", "\x00\xff\\x", string(blob))
			equal(t, "size", 90, verified(t, s))
			equal(t, "rows of JSON", 90,
				sql(t, opts.URL, `SELECT count(*) FROM knotrust_records WHERE project = $1 AND line LIKE '{%'`, opts.Project))
			equal(t, "state", folded(t, s), folded(t, open(t, opts)))
		})
	}
}

func TestRowsStoredInHexOpen(t *testing.T) {
	opts := inPostgres(t)
	want := used(t, opts)
	sql(t, opts.URL, `UPDATE knotrust_records SET line = convert_to(line, 'UTF8')::text WHERE project = $1 AND seq > 2`, opts.Project)
	sql(t, opts.URL, `DELETE FROM knotrust_blobs WHERE project = $1 AND name = 'snapshot'`, opts.Project)
	equal(t, "rows in hex", 103,
		sql(t, opts.URL, `SELECT count(*) FROM knotrust_records WHERE project = $1 AND line ~ '^.x7b22'`, opts.Project))
	s := open(t, opts)
	equal(t, "state", want, folded(t, s))
	addDecisions(t, s, 1)
	equal(t, "size", 106, verified(t, s))
}

func ownServer(t *testing.T) *testenv.Postgres {
	if testing.Short() {
		t.Skip("needs PostgreSQL")
	}
	return testenv.NewPostgres(t)
}

func TestCallsResumeAfterAFailover(t *testing.T) {
	old := ownServer(t)
	next := old.Standby(t)
	both := strings.Replace(old.URL, old.Address(), old.Address()+","+next.Address(), 1)
	opts := store.Lowered(store.Options{URL: both, Project: "p"}, 0, patient)
	s := open(t, opts)
	storetest.Append(t, s, grant("g"))
	must(t, s.Update(t.Context(), spend("g", 1, new(bool))))
	replica := open(t, store.Options{URL: next.URL, Project: "p", ReadOnly: true})
	eventually(t, "the standby has the records", func() bool { return len(records(t, replica, 1)) == 2 })
	early := open(t, store.Lowered(store.Options{URL: next.URL, Project: "p"}, 0, patient))
	wantError(t, add(t, early, grant("x")), "standby")

	old.Stop(t)
	wantError(t, add(t, s, grant("x")), "unavailable")
	next.Promote(t)
	old.Rejoin(t, next) // the first address answers again, as a standby
	for _, each := range []*store.Store{s, early, open(t, opts)} {
		var spent bool
		must(t, each.Update(t.Context(), spend("g", 1, &spent)))
		equal(t, "a second use", false, spent)
	}
	equal(t, "size", 5, verified(t, s))
}

func TestErrorsNameNoUserOrAddress(t *testing.T) {
	opts := inPostgres(t)
	good := opts.URL
	sql(t, good, `CREATE ROLE "private-user" LOGIN PASSWORD 'right'`)
	as := func(user string) string { return strings.Replace(good, "knotrust:"+testenv.PostgresPassword, user, 1) }
	for url, cause := range map[string]string{
		as("private-user:wrong"):                               "password was refused",
		as("private-user:right"):                               "lacks a privilege",
		strings.Replace(good, "/postgres?", "/private-db?", 1): "does not exist",
		strings.Replace(good, "disable", "require", 1):         "does not offer TLS",
	} {
		opts.URL = url
		err := add(t, open(t, opts), grant("g"))
		wantError(t, err, cause)
		wantDiscreet(t, err)
	}
}

func wantDiscreet(t *testing.T, err error) {
	t.Helper()
	for _, private := range []string{"private-", "127.0.0.1", "user=", testenv.PostgresPassword} {
		if strings.Contains(err.Error(), private) {
			t.Errorf("%q is in: %v", private, err)
		}
	}
}

func TestResultsOutliveAnOutage(t *testing.T) {
	db := ownServer(t)
	opts := store.Lowered(store.Options{URL: db.URL, Project: "p", Dir: t.TempDir()}, 0, patient)
	homeless := opts
	homeless.Dir = ""
	stopping, waiting, losing := open(t, opts), open(t, homeless), open(t, homeless)
	addDecisions(t, stopping, 1)
	db.Stop(t)
	for i, s := range []*store.Store{stopping, waiting, losing} {
		s.Later(&audit.Record{Kind: audit.KindResult, Decision: fmt.Sprint("d-", i)})
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, stopping.Flush(over), "still wait", "connection refused")
	err := stopping.Close()
	wantError(t, err, "1 results are not recorded yet")
	wantDiscreet(t, err)
	wantError(t, losing.Close(), "1 results are lost")

	flushed := make(chan error)
	go func() { flushed <- waiting.Flush(t.Context()) }()
	db.Start(t)
	must(t, <-flushed)
	folded(t, open(t, opts))
	folded(t, open(t, opts))
	var got []string
	for _, r := range records(t, waiting, 2) {
		got = append(got, r.Decision)
	}
	equal(t, "results", []string{"d-1", "d-0"}, got)
	left, _ := filepath.Glob(filepath.Join(opts.Dir, "*", "*"))
	equal(t, "files left", nil, left)
}
