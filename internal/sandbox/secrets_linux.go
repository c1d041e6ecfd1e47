package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// scanLife is how long a list of the workspace's secrets is used.
const scanLife = time.Minute

// knownSecrets lists the workspace's secrets, for the few reads that their own
// path cannot decide. Most commands never need the list.
type knownSecrets struct {
	policy *policy

	mu    sync.Mutex
	until time.Time
	paths []string
	// linked holds those that have more than one name.
	linked map[fileID]string
}

type fileID struct{ device, inode uint64 }

func (k *knownSecrets) list() (paths []string, linked map[fileID]string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Now().Before(k.until) {
		return k.paths, k.linked
	}
	k.paths = nil
	k.linked = map[fileID]string{}
	resolver := k.policy.inside.Rules().Resolver
	for _, checkout := range k.policy.checkouts {
		k.paths = append(k.paths, resolver.Secrets(checkout)...)
	}
	for _, path := range k.paths {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && stat.Nlink > 1 {
			k.linked[fileID{uint64(stat.Dev), stat.Ino}] = path //nolint:unconvert // its size differs between processors
		}
	}
	k.until = time.Now().Add(scanLife)
	return k.paths, k.linked
}

// otherNameOf returns the secret that a file is a hard link to, or "".
func (k *knownSecrets) otherNameOf(r broker.Read) string {
	p := k.policy
	if !withinAny(p.checkouts, r.Real) && !p.isTemp(r.Real) || strings.Contains(r.Real, "/.git/objects/") {
		return ""
	}
	_, linked := k.list()
	if secret := linked[fileID{r.Device, r.Inode}]; secret != r.Real {
		return secret
	}
	return ""
}

// excludes returns git's own list of ignored files with the secrets added, so
// that "git add -A" passes them by. It is nil for any other file.
func (k *knownSecrets) excludes(r broker.Read) []byte {
	p := k.policy
	if p.git == nil || r.Real != p.git.Common()+"/info/exclude" {
		return nil
	}
	paths, _ := k.list()
	text, err := os.ReadFile(r.Real)
	if err != nil || len(paths) == 0 {
		return nil
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for _, path := range paths {
		if repository, found := gitrepo.Find(path); found {
			name, _ := repository.Name(path)
			text = append(text, "\n/"+escape.Replace(name)...)
		}
	}
	return append(text, '\n')
}

// gitOnlyCompares reports whether git reads a tracked secret that holds just what
// git's objects do. Git does so when the file's times are in doubt, as after a
// clone, and would otherwise take it for changed and fail to add or stash it.
func (k *knownSecrets) gitOnlyCompares(r broker.Read) bool {
	p := k.policy
	process := "/proc/" + strconv.Itoa(r.Process)
	program, _ := os.Readlink(process + "/exe")
	if filepath.Base(program) != "git" || !withinAny(slices.Concat(p.system, p.tools), program) {
		return false
	}
	line, _ := os.ReadFile(process + "/cmdline")
	words := strings.Split(string(line), "\x00")
	if slices.ContainsFunc([]string{"grep", "--no-index", "blame", "hash-object"}, func(w string) bool { return slices.Contains(words, w) }) {
		return false
	}
	repository, found := gitrepo.Find(r.Real)
	if !found || p.git == nil || repository.Common() != p.git.Common() {
		return false
	}
	name, _ := repository.Name(r.Real)
	committed, _, err := repository.Object("HEAD:" + name)
	if err != nil || committed == "" {
		return false
	}
	now, err := repository.Run("hash-object", "--no-filters", "--", r.Real)
	return err == nil && strings.TrimSpace(string(now)) == committed
}
