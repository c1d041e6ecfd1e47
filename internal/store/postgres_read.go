package store

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// pageSize is how many records one query fetches.
const pageSize = 512

func (p *postgres) size(ctx context.Context) (uint64, error) {
	at, err := p.head(ctx)
	return at.Seq, err
}

func (p *postgres) read(ctx context.Context, from uint64) (io.ReadCloser, error) {
	r := &pageReader{ctx: ctx, db: p, next: min(from, math.MaxInt64)}
	return io.NopCloser(r), r.fetch()
}

// pageReader holds no connection between pages, so a slow reader blocks nobody.
type pageReader struct {
	ctx  context.Context
	db   *postgres
	next uint64
	more bool
	page bytes.Buffer
}

func (r *pageReader) Read(p []byte) (int, error) {
	if r.page.Len() == 0 && r.more {
		if err := r.fetch(); err != nil {
			return 0, err
		}
	}
	return r.page.Read(p)
}

func (r *pageReader) fetch() error {
	return r.db.use(r.ctx, func(ctx context.Context) error {
		r.page.Reset()
		var seq uint64
		var line pgtype.DriverBytes
		rows, _ := r.db.pool.Query(ctx, `SELECT seq, line FROM knotrust_records WHERE project = $1 AND seq >= $2 ORDER BY seq LIMIT $3`,
			r.db.project, r.next, pageSize)
		tag, err := pgx.ForEachRow(rows, []any{&seq, &line}, func() error {
			r.page.Write(line)
			return r.page.WriteByte('\n')
		})
		if err == nil {
			r.next, r.more = seq+1, tag.RowsAffected() == pageSize
		}
		return err
	})
}

func (p *postgres) exec(ctx context.Context, sql string, args ...any) error {
	return p.use(ctx, func(ctx context.Context) error {
		_, err := p.pool.Exec(ctx, sql, args...)
		return err
	})
}

func (p *postgres) put(ctx context.Context, name string, data []byte, expires time.Time) error {
	return p.exec(ctx, `INSERT INTO knotrust_blobs VALUES ($1, $2, $3, $4)
		ON CONFLICT (project, name) DO UPDATE SET data = excluded.data, expires = excluded.expires`,
		p.project, name, data, pgtype.Timestamptz{Time: expires, Valid: !expires.IsZero()})
}

func (p *postgres) get(ctx context.Context, name string) (data []byte, err error) {
	err = p.use(ctx, func(ctx context.Context) error {
		return noRowsIsFine(p.pool.QueryRow(ctx, `SELECT data FROM knotrust_blobs WHERE project = $1 AND name = $2`, p.project, name).Scan(&data))
	})
	if err == nil && data == nil {
		err = fs.ErrNotExist
	}
	return data, err
}

func (p *postgres) remove(ctx context.Context, name string) error {
	return p.exec(ctx, `DELETE FROM knotrust_blobs WHERE project = $1 AND name = $2`, p.project, name)
}

func (p *postgres) sweep(ctx context.Context, now time.Time) error {
	return p.exec(ctx, `DELETE FROM knotrust_blobs WHERE project = $1 AND expires <= $2`, p.project, now)
}
