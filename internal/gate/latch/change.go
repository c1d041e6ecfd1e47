package latch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// HeldError says that a call outside the sandbox depends on a path.
type HeldError struct {
	Path, Call string
	// Since is when the latch was set, and Until when it lapses.
	Since, Until time.Time
}

func (e *HeldError) Error() string {
	return fmt.Sprintf("it could lead a call that is under way outside the sandbox to another file (%s)", e.Call)
}

// Step is the making, moving or removing of a link, or the moving of a folder.
type Step struct {
	// Path is real.
	Path      string
	MakesLink bool
}

// Change lets a sandbox take steps, until it calls done. It returns a [HeldError] if a latch stands against one.
func (b Board) Change(steps []Step) (done func(), err error) {
	if err := b.Prepare(); err != nil {
		return nil, err
	}
	lock := flock.New(b.lockFile())
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	// It is counted before it is made too, in case this process dies, and so that a full disk refuses it.
	if err = b.findHolder(steps); err == nil {
		err = b.count()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() {
		_ = b.count() // the first count has shown that it can be
		_ = lock.Close()
	}, nil
}

func (b Board) count() error {
	count, _ := b.Changes()
	return os.Truncate(b.lockFile(), count+1)
}

func (b Board) findHolder(steps []Step) error {
	latches, err := b.live()
	for _, l := range latches {
		if err := l.check(steps); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

// check returns a [HeldError] if the latch holds one of the steps back.
func (l Latch) check(steps []Step) error {
	info, err := os.Stat(l.file)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(l.file)
	if err != nil {
		return err
	}
	records := strings.Split(string(text), "\x00")
	if len(records) < 2 { // its gate died while writing it, so its call never ran
		return nil
	}
	held := &HeldError{Call: records[0], Since: info.ModTime(), Until: l.until()}
	treesUntil := momentOf(records[1])
	for _, step := range steps {
		held.Path = step.Path
		for _, record := range records[2:] {
			latched, isTree := strings.CutPrefix(record, tree)
			if leadsTo(step.Path, strings.TrimPrefix(latched, way)) {
				return held
			}
			if isTree && step.MakesLink && leadsTo(latched, step.Path) && time.Now().Before(treesUntil) {
				held.Until = treesUntil
				return held
			}
		}
	}
	return nil
}

// leadsTo reports whether a path is another or lies above it. Letter case is ignored, as some file systems do.
func leadsTo(above, path string) bool {
	if len(path) < len(above) || !strings.EqualFold(path[:len(above)], above) {
		return false
	}
	return len(path) == len(above) || path[len(above)] == '/' || above == "/"
}
