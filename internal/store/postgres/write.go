package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/knotrust/knotrust/internal/store/backend"
)

// beginSQL bounds the wait for the lock and the time that a frozen holder keeps
// it, and makes a commit durable whatever the server's default.
const beginSQL = `SELECT set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true),
	set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`

// dropStep is how many records are deleted while other writers wait.
const dropStep = 2000

func (d *database) Lock(ctx context.Context) (backend.Tip, error) {
	if d.readOnly {
		return d.End(ctx)
	}
	var end backend.Tip
	err := d.use(ctx, func(ctx context.Context) (err error) {
		d.tx, err = d.pool.Acquire(ctx)
		if err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
		batch.Queue(beginSQL, strconv.FormatInt(d.patience.Milliseconds(), 10))
		batch.Queue(headSQL+` FOR UPDATE`, d.project).QueryRow(func(row pgx.Row) error { return row.Scan(&end.Seq, &end.Head) })
		err = d.tx.SendBatch(ctx, &batch).Close()
		if err != nil {
			d.Unlock(ctx)
		}
		return err
	})
	return end, err
}

func (d *database) Unlock(ctx context.Context) {
	if d.tx == nil {
		return
	}
	if d.tx.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(ctx, d.patience)
		defer cancel()
		_, _ = d.tx.Exec(ctx, `ROLLBACK`) // Release closes a connection that is still in a transaction
	}
	d.tx.Release()
	d.tx = nil
}

func (d *database) Commit(ctx context.Context, lines []byte, first uint64, end backend.Mark) error {
	ctx, cancel := context.WithTimeout(ctx, 2*d.patience)
	defer cancel()
	batch := new(pgx.Batch)
	d.queueLines(batch, lines, first, end)
	return d.finish(ctx, batch)
}

func (d *database) Cut(ctx context.Context, after uint64, name string, lines []byte, end backend.Mark) error {
	batch := new(pgx.Batch)
	batch.Queue(`WITH gone AS (DELETE FROM knotrust_records WHERE project = $1 AND seq > $2 RETURNING project, seq, line)
		INSERT INTO knotrust_aside SELECT project, $3::text, seq, line FROM gone`, d.project, after, name)
	d.queueLines(batch, lines, after+1, end)
	return d.finish(ctx, batch)
}

func (d *database) Drop(ctx context.Context, last uint64) error {
	ctx, cancel := context.WithTimeout(ctx, 2*d.patience)
	defer cancel()
	batch := new(pgx.Batch)
	batch.Queue(`DELETE FROM knotrust_records WHERE project = $1 AND seq <= least($2::bigint, (`+firstSQL+`) + $3::bigint)`,
		d.project, last, dropStep)
	return d.finish(ctx, batch)
}

// queueLines passes the lines as strings. Bytes would be stored in hex by the
// driver's modes that do not ask the server for a parameter's type.
func (d *database) queueLines(batch *pgx.Batch, lines []byte, first uint64, end backend.Mark) {
	texts := strings.Split(string(lines[:len(lines)-1]), "\n")
	batch.Queue(`INSERT INTO knotrust_records SELECT $1::text, $2::bigint + n - 1, line
		FROM unnest($3::text[]) WITH ORDINALITY AS t(line, n)`, d.project, first, texts)
	batch.Queue(`UPDATE knotrust_heads SET size = $2, head = $3 WHERE project = $1`, d.project, end.Seq, end.Head)
}

// finish runs the batch and commits, in one round trip.
func (d *database) finish(ctx context.Context, batch *pgx.Batch) error {
	batch.Queue(`COMMIT`)
	return d.explain(d.tx.SendBatch(ctx, batch).Close())
}
