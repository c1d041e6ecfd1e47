// Package knotrust gives AI agents least privilege inside a Go program.
//
// A [Gate] turns each tool call into Cedar requests, lets the policies decide,
// and records the answer in a hash-chained log. [Gate.Authorize] returns a
// permit for the exact call, and [Gate.Invoke] runs a driver only on that call,
// once. Any failure is a denial.
package knotrust

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
)

// Options says where a gate's rules come from. The zero value finds them as the
// knotrust command does.
type Options struct {
	// Config is the path of knotrust.toml. If it is empty, KNOTRUST_CONFIG or the
	// nearest one upward is used. The log and the key are then those that the
	// knotrust command uses, so its grants, approvals and audit apply.
	Config string
	// Trust accepts those files as they are now, without "knotrust trust".
	Trust bool
	// Memory, instead of Config, makes a gate that stores nothing.
	Memory *Memory
}

// Memory describes a gate that lives wholly in memory, with a key of its own.
type Memory struct {
	// Workspace is the folder that paths are judged in; by default the current one.
	Workspace string
	// Config is the text of a knotrust.toml, and Policies is Cedar text. Each
	// defaults to what "knotrust init" writes.
	Config, Policies string
}

// Identity says who is calling. What it leaves empty comes from the workspace's
// current task, then from the configuration. It must never come from a model.
type Identity struct {
	Agent, Profile, Task string
	// Roles are added to the profile's.
	Roles []string
}

// Gate judges calls. It is safe for concurrent use.
type Gate struct {
	gate *gate.Gate
	who  gate.Identity
}

// Open returns a gate. Close it to write its last records.
func Open(ctx context.Context, opts Options) (*Gate, error) {
	inner := gate.Options{Door: "embed", Trust: opts.Trust}
	var err error
	switch {
	case opts.Memory == nil:
		inner.Path, err = config.Find(cmp.Or(opts.Config, os.Getenv("KNOTRUST_CONFIG")), ".")
	case opts.Config != "":
		err = errors.New("knotrust: set Config or Memory, not both")
	default:
		inner.Project, err = opts.Memory.project()
	}
	if err != nil {
		return nil, err
	}
	g, err := gate.Open(ctx, inner)
	if err != nil {
		return nil, err
	}
	return &Gate{gate: g}, nil
}

func (m *Memory) project() (*config.Project, error) {
	dir, err := filepath.Abs(m.Workspace)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	files := config.StarterFiles(dir)
	if m.Config != "" {
		files.Config.Text = []byte(m.Config)
	}
	if m.Policies != "" {
		files.Policies = []config.File{{Name: "policies.cedar", Text: []byte(m.Policies)}}
	}
	return config.Build(files)
}

// As returns a view of the same gate for another caller. It needs no Close.
func (g *Gate) As(who Identity) *Gate {
	return &Gate{g.gate, gate.Identity{Agent: who.Agent, Profile: who.Profile, Task: who.Task, Roles: who.Roles}}
}

// Close writes the records that are still waiting and releases the log, for
// every view of the gate.
func (g *Gate) Close() error { return g.gate.Close() }

// Project returns the project's id, which permits and grants are bound to.
func (g *Gate) Project() string { return g.gate.ProjectID() }

// PublicKey returns the key that verifies this gate's permits. A driver in
// another process passes it to a grants.Redeemer.
func (g *Gate) PublicKey() (ed25519.PublicKey, error) { return g.gate.PublicKey() }
