package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// PostgresPassword is the password in [Postgres.URL], which no error may show.
const PostgresPassword = "pg-s3cret-word"

// Postgres is a real PostgreSQL server on loopback, with its data in a
// temporary folder. Its commits are synced, as in production.
type Postgres struct {
	// URL names its one database, as a superuser.
	URL string

	bin, dir string
	port     int
}

// NewPostgres starts a server that ends with the test.
func NewPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := SharedPostgres(t)
	t.Cleanup(p.Remove)
	return p
}

// SharedPostgres starts a server that runs until [Postgres.Remove].
func SharedPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := emptyPostgres(t)
	password := filepath.Join(p.dir, "password")
	err := os.WriteFile(password, []byte(PostgresPassword), 0o644)
	if err == nil {
		_, err = unprivileged(p.Program("initdb"), "--pgdata", p.data(), "--username=knotrust", "--pwfile", password,
			"--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	}
	if err == nil {
		err = p.start()
	}
	if err != nil {
		p.Remove()
		t.Fatal(err)
	}
	return p
}

// emptyPostgres picks a port and a folder for a server.
func emptyPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{bin: postgresBin(t), port: freePort(t)}
	p.URL = fmt.Sprintf("postgres://knotrust:%s@%s/postgres?sslmode=disable", PostgresPassword, p.Address())
	// The server's user makes the folder: it may not enter the test's own.
	dir, err := unprivileged("mktemp", "-d", "/tmp/knotrust-postgres.XXXXXX")
	if err != nil {
		t.Fatal(err)
	}
	p.dir = strings.TrimSpace(dir)
	return p
}

// Program returns the path of one of PostgreSQL's programs, such as pgbench.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

// Stop ends the server as a crash would, with no clean shutdown.
func (p *Postgres) Stop(t testing.TB) {
	t.Helper()
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}
}

// Start starts it again, at the same address, and waits until it answers.
func (p *Postgres) Start(t testing.TB) {
	t.Helper()
	if err := p.start(); err != nil {
		t.Fatal(err)
	}
}

// Remove stops the server if it runs, and deletes its data.
func (p *Postgres) Remove() {
	_ = p.stop()
	os.RemoveAll(p.dir)
}

func (p *Postgres) data() string { return filepath.Join(p.dir, "data") }

func (p *Postgres) start() error {
	log := filepath.Join(p.dir, "log")
	options := fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%d -c unix_socket_directories='' -c max_connections=200", p.port)
	_, err := unprivileged(p.Program("pg_ctl"), "start", "--pgdata", p.data(), "--log", log, "--timeout=120", "-o", options)
	if err != nil {
		text, _ := os.ReadFile(log)
		return fmt.Errorf("%w\n%s", err, text)
	}
	return nil
}

func (p *Postgres) stop() error {
	_, err := unprivileged(p.Program("pg_ctl"), "stop", "--pgdata", p.data(), "--mode=immediate")
	return err
}

// unprivilegedCommand runs as nobody if we are root, whom PostgreSQL refuses.
func unprivilegedCommand(words ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		words = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = "/"
	return cmd
}

func unprivileged(words ...string) (string, error) {
	out, err := unprivilegedCommand(words...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%q: %w\n%s", words, err, out)
	}
	return string(out), nil
}

func postgresBin(t testing.TB) string {
	t.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		t.Fatalf("%v; install PostgreSQL", err)
	}
	return filepath.Dir(path)
}

func freePort(t testing.TB) int {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}
