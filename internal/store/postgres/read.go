package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"math"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/knotrust/knotrust/internal/store/backend"
)

const (
	headSQL  = `SELECT size, head FROM knotrust_heads WHERE project = $1`
	firstSQL = `SELECT min(seq) FROM knotrust_records WHERE project = $1`
	pageSQL  = `SELECT seq, line FROM knotrust_records WHERE project = $1 AND seq >= $2 ORDER BY seq LIMIT $3`
)

// Pages grow, since many reads want only a record or two.
const (
	firstPage   = 16
	largestPage = 1024
)

func (d *database) End(ctx context.Context) (backend.Tip, error) {
	end := backend.Tip{Mark: backend.Empty}
	err := d.use(ctx, func(ctx context.Context) error {
		return noRowsIsFine(d.pool.QueryRow(ctx, headSQL, d.project).Scan(&end.Seq, &end.Head))
	})
	return end, err
}

func (d *database) First(ctx context.Context) (uint64, error) {
	first := uint64(1)
	err := d.use(ctx, func(ctx context.Context) error {
		return d.pool.QueryRow(ctx, `SELECT coalesce((`+firstSQL+`), 1)`, d.project).Scan(&first)
	})
	return first, err
}

func noRowsIsFine(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

func (d *database) Read(ctx context.Context, from uint64) (io.ReadCloser, error) {
	r := &pageReader{ctx: ctx, db: d, next: min(from, math.MaxInt64), limit: firstPage}
	return io.NopCloser(r), r.fetch()
}

// pageReader holds no connection between pages, so a slow reader blocks nobody.
type pageReader struct {
	ctx   context.Context
	db    *database
	next  uint64
	limit int64
	more  bool
	page  bytes.Buffer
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
		rows, _ := r.db.pool.Query(ctx, pageSQL, r.db.project, r.next, r.limit)
		tag, err := pgx.ForEachRow(rows, []any{&seq, &line}, func() error {
			r.page.Write(asWritten(line))
			return r.page.WriteByte('\n')
		})
		if err != nil {
			return err
		}
		r.next = seq + 1
		r.more = tag.RowsAffected() == r.limit
		r.limit = min(8*r.limit, largestPage)
		return nil
	})
}

// asWritten undoes the hex in which the first release stored lines under some
// settings of default_query_exec_mode. The chain vouches for the outcome.
func asWritten(line []byte) []byte {
	digits, isHex := bytes.CutPrefix(line, []byte(`\x`))
	if !isHex {
		return line
	}
	decoded, err := hex.AppendDecode(nil, digits)
	if err != nil {
		return line
	}
	return decoded
}
