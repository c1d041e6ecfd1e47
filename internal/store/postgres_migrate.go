package store

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// migrations are applied in the order of their numbers. One that was released never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is the advisory lock of processes that migrate: "knotrust" in ASCII.
const migrationLock = 0x6b6e6f7472757374

const schemaVersionSQL = `SELECT coalesce(max(version), 0) FROM knotrust_migrations`

var errLaterSchema = errors.New("its tables are from a later knotrust; upgrade this one")

// prepare brings the tables up to date and gives the project its head row. Once
// the tables are current, it needs no right to create any.
func (p *postgres) prepare(ctx context.Context) error {
	if p.ready.Load() {
		return nil
	}
	steps, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	var version int
	err = p.pool.QueryRow(ctx, schemaVersionSQL).Scan(&version)
	if version > len(steps) {
		return errLaterSchema
	}
	if !p.readOnly {
		if hasCode(err, undefinedTable) || err == nil && version < len(steps) {
			err = pgx.BeginTxFunc(ctx, p.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error { return migrate(ctx, tx) })
		}
		if err == nil {
			_, err = p.pool.Exec(ctx, `INSERT INTO knotrust_heads SELECT $1, 0, $2 WHERE NOT EXISTS (`+headSQL+`) ON CONFLICT DO NOTHING`,
				p.project, emptyLog.Head)
		}
	}
	p.ready.Store(err == nil)
	return err
}

func migrate(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d);
		CREATE TABLE IF NOT EXISTS knotrust_migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`, int64(migrationLock)))
	if err != nil {
		return err
	}
	var version int
	if err := tx.QueryRow(ctx, schemaVersionSQL).Scan(&version); err != nil {
		return err
	}
	steps, err := migrations.ReadDir("migrations")
	for ; err == nil && version < len(steps); version++ {
		var sql []byte
		if sql, err = migrations.ReadFile("migrations/" + steps[version].Name()); err == nil {
			_, err = tx.Exec(ctx, fmt.Sprintf("%s; INSERT INTO knotrust_migrations VALUES (%d)", sql, version+1))
		}
	}
	return err
}
