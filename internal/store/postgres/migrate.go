package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// migrations are applied in the order of their numbers. One that was released never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is the advisory lock of processes that migrate: "knotrust" in ASCII.
const migrationLock int64 = 0x6b6e6f7472757374

const (
	schemaVersionSQL = `SELECT coalesce(max(version), 0) FROM knotrust_migrations`
	versionTableSQL  = `CREATE TABLE IF NOT EXISTS knotrust_migrations
		(version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`
	newHeadSQL = `INSERT INTO knotrust_heads SELECT $1::text, 0, $2::text WHERE NOT EXISTS (` + headSQL + `) ON CONFLICT DO NOTHING`
)

var errLaterSchema = errors.New("its tables are from a later knotrust; upgrade this one")

// prepare brings the tables up to date and gives the project its head row. Once
// the tables are current, it needs no right to create any.
func (d *database) prepare(ctx context.Context) error {
	if d.ready.Load() {
		return nil
	}
	steps, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version int
	err = d.pool.QueryRow(ctx, schemaVersionSQL).Scan(&version)
	if version > len(steps) {
		return errLaterSchema
	}
	outdated := hasCode(err, undefinedTable) || err == nil && version < len(steps)
	if outdated && !d.readOnly {
		options := pgx.TxOptions{IsoLevel: pgx.ReadCommitted}
		err = pgx.BeginTxFunc(ctx, d.pool, options, func(tx pgx.Tx) error { return migrate(ctx, tx, steps) })
	}
	if err == nil && !d.readOnly {
		_, err = d.pool.Exec(ctx, newHeadSQL, d.project, backend.Empty.Head)
	}
	d.ready.Store(err == nil)
	return err
}

func migrate(ctx context.Context, tx pgx.Tx, steps []string) error {
	if _, err := tx.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d); %s", migrationLock, versionTableSQL)); err != nil {
		return err
	}
	var version int
	if err := tx.QueryRow(ctx, schemaVersionSQL).Scan(&version); err != nil {
		return err
	}
	for ; version < len(steps); version++ {
		sql, err := migrations.ReadFile(steps[version])
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, fmt.Sprintf("%s; INSERT INTO knotrust_migrations VALUES (%d)", sql, version+1)); err != nil {
			return err
		}
	}
	return nil
}
