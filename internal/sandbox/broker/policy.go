// Package broker makes a confined program's system calls for it.
//
// A seccomp filter stops each call that opens or changes a file, connects a
// socket or signals a process. The broker copies the call's arguments once,
// works out what they name, asks a [Policy], makes the call itself, and hands
// back the result or the descriptor. Three rules make that a boundary:
//
//   - What is judged is what is opened. A path is resolved to a text with no
//     link and no "..", and that text is opened from the sandbox's top folder
//     with links forbidden.
//   - The program can change its memory and its descriptors after they were read.
//     So a call goes on to the kernel only if it is safe with any path at all:
//     either Landlock judges it again, or all that matters is in its registers.
//     An open for reading and a connect never go on.
//   - Nothing is renamed or linked, by any sandbox, between the judgement of a
//     change and the change.
package broker

import (
	"errors"
	"time"
)

// Path is a file as the program reached it.
type Path struct {
	// Real is absolute and clean, with no link in it but an unfollowed last one.
	Real string
	// Aliases are the other names that it had on the way through links.
	Aliases []string
	Type    FileType
	// Links counts the names of a file that exists, and File identifies it.
	Links uint64
	File  FileID
}

// FileID is the same for all names of a file.
type FileID struct{ Device, Inode uint64 }

// FileType is what a [Path] is, or is to become.
type FileType int

// The types of file. Special is a FIFO, a socket or a device.
const (
	Regular FileType = iota
	Folder
	Symlink
	Special
)

// Read is an open for reading, or the listing of a folder.
type Read struct {
	Path
	// Public is true if every user may read it.
	Public bool
	// Thread is the id of the thread that asks.
	Thread int
}

// Reading is the answer to a [Read]. Its zero value refuses.
type Reading struct {
	Allowed bool
	// StandIn, unless nil, is what the program reads in the file's place.
	StandIn []byte
	// Copy, unless empty, is a file of the host that the program reads in its place.
	Copy string
}

// Operation is what a [Change] does.
type Operation int

// The operations.
const (
	Create Operation = iota
	// Overwrite may change a file's content, and Touch changes only its mode, owner, times or attributes.
	Overwrite
	Touch
	// Remove takes a file away, and Replace does so by renaming another over it.
	Remove
	Replace
	// MoveAway takes a file's name, and Share gives it one more. Either shows its content elsewhere.
	MoveAway
	Share
)

// Change is one thing that a call would do to one path.
type Change struct {
	Path
	Operation Operation
}

// redirects reports whether a change can make another path lead elsewhere.
func (c Change) redirects() bool {
	return c.Type == Symlink && c.Operation != Touch && c.Operation != Share || c.Type == Folder && c.Operation == MoveAway
}

// ErrLater says that a change cannot be made now, but may be soon.
var ErrLater = errors.New("the change must wait")

// Policy decides for a broker. It must be safe for concurrent use.
type Policy interface {
	Read(Read) Reading
	// Supply returns what a program reads in place of a file that does not exist, or nil.
	Supply(Read) []byte
	// Permit is asked about all the changes of a thread's call, just before it is made.
	Permit(thread int, changes []Change) bool
	// Redirect is asked last, about those of the changes that can make another path lead
	// elsewhere. If it agrees, done is called once the call has been made. If it
	// returns [ErrLater], the whole call is tried again in a moment. waited is how long that has gone on.
	Redirect(changes []Change, waited time.Duration) (done func(), err error)
	// Changed hears of a permitted call that succeeded.
	Changed([]Change)
	// RefusedSocket hears of a connection to a Unix socket that no sandbox of the workspace has bound.
	RefusedSocket(path string)
}

// Access says how the broker treats a part of the file tree.
type Access int

// The kinds of access.
const (
	// Judged is the host's own files.
	Judged Access = iota
	// Frame is a folder that only holds other parts. It may be listed, and changes are judged.
	Frame
	// Private belongs to the sandbox, so nothing in it is judged.
	Private
	// Direct is private, and Landlock lets the program change it by itself.
	Direct
	// Cached is like Direct, but shows the host's files too, so reading is judged.
	Cached
)

// Zone is a mount point, and the access to all below it that is in no deeper zone.
type Zone struct {
	Path   string
	Access Access
	// Stock is true where a file may be opened before it is judged, since no program outside waits at a pipe there.
	Stock bool
}
