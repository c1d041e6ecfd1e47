// Package postgres keeps a log in a database that many machines share.
//
// The lock is a transaction that holds the project's head row. Nothing outlives
// a transaction on a connection, so a pooler such as PgBouncer may stand between.
package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/knotrust/knotrust/internal/store/backend"
)

func init() { backend.RegisterPostgres(open) }

type database struct {
	pool     *pgxpool.Pool
	project  string
	readOnly bool
	patience time.Duration
	// ready is set while the tables and the head row are known to be there.
	ready atomic.Bool
	// tx is the connection that holds the lock.
	tx *pgxpool.Conn
}

// errAddress never quotes the address, which may hold a password.
var errAddress = errors.New(`the PostgreSQL address should look like postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, ` +
	`with valid options and readable certificate files; percent-encode any of "@/?#%" inside a part`)

func open(ctx context.Context, db backend.Database) (backend.Backend, error) {
	config, err := poolConfig(db)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, errAddress
	}
	return &database{pool: pool, project: db.Project, readOnly: db.ReadOnly, patience: db.Patience}, nil
}

func poolConfig(db backend.Database) (*pgxpool.Config, error) {
	if hasBarePassword(db.URL) {
		return nil, errAddress
	}
	config, err := pgxpool.ParseConfig(db.URL)
	if err != nil {
		return nil, errAddress
	}
	config.MaxConns = max(config.MaxConns, 2) // the holder of the lock also reads
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = db.Patience
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "knotrust"
	}
	// Behind a pooler, a prepared statement would stay on a connection that is no longer ours.
	if conn.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement || conn.DefaultQueryExecMode == pgx.QueryExecModeDescribeExec {
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// Of several servers, only the primary takes writes and has every record.
	if conn.ValidateConnect == nil && namesSeveralServers(&conn.Config) {
		conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	}
	return config, nil
}

// hasBarePassword finds a password with a "/" or the like in it, part of which
// would be taken for a name.
func hasBarePassword(url string) bool {
	_, rest, isURL := strings.Cut(url, "://")
	i := strings.IndexAny(rest, "/?#@")
	return isURL && i >= 0 && strings.Contains(rest[i+1:], "@")
}

func namesSeveralServers(config *pgconn.Config) bool {
	return slices.ContainsFunc(config.Fallbacks, func(other *pgconn.FallbackConfig) bool {
		return other.Host != config.Host || other.Port != config.Port
	})
}

// use runs work, which must be safe to repeat, with a time limit. It tries once
// more if a restart, a failover or a restore had overtaken the connection.
func (d *database) use(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*d.patience)
	defer cancel()
	err := d.attempt(ctx, work)
	switch {
	case err == nil || ctx.Err() != nil:
	case hasCode(err, undefinedTable) || errors.Is(err, pgx.ErrNoRows):
		d.ready.Store(false)
		err = d.attempt(ctx, work)
	case staleConnection(err):
		d.pool.Reset()
		err = d.attempt(ctx, work)
	}
	return d.explain(err)
}

func (d *database) attempt(ctx context.Context, work func(context.Context) error) error {
	err := d.prepare(ctx)
	if err == nil {
		err = work(ctx)
	}
	if d.readOnly && hasCode(err, undefinedTable) {
		return nil // a missing log is empty
	}
	return err
}

// Sync has nothing to do: every commit is durable.
func (d *database) Sync() error { return nil }

func (d *database) Close() error {
	d.pool.Close()
	return nil
}
