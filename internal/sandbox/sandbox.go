// Package sandbox runs a program so that the kernel holds it to the policy.
//
// The mechanism is in packages that know no policy. cell starts the
// program in namespaces, under Landlock and a seccomp filter. broker makes its
// calls on files, sockets and processes for it. network relays its connections.
// front lets a command end while what it started goes on.
// This package fills their interfaces from the gate: it lays out what the
// program sees, answers each access, and says what happened.
//
// It works on Linux only. Elsewhere [Available] says so, and nothing starts.
package sandbox

import (
	"context"
	"os"

	"github.com/knotrust/knotrust/internal/gate"
)

// Warrant says who runs a command, and what its decision allowed.
type Warrant = gate.Warrant

// Command is a program to run.
type Command struct {
	// Argv starts with a path, or a name that is looked up in the PATH of Env.
	Argv []string
	// Dir is the working folder. It and Env default to this process's.
	Dir string
	Env []string
	// A nil stream is the null device. Refusals are told on Stderr.
	Stdin, Stdout, Stderr *os.File
	// ExtraFiles become the descriptors from 3 up.
	ExtraFiles []*os.File
	// Readable holds files and folders that the program may read and execute, unless they are secret or forbidden.
	Readable []string
	// KeepEnv names variables that it gets even though they hold credentials.
	KeepEnv []string
	// Standby, if set, is the sandbox that [Prepare] has started for this command. It serves once.
	Standby *Standby
}

// The statuses of a command that did not start, as a shell has them.
const (
	StatusRefused  = 126
	StatusNotFound = 127
)

// Run runs a command in the sandbox, passes this process's signals on to it, and
// records the result. The status of a command that a signal ended is 128 plus its
// number. An error says that the command did not run.
//
// After [Fork], what the command leaves running goes on, and Run returns when that
// has ended too. Otherwise it is killed.
func Run(ctx context.Context, g *gate.Gate, w Warrant, c Command) (status int, err error) {
	return run(ctx, g, w, c)
}
