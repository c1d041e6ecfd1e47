// Package cell starts a program in namespaces of its own, under Landlock and a
// seccomp filter. It knows nothing of policies.
//
// [Start] runs this same binary again as the cell's keeper, in new user, mount,
// network and IPC namespaces. The keeper builds the file tree of a [Plan], starts
// the program with no privileges, and reaps its descendants. It kills them all
// when the process that started it goes away.
//
// There is no PID namespace, so a process id means the same inside and outside.
// A process belongs to the cell whose user namespace it is in.
package cell

// Plan is what a cell holds and runs.
type Plan struct {
	// Mounts are made in order, so a folder comes before what lies in it.
	Mounts []Mount
	// Filter is the seccomp program, as the kernel takes it.
	Filter []byte
	// ABI is the Landlock version to use.
	ABI  int
	Argv []string
	Env  []string
	Dir  string
}

// MountKind says what a [Mount] puts in place.
type MountKind int

// The kinds of mount.
const (
	// ReadOnly and ReadWrite show the file or folder Source.
	ReadOnly MountKind = iota
	ReadWrite
	// Empty is a folder that holds only the mounts below it.
	Empty
	// Link is a symbolic link whose text is Source.
	Link
	// Scratch is a folder in memory, which ends with the cell.
	Scratch
	// Layered shows the folders Lower, and keeps changes in the folder Source.
	Layered
	// Device shows the device Source.
	Device
	// Terminals is a private set of pseudo-terminals.
	Terminals
)

// Mount is one part of a cell's file tree. Its paths are absolute, and have no links in them.
type Mount struct {
	Kind           MountKind
	Target, Source string
	// Lower lists the folders of a Layered mount, the topmost first.
	Lower []string
	// Direct lets the program write here by itself. Landlock refuses it everywhere else.
	// The right reaches all that is mounted below.
	Direct bool
	// Optional leaves out a mount that cannot be made. It must not be set on one that hides something.
	Optional bool
}

// Nameserver is where a cell's resolver listens.
const Nameserver = "127.0.0.53"

// MinimumABI is the first Landlock version that can refuse to truncate a file.
const MinimumABI = 3

// The Landlock versions that take over a check from the seccomp filter.
const (
	SignalScopeABI = 6
	UnixSocketABI  = 9
)
