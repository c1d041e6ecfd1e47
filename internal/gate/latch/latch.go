// Package latch keeps a sandbox from changing where a path leads, between the
// judgement of a call that runs outside and that call's end.
//
// The gate sets a latch on the ways to the call's files. A sandbox looks at the
// latches before it makes, moves or removes a link, or moves a folder. It does both
// under a lock, whose file grows with each such change. So the gate can tell
// whether one came between its look at the files and its latch.
//
// A latch is a file named UNTIL-CALL-GROUP-RANDOM. Its records end in a zero byte: the
// call's text, the time at which its trees lapse, and then each path after a letter for its kind.
package latch

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// treeLife bounds the latch on a whole folder, which stands in the way of much more work than one on a file.
const treeLife = 10 * time.Minute

// The kinds of path in a latch.
const (
	way  = "w"
	tree = "t"
)

// Board is the folder that holds the latches of all workspaces, since they share /tmp.
type Board struct{ dir string }

// In returns the board of a state folder.
func In(state string) Board { return Board{filepath.Join(state, "sandbox", "v1", "latches")} }

func (b Board) lockFile() string { return filepath.Join(b.dir, "lock") }

// Prepare makes the board if it is missing.
func (b Board) Prepare() error {
	if _, found := b.Changes(); found {
		return nil
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(b.lockFile(), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Changes counts the changes that sandboxes have made. found is false if the board has not been made.
func (b Board) Changes() (count int64, found bool) {
	info, err := os.Stat(b.lockFile())
	if err != nil {
		return 0, false
	}
	return info.Size(), true
}

// Call is what a latch is set for.
type Call struct {
	// Name and Group are what [Board.Release] finds it by, and Text is the call as a person reads it.
	Name, Group, Text string
	// Life is how long the latch holds if nobody releases it.
	Life time.Duration
	// Ways holds the real paths that are passed on the way to its files, and Trees the folders that it may go into.
	Ways, Trees []string
}

// Latch is a latch that has been set. Its zero value is none.
type Latch struct{ file string }

// Set sets a latch, and returns the count of changes at that moment.
func (b Board) Set(call Call) (Latch, int64, error) {
	now := time.Now()
	var text strings.Builder
	fmt.Fprintf(&text, "%s\x00%d\x00", strings.ReplaceAll(call.Text, "\x00", ""), now.Add(min(treeLife, call.Life)).Unix()+1)
	for _, path := range call.Ways {
		text.WriteString(way + path + "\x00")
	}
	for _, path := range call.Trees {
		text.WriteString(tree + path + "\x00")
	}
	lock := flock.New(b.lockFile())
	if err := lock.RLock(); err != nil {
		return Latch{}, 0, err
	}
	defer lock.Close()
	name := fmt.Sprintf("%d-%s-%s-%s", now.Add(call.Life).Unix()+1, digest(call.Name), digest(call.Group), rand.Text())
	l := Latch{filepath.Join(b.dir, name)}
	if err := os.WriteFile(l.file, []byte(text.String()), 0o600); err != nil {
		l.Release()
		return Latch{}, 0, err
	}
	count, _ := b.Changes()
	return l, count, nil
}

func digest(name string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(name))) }

// Release takes the latch away.
func (l Latch) Release() {
	if l.file != "" {
		os.Remove(l.file) // one that stays lapses by itself
	}
}

// Release takes away the oldest latches of a name or a group, up to a number.
func (b Board) Release(name string, most int) {
	latches, _ := b.live() // those that stay lapse by themselves
	for _, l := range latches {
		if most > 0 && strings.Contains(filepath.Base(l.file), digest(name)) {
			l.Release()
			most--
		}
	}
}

// Sweep removes the latches that have lapsed.
func (b Board) Sweep() { _, _ = b.live() }

// live returns the latches that hold, and removes the others.
func (b Board) live() ([]Latch, error) {
	entries, err := os.ReadDir(b.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var latches []Latch
	for _, entry := range entries {
		l := Latch{filepath.Join(b.dir, entry.Name())}
		switch {
		case l.file == b.lockFile():
		case time.Now().After(l.until()):
			l.Release()
		default:
			latches = append(latches, l)
		}
	}
	return latches, nil
}

func (l Latch) until() time.Time {
	seconds, _, _ := strings.Cut(filepath.Base(l.file), "-")
	return momentOf(seconds)
}

func momentOf(seconds string) time.Time {
	number, _ := strconv.ParseInt(seconds, 10, 64) // what no gate wrote holds nothing
	return time.Unix(number, 0)
}
