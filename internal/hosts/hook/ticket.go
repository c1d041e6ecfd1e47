package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
)

const (
	ticketVersion = 1
	// ticketLife is long, since a host's prompt can wait for hours.
	ticketLife = 24 * time.Hour
)

// ticket carries a decision from the hook to the process that runs the command.
// It is a file in the state folder, which no agent can reach, named
//
//	COMMAND-CALL.inside or COMMAND-CALL.outside
//
// for digests of the session, folder and command, and of the host's id for the call.
type ticket struct {
	V int `json:"v"`
	// Config and Trust open the gate that decided.
	Config  string       `json:"config"`
	Trust   bool         `json:"trust,omitzero"`
	Warrant gate.Warrant `json:"warrant"`
	// Command is set where the host's line does not carry it.
	Command string `json:"command,omitzero"`
	// Workspace is set for a command that leaves the sandbox, and must run no code from there.
	Workspace string `json:"workspace,omitzero"`

	name string
}

const (
	insideSuffix  = ".inside"
	outsideSuffix = ".outside"
)

func (t *ticket) isInside() bool { return strings.HasSuffix(t.name, insideSuffix) }

func shortDigest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))[:32]
}

// commandKey names a command as both the hook and the shell prefix know it.
func commandKey(dir, command string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	return shortDigest(os.Getenv(claudeSessionVariable), dir, command)
}

// tickets is the folder of tickets.
type tickets string

func openTickets() (tickets, error) {
	state, err := config.Home()
	return tickets(filepath.Join(state, "tickets")), err
}

func (dir tickets) path(name string) string { return filepath.Join(string(dir), filepath.Base(name)) }

// names returns the sorted names of the tickets that still hold, and removes the others.
func (dir tickets) names() []string {
	entries, _ := os.ReadDir(string(dir)) // a ticket that cannot be listed lets nothing run
	var names []string
	for _, entry := range entries {
		info, err := entry.Info()
		switch {
		case err != nil:
		case time.Since(info.ModTime()).Abs() > ticketLife:
			os.Remove(dir.path(entry.Name()))
		case strings.HasSuffix(entry.Name(), insideSuffix), strings.HasSuffix(entry.Name(), outsideSuffix):
			names = append(names, entry.Name())
		}
	}
	return names
}

// issue stores a ticket, and returns its name. One for inside withdraws those
// for outside, so that a prompt which was declined opens no way out.
func (dir tickets) issue(t ticket, key, call string, inside bool) (string, error) {
	name := key + "-" + shortDigest(call) + outsideSuffix
	if inside {
		name = key + "-" + shortDigest(call) + insideSuffix
	}
	for _, other := range dir.names() {
		if inside && strings.HasPrefix(other, key) && strings.HasSuffix(other, outsideSuffix) {
			os.Remove(dir.path(other))
		}
	}
	t.V = ticketVersion
	text, err := json.Marshal(t)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return "", err
	}
	return name, atomic.WriteFile(dir.path(name), strings.NewReader(string(text)))
}

// matching returns the names of a command's tickets, those for inside first.
func (dir tickets) matching(key string) []string {
	names := slices.DeleteFunc(dir.names(), func(name string) bool { return !strings.HasPrefix(name, key) })
	slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(filepath.Ext(a), filepath.Ext(b)) })
	return names
}

func (dir tickets) read(name string) (*ticket, error) {
	text, err := os.ReadFile(dir.path(name))
	if err != nil {
		return nil, err
	}
	t := &ticket{name: name}
	err = json.Unmarshal(text, t)
	if err != nil || t.V != ticketVersion {
		return nil, fmt.Errorf("%s is no ticket of this version of knotrust", dir.path(name))
	}
	return t, nil
}

// take uses a ticket up. Of several processes, all but one get [fs.ErrNotExist].
func (dir tickets) take(name string) (*ticket, error) {
	t, err := dir.read(name)
	if err != nil {
		return nil, err
	}
	err = os.Remove(dir.path(name))
	if errors.Is(err, syscall.EROFS) && !t.isInside() {
		return t, nil // we are in the host's own sandbox, where the state folder cannot be changed
	}
	if err != nil {
		return nil, err
	}
	os.Remove(dir.path(strings.TrimSuffix(name, insideSuffix) + outsideSuffix)) // a second hook's, for the same call
	return t, nil
}

// takeFirst uses up one of a command's tickets. It returns nil if there is none.
func (dir tickets) takeFirst(names []string) (*ticket, error) {
	for _, name := range names {
		t, err := dir.take(name)
		if !errors.Is(err, fs.ErrNotExist) {
			return t, err
		}
	}
	return nil, nil
}

// drop withdraws the tickets of a call that is over.
func (dir tickets) drop(call string) {
	for _, name := range dir.names() {
		if strings.Contains(name, "-"+shortDigest(call)+".") {
			os.Remove(dir.path(name))
		}
	}
}
