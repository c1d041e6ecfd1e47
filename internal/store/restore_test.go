package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

// backUp copies a log with all that is beside it, and returns the way back.
func backUp(t *testing.T, opts store.Options) (restore func()) {
	if opts.URL == "" {
		copied := filepath.Join(t.TempDir(), "backup")
		must(t, os.CopyFS(copied, os.DirFS(opts.Dir)))
		return func() {
			must(t, os.RemoveAll(opts.Dir))
			must(t, os.Rename(copied, opts.Dir))
		}
	}
	eachTable := func(statements ...func(table string) string) {
		for _, table := range []string{"knotrust_heads", "knotrust_records", "knotrust_blobs"} {
			for _, statement := range statements {
				sql(t, opts.URL, statement(table))
			}
		}
	}
	ours := " WHERE project = '" + opts.Project + "'"
	eachTable(func(table string) string {
		return "CREATE TABLE " + opts.Project + table + " AS SELECT * FROM " + table + ours
	})
	return func() {
		eachTable(
			func(table string) string { return "DELETE FROM " + table + ours },
			func(table string) string { return "INSERT INTO " + table + " SELECT * FROM " + opts.Project + table })
	}
}

func TestARestoredLogIsDamaged(t *testing.T) {
	eachShared(t, func(t *testing.T, opts store.Options) {
		opts.Witnesses = t.TempDir()
		s := open(t, opts)
		storetest.Append(t, s, grant("g"))
		must(t, s.Close())
		restore := backUp(t, opts)
		s = open(t, opts)
		must(t, s.Update(t.Context(), spend("g", 1, new(bool))))
		must(t, s.Close())
		restore()

		elsewhere := opts // another machine, which has seen as much
		elsewhere.Witnesses = filepath.Join(t.TempDir(), "witnesses")
		must(t, os.CopyFS(elsewhere.Witnesses, os.DirFS(opts.Witnesses)))
		s = open(t, opts)
		wantError(t, add(t, s, grant("h")), "it ends before record 2, which this machine saw")
		recovers(t, opts, s, 1)
		addDecisions(t, open(t, elsewhere), 1)
	})
}

func TestANewLogInTheSamePlaceIsNoRestore(t *testing.T) {
	opts := inFiles(t)
	opts.Witnesses = t.TempDir()
	used(t, opts)
	must(t, os.RemoveAll(opts.Dir))
	used(t, opts)
	equal(t, "size", 105, verified(t, open(t, opts)))
}

func TestACopyThatGoesOnAsAnotherProjectDamagesNeither(t *testing.T) {
	original := inFiles(t)
	original.Witnesses = t.TempDir()
	used(t, original)
	copied := original
	copied.Project = "other"
	copied.Dir = filepath.Join(t.TempDir(), "other")
	must(t, os.CopyFS(copied.Dir, os.DirFS(original.Dir)))
	for _, opts := range []store.Options{copied, original, copied} {
		s := open(t, opts)
		must(t, add(t, s, grant("in "+opts.Project)))
		must(t, s.Close())
	}
}
