package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATE codes that need more than a report.
const (
	readOnlyTransaction = "25006"
	undefinedTable      = "42P01"
	lockNotAvailable    = "55P03"
)

// causes words the errors whose own text may name the user, the database or an address.
var causes = map[string]string{
	"08P01": "a pooler could not sign in or reach the server, or refused an option of the address",
	"25006": "the server is a standby, or read-only",
	"28000": "the server does not let this user connect from here",
	"28P01": "the user's password was refused",
	"3D000": "the database does not exist",
	"42501": "the user lacks a privilege on the database, its schema or knotrust's tables",
	"53300": "the server has too many connections",
	"57P01": "the server is shutting down",
	"57P03": "the server is starting or stopping",
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

func cannotConnect(err error) bool {
	_, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok
}

// disconnected tells a lost connection from a statement that was refused.
func disconnected(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cannotConnect(err) || refusal.SeverityUnlocalized == "FATAL" || refusal.Severity == "FATAL"
	}
	return !errors.Is(err, errLaterSchema) && !errors.Is(err, pgx.ErrNoRows)
}

// staleConnection reports whether a new connection might fare better.
func staleConnection(err error) bool {
	return hasCode(err, readOnlyTransaction) || disconnected(err) && !cannotConnect(err)
}

// explain returns an error that any caller of a gateway may read. It does not
// wrap the driver's, which names the user and the address.
func (d *database) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case hasCode(err, lockNotAvailable):
		return fmt.Errorf("another session has held the lock on the audit log in PostgreSQL for %v", d.patience)
	case disconnected(err):
		return fmt.Errorf("the audit log's PostgreSQL server is unavailable: %s", cause(err))
	}
	return fmt.Errorf("the audit log's PostgreSQL database: %s", cause(err))
}

func cause(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusalCause(refusal, disconnected(err))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate is not trusted, has expired, or is for another name"
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	switch {
	case !disconnected(err):
		return err.Error()
	case pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded):
		return "it did not answer in time"
	case strings.Contains(err.Error(), "refused TLS"):
		return "it does not offer TLS, which sslmode requires"
	case strings.Contains(err.Error(), "ValidateConnect"):
		return "none of the servers is a primary, or of the kind that target_session_attrs asks for"
	case cannotConnect(err):
		return "no connection could be made"
	}
	return "the connection was lost"
}

func refusalCause(refusal *pgconn.PgError, fatal bool) string {
	text, known := causes[refusal.Code]
	switch {
	case known:
	case fatal:
		text = "it ended the connection"
	default:
		text = refusal.Message
	}
	return fmt.Sprintf("%s (SQLSTATE %s)", text, refusal.Code)
}
