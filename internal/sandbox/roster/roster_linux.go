package roster

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Kind says what the number of an entry stands for.
type Kind uint8

// The kinds of entry.
const (
	// Namespace is the user namespace of a sandbox, and Keeper the id of its first process.
	Namespace Kind = iota
	Keeper
	// Port is a TCP port that a sandbox serves on the host's loopback.
	Port
	// Socket is a Unix socket that a sandbox has bound; see [SocketNumber].
	Socket
	// Layer is a set of cache layers that a sandbox writes.
	Layer
)

const numberBits = 59

// SocketNumber names a socket by its device and inode.
func SocketNumber(device, inode uint64) uint64 { return inode ^ device<<40 }

// Roster is one sandbox's view. It is safe for concurrent use.
type Roster struct {
	// own holds this sandbox's entries. A lock shows only through another descriptor, which is probe.
	own, probe *os.File
}

// Open joins the roster in a file.
func Open(path string) (*Roster, error) {
	own, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	probe, err := os.Open(path)
	if err != nil {
		return nil, errors.Join(err, own.Close())
	}
	return &Roster{own: own, probe: probe}, nil
}

func lock(file *os.File, command int, mode int16, kind Kind, number uint64) (unix.Flock_t, error) {
	entry := unix.Flock_t{Type: mode, Start: int64(kind)<<numberBits | int64(number&(1<<numberBits-1)), Len: 1}
	err := unix.FcntlFlock(file.Fd(), command, &entry)
	return entry, err
}

// Add makes an entry.
func (r *Roster) Add(kind Kind, number uint64) error {
	_, err := lock(r.own, unix.F_OFD_SETLK, unix.F_RDLCK, kind, number)
	return err
}

// Take makes an entry unless another sandbox has it.
func (r *Roster) Take(kind Kind, number uint64) bool {
	_, err := lock(r.own, unix.F_OFD_SETLK, unix.F_WRLCK, kind, number)
	return err == nil
}

// Remove withdraws an entry of this sandbox.
func (r *Roster) Remove(kind Kind, number uint64) {
	_, _ = lock(r.own, unix.F_OFD_SETLK, unix.F_UNLCK, kind, number) // Close withdraws it at the latest
}

// Has reports whether a sandbox that still runs, this one included, has the entry.
func (r *Roster) Has(kind Kind, number uint64) bool {
	found, err := lock(r.probe, unix.F_OFD_GETLK, unix.F_WRLCK, kind, number)
	return err == nil && found.Type != unix.F_UNLCK
}

// IsEmpty reports whether no sandbox has any entry.
func (r *Roster) IsEmpty() bool {
	whole := unix.Flock_t{Type: unix.F_WRLCK}
	err := unix.FcntlFlock(r.probe.Fd(), unix.F_OFD_GETLK, &whole)
	return err == nil && whole.Type == unix.F_UNLCK
}

// Close withdraws all of this sandbox's entries.
func (r *Roster) Close() {
	_ = r.own.Close()
	_ = r.probe.Close()
}
