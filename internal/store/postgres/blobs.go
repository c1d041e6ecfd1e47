package postgres

import (
	"context"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

func (d *database) exec(ctx context.Context, sql string, args ...any) error {
	return d.use(ctx, func(ctx context.Context) error {
		_, err := d.pool.Exec(ctx, sql, args...)
		return err
	})
}

func (d *database) Put(ctx context.Context, name string, data []byte, expires time.Time) error {
	return d.exec(ctx, `INSERT INTO knotrust_blobs VALUES ($1, $2, $3, $4)
		ON CONFLICT (project, name) DO UPDATE SET data = excluded.data, expires = excluded.expires`,
		d.project, name, data, pgtype.Timestamptz{Time: expires, Valid: !expires.IsZero()})
}

func (d *database) Get(ctx context.Context, name string) ([]byte, error) {
	var data []byte
	err := d.use(ctx, func(ctx context.Context) error {
		row := d.pool.QueryRow(ctx, `SELECT data FROM knotrust_blobs WHERE project = $1 AND name = $2`, d.project, name)
		return noRowsIsFine(row.Scan(&data))
	})
	if err == nil && data == nil {
		return nil, fs.ErrNotExist
	}
	return data, err
}

func (d *database) List(ctx context.Context, folder string) ([]string, error) {
	var names []string
	err := d.use(ctx, func(ctx context.Context) (err error) {
		rows, _ := d.pool.Query(ctx, `SELECT name FROM knotrust_blobs WHERE project = $1 AND starts_with(name, $2)
			ORDER BY name COLLATE "C"`, d.project, folder+"/")
		names, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return names, err
}

func (d *database) Remove(ctx context.Context, name string) error {
	return d.exec(ctx, `DELETE FROM knotrust_blobs WHERE project = $1 AND name = $2`, d.project, name)
}

func (d *database) Sweep(ctx context.Context, now time.Time) error {
	return d.exec(ctx, `DELETE FROM knotrust_blobs WHERE project = $1 AND expires <= $2`, d.project, now)
}
