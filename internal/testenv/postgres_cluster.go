package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Standby starts a streaming copy of the server, which ends with the test.
func (p *Postgres) Standby(t testing.TB) *Postgres {
	t.Helper()
	standby := emptyPostgres(t)
	t.Cleanup(standby.Remove)
	standby.follow(t, p)
	return standby
}

// Rejoin makes a stopped server a standby of another, at its old address.
func (p *Postgres) Rejoin(t testing.TB, primary *Postgres) {
	t.Helper()
	if err := os.RemoveAll(p.data()); err != nil {
		t.Fatal(err)
	}
	p.follow(t, primary)
}

func (p *Postgres) follow(t testing.TB, primary *Postgres) {
	t.Helper()
	_, err := unprivileged(p.Program("pg_basebackup"), "--dbname", primary.URL, "--pgdata", p.data(),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if err != nil {
		t.Fatal(err)
	}
	p.Start(t)
}

// Promote makes a standby the primary.
func (p *Postgres) Promote(t testing.TB) {
	t.Helper()
	if _, err := unprivileged(p.Program("pg_ctl"), "promote", "--pgdata", p.data(), "--timeout=120"); err != nil {
		t.Fatal(err)
	}
}

// Address returns the server's host and port.
func (p *Postgres) Address() string { return fmt.Sprint("127.0.0.1:", p.port) }

// bouncerConfig pools by transaction, and passes each to another connection.
const bouncerConfig = `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
server_round_robin = 1
`

// Bouncer starts a real PgBouncer in front of the server, and returns its URL.
// It ends with the test.
func (p *Postgres) Bouncer(t testing.TB) string {
	t.Helper()
	port := freePort(t)
	users := filepath.Join(p.dir, fmt.Sprint("users-", port))
	config := users + ".ini"
	for path, text := range map[string]string{
		users:  fmt.Sprintf("%q %q\n", "knotrust", PostgresPassword),
		config: fmt.Sprintf(bouncerConfig, p.port, port, users),
	} {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer"
	}
	cmd := unprivilegedCommand(program, "--quiet", config)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	address := fmt.Sprint("127.0.0.1:", port)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return strings.Replace(p.URL, p.Address(), address, 1)
		}
	}
	t.Fatalf("%s did not start; scripts/install-tools.sh installs it", program)
	return ""
}
