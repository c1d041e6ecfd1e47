package sandbox

import (
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// scanLife is how long a list of the workspace's secrets is used.
const scanLife = time.Minute

// linkedSecrets knows the workspace's secrets that have more than one name. It
// looks only when a file with several names is read, which most commands never do.
type linkedSecrets struct {
	mu    sync.Mutex
	until time.Time
	paths map[fileID]string
}

type fileID struct{ device, inode uint64 }

// linkedByTools are the folders that package managers and compilers fill with hard links of their own.
var linkedByTools = []string{"/.git/objects/", "/node_modules/", "/site-packages/", "/target/debug/", "/target/release/"}

// secretLinkedTo returns the secret that a file is a hard link to, or "".
func (p *policy) secretLinkedTo(r broker.Read) string {
	if r.Links < 2 || r.Type != broker.Regular || !withinAny(p.checkouts, r.Real) && !p.isTemp(r.Real) {
		return ""
	}
	if slices.ContainsFunc(linkedByTools, func(folder string) bool { return strings.Contains(r.Real, folder) }) {
		return ""
	}
	known := &p.linked
	known.mu.Lock()
	defer known.mu.Unlock()
	if time.Now().After(known.until) {
		known.paths = p.findLinkedSecrets()
		known.until = time.Now().Add(scanLife)
	}
	if secret := known.paths[fileID{r.Device, r.Inode}]; secret != r.Real {
		return secret
	}
	return ""
}

func (p *policy) findLinkedSecrets() map[fileID]string {
	linked := map[fileID]string{}
	for _, checkout := range p.checkouts {
		for _, path := range p.inside.Rules().Resolver.Secrets(checkout) {
			var stat syscall.Stat_t
			if syscall.Lstat(path, &stat) == nil && stat.Nlink > 1 {
				linked[fileID{uint64(stat.Dev), stat.Ino}] = path //nolint:unconvert // its size differs between processors
			}
		}
	}
	return linked
}
