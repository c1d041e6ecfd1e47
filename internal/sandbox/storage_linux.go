package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/knotrust/knotrust/internal/sandbox/roster"
)

const (
	day = 24 * time.Hour
	// tempLife is how long something stays unchanged in a workspace's temporary folder before it is removed.
	tempLife = 7 * day
	// storageLife is how long the storage of a workspace outlives its last command.
	storageLife = 30 * day
)

// storage is what the sandboxes of one workspace keep between commands, in
// STATE/sandbox/v1/WORKSPACE. All of it can be deleted while none runs.
type storage struct {
	// state is the real path of the state folder.
	state, dir string
}

func openStorage(state, workspace string) (storage, error) {
	if state == "" {
		return storage{}, errors.New("this gate has no state folder")
	}
	digest := sha256.Sum256([]byte(workspace))
	own := filepath.Join("sandbox", "v1", fmt.Sprintf("%x", digest[:8]))
	if err := os.MkdirAll(filepath.Join(state, own, "tmp"), 0o700); err != nil {
		return storage{}, err
	}
	state, err := filepath.EvalSymlinks(state)
	if err != nil {
		return storage{}, err
	}
	s := storage{state: state, dir: filepath.Join(state, own)}
	s.sweep()
	return s, nil
}

func (s storage) temp() string { return filepath.Join(s.dir, "tmp") }

func (s storage) histories() string { return filepath.Join(s.dir, "histories") }

func (s storage) roster() string { return filepath.Join(s.dir, "roster") }

func (s storage) moveLock() string { return filepath.Join(filepath.Dir(s.dir), "moves.lock") }

// sweptMark is rewritten by each day's first command.
const sweptMark = "swept"

// sweep removes old temporary files and the storage of forgotten workspaces, once a day.
func (s storage) sweep() {
	mark := filepath.Join(s.dir, sweptMark)
	if exists(mark) && !isOlder(mark, day) {
		return
	}
	_ = os.WriteFile(mark, nil, 0o600) // without it, the next command sweeps again
	entries, _ := os.ReadDir(s.temp())
	for _, entry := range entries {
		if path := filepath.Join(s.temp(), entry.Name()); isOlder(path, tempLife) {
			os.RemoveAll(path)
		}
	}
	entries, _ = os.ReadDir(filepath.Dir(s.dir))
	for _, entry := range entries {
		other := storage{dir: filepath.Join(filepath.Dir(s.dir), entry.Name())}
		if isOlder(filepath.Join(other.dir, sweptMark), storageLife) {
			other.removeUnlessUsed()
		}
	}
}

func isOlder(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}

func (s storage) removeUnlessUsed() {
	r, err := roster.Open(s.roster())
	if err != nil {
		return
	}
	defer r.Close()
	if !r.IsEmpty() {
		return
	}
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() { // Go's module cache and overlays leave folders that cannot be written
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	os.RemoveAll(s.dir)
}

// layers is the folders that hold changes to the caches. An overlay's upper
// folder can have one user at a time, so each running sandbox takes a set of its own.
type layers struct {
	own string
	// others are read too, so that what one command has fetched serves the next.
	others []string
}

func takeLayers(s storage, r *roster.Roster) (l layers) {
	const mostRead = 4
	folder := func(number uint64) string { return filepath.Join(s.dir, "layers", strconv.FormatUint(number, 10)) }
	own := uint64(0)
	for own < 1000 && !r.Take(roster.Layer, own) {
		own++
	}
	l.own = folder(own)
	for number := range uint64(mostRead) {
		if number != own && exists(folder(number)) {
			l.others = append(l.others, folder(number))
		}
	}
	return l
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
