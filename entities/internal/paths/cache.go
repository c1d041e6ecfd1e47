package paths

import (
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// maxAge is how long a finding is used while the watched folders stay the same.
	maxAge = time.Second
	// burst is how long it is used without a look at them. No program can be run in
	// that time, and a new link only adds rules to files that could be reached before.
	burst = time.Millisecond
	// tick is the coarsest clock that file systems with links stamp folders by, but for whole seconds.
	tick = 20 * time.Millisecond
)

// cache keeps what was found on disk until a folder that it came from changes.
type cache[T any] struct {
	mu      sync.Mutex
	value   T
	watched watched
	// checked is when the folders were last looked at, and until is when the value is too old.
	checked, until time.Time
}

// watched holds what some folders looked like, or nil for one that was missing.
type watched map[string]fs.FileInfo

// add is called before the folder is read, so that a change meanwhile shows later.
func (w watched) add(dir string) {
	w[dir], _ = os.Stat(dir) // whatever hides a folder makes it missing
}

func (w watched) changed() bool {
	for dir, was := range w {
		now, _ := os.Stat(dir)
		if (was == nil) != (now == nil) {
			return true
		}
		if now != nil && (!os.SameFile(was, now) || !was.ModTime().Equal(now.ModTime())) {
			return true
		}
	}
	return false
}

// get returns the kept value, or a new one from find, which also gets the last.
func (c *cache[T]) get(find func(last T, watch watched) T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Sub(c.checked) < burst {
		return c.value
	}
	c.checked = now
	if now.Before(c.until) && !c.watched.changed() {
		return c.value
	}
	c.watched = watched{}
	c.value = find(c.value, c.watched)
	c.until = now.Add(maxAge)
	for _, info := range c.watched {
		if info != nil && now.Sub(info.ModTime()).Abs() < tick {
			c.until = now // a further change could get the same time
		}
	}
	return c.value
}
