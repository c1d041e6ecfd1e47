package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgres keeps the log in a database that many machines share. The lock is a
// transaction that holds the project's head row.
type postgres struct {
	pool     *pgxpool.Pool
	project  string
	readOnly bool
	patience time.Duration
	// ready is set while the tables and the head row are known to be there.
	ready atomic.Bool
	tx    *pgxpool.Conn
}

// errAddress never quotes the address, which may hold a password.
var errAddress = errors.New(`the PostgreSQL address should look like postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, ` +
	`with valid options and readable certificate files; percent-encode any of "@/?#%" inside a part`)

func openPostgres(ctx context.Context, opts Options) (backend, error) {
	// With a bare "/" in it, part of a password would be taken for a name, and shown.
	if _, rest, isURL := strings.Cut(opts.URL, "://"); isURL {
		if i := strings.IndexAny(rest, "/?#@"); i >= 0 && strings.Contains(rest[i+1:], "@") {
			return nil, errAddress
		}
	}
	config, err := pgxpool.ParseConfig(opts.URL)
	if err != nil {
		return nil, errAddress
	}
	config.MaxConns = max(config.MaxConns, 2) // the holder of the lock also reads
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = opts.patience
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "knotrust"
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	return &postgres{pool: pool, project: opts.Project, readOnly: opts.ReadOnly, patience: opts.patience}, err
}

// use runs work, which must be safe to repeat, with a time limit. It tries once
// more if the connection was one that a restart of the server had left dead.
func (p *postgres) use(ctx context.Context, work func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*p.patience)
	defer cancel()
	for range 2 {
		if err = p.prepare(ctx); err == nil {
			err = work(ctx)
		}
		if err == nil || p.readOnly && hasCode(err, undefinedTable) {
			return nil // a missing log is empty
		}
		if hasCode(err, undefinedTable) || errors.Is(err, pgx.ErrNoRows) {
			p.ready.Store(false)
		} else if _, down := errors.AsType[*pgconn.ConnectError](err); down || ctx.Err() != nil || !disconnected(err) {
			break
		} else {
			p.pool.Reset()
		}
	}
	return p.explain(err)
}

const (
	undefinedTable   = "42P01"
	lockNotAvailable = "55P03"
)

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == code
}

// disconnected tells a lost connection from a statement that was refused.
func disconnected(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.SeverityUnlocalized == "FATAL"
	}
	return !errors.Is(err, errLaterSchema) && !errors.Is(err, pgx.ErrNoRows)
}

func (p *postgres) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case hasCode(err, lockNotAvailable):
		return fmt.Errorf("another session has held the lock on the audit log in PostgreSQL for %v: %w", p.patience, err)
	case disconnected(err):
		return fmt.Errorf("the audit log's PostgreSQL server is unavailable: %w", err)
	}
	return fmt.Errorf("the audit log's PostgreSQL database: %w", err)
}

// beginSQL bounds the wait for the lock and the time that a frozen holder keeps
// it, and makes a commit durable whatever the server's default.
const beginSQL = `SELECT set_config('lock_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true),
	set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)`

const headSQL = `SELECT size, head FROM knotrust_heads WHERE project = $1`

func (p *postgres) lock(ctx context.Context) (end tip, err error) {
	if p.readOnly {
		end.mark, err = p.head(ctx)
		return end, err
	}
	err = p.use(ctx, func(ctx context.Context) (err error) {
		if p.tx, err = p.pool.Acquire(ctx); err != nil {
			return err
		}
		var batch pgx.Batch
		batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
		batch.Queue(beginSQL, strconv.FormatInt(p.patience.Milliseconds(), 10))
		batch.Queue(headSQL+` FOR UPDATE`, p.project).QueryRow(func(row pgx.Row) error { return row.Scan(&end.Seq, &end.Head) })
		if err = p.tx.SendBatch(ctx, &batch).Close(); err != nil {
			p.unlock(ctx)
		}
		return err
	})
	return end, err
}

func (p *postgres) head(ctx context.Context) (mark, error) {
	at := emptyLog
	err := p.use(ctx, func(ctx context.Context) error {
		return noRowsIsFine(p.pool.QueryRow(ctx, headSQL, p.project).Scan(&at.Seq, &at.Head))
	})
	return at, err
}

func noRowsIsFine(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

func (p *postgres) unlock(ctx context.Context) {
	if p.tx == nil {
		return
	}
	if p.tx.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(ctx, p.patience)
		defer cancel()
		_, _ = p.tx.Exec(ctx, `ROLLBACK`) // Release closes a connection that is still in a transaction
	}
	p.tx.Release()
	p.tx = nil
}

func (p *postgres) commit(ctx context.Context, lines []byte, first uint64, end mark) error {
	ctx, cancel := context.WithTimeout(ctx, 2*p.patience)
	defer cancel()
	return p.finish(ctx, new(pgx.Batch), lines, first, end)
}

func (p *postgres) cut(ctx context.Context, after uint64, name string, lines []byte, end mark) error {
	batch := new(pgx.Batch)
	batch.Queue(`WITH gone AS (DELETE FROM knotrust_records WHERE project = $1 AND seq > $2 RETURNING seq, line)
		INSERT INTO knotrust_aside SELECT $1, $3, seq, line FROM gone`, p.project, after, name)
	return p.finish(ctx, batch, lines, after+1, end)
}

// finish appends and commits in one round trip.
func (p *postgres) finish(ctx context.Context, batch *pgx.Batch, lines []byte, first uint64, end mark) error {
	batch.Queue(`INSERT INTO knotrust_records SELECT $1, $2 + n - 1, line FROM unnest($3::text[]) WITH ORDINALITY AS t(line, n)`,
		p.project, first, bytes.Split(lines[:len(lines)-1], []byte("\n")))
	batch.Queue(`UPDATE knotrust_heads SET size = $2, head = $3 WHERE project = $1`, p.project, end.Seq, end.Head)
	batch.Queue(`COMMIT`)
	return p.explain(p.tx.SendBatch(ctx, batch).Close())
}

// sync has nothing to do: every commit is durable.
func (p *postgres) sync() error { return nil }

func (p *postgres) close() error {
	p.pool.Close()
	return nil
}
