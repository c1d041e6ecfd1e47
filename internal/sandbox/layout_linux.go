package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/sandbox/broker"
	"github.com/knotrust/knotrust/internal/sandbox/cell"
)

// layout is the file tree of a sandbox. It decides only what is there to be
// asked about: the broker still judges each access to a file of the host.
type layout struct {
	parts map[string]part
	// links remembers what each path was found to be: a link's text, "" or missing.
	links map[string]lookup
}

type part struct {
	cell.Mount
	access broker.Access
}

func (p part) showsHost() bool { return p.access == broker.Judged || p.access == broker.Cached }

// isStock leaves out /sys, where an open can set a driver to work.
func (p part) isStock() bool {
	return p.access == broker.Cached || p.Kind == cell.ReadOnly && withinAny(systemFolders, p.Target) && !within("/sys", p.Target)
}

type lookup struct {
	target string
	found  bool
}

func newLayout() *layout { return &layout{parts: map[string]part{}, links: map[string]lookup{}} }

func (l *layout) look(path string) lookup {
	known, ok := l.links[path]
	if ok {
		return known
	}
	info, err := os.Lstat(path)
	known.found = err == nil
	if known.found && info.Mode()&os.ModeSymlink != 0 {
		known.target, _ = os.Readlink(path)
	}
	l.links[path] = known
	return known
}

// follow returns the real form of an absolute path, and the links on the way. What does not exist is taken as written.
func (l *layout) follow(path string) (resolved string, links []string, found bool) {
	const maxLinks = 40
	resolved = "/"
	found = true
	for rest := path; rest != "" && len(links) <= maxLinks; {
		var name string
		name, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		next := filepath.Join(resolved, name)
		var entry lookup
		if found {
			entry = l.look(next)
			found = entry.found
		}
		if entry.target == "" {
			resolved = next
			continue
		}
		links = append(links, next)
		if filepath.IsAbs(entry.target) {
			resolved = "/"
		}
		rest = entry.target + "/" + rest
	}
	return resolved, links, found && len(links) <= maxLinks
}

func (l *layout) addLinks(links []string) {
	for _, link := range links {
		if _, taken := l.parts[link]; !taken {
			l.parts[link] = part{Mount: cell.Mount{Kind: cell.Link, Target: link, Source: l.links[link].target, Optional: true}}
		}
	}
}

// isKernels reports whether a path lies where the sandbox has its own files, or only the kernel's.
func isKernels(path string) bool {
	return within("/proc", path) || within("/dev", path) && !strings.HasPrefix(path, "/dev/shm/")
}

// show puts a file or folder of the host in its place, and returns its real path, or "" if it is missing.
func (l *layout) show(path string, kind cell.MountKind) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	resolved, links, found := l.follow(path)
	if !found || isKernels(resolved) {
		return ""
	}
	if resolved == "/" {
		entries, _ := os.ReadDir("/")
		for _, entry := range entries {
			l.show("/"+entry.Name(), kind)
		}
		return resolved
	}
	l.addLinks(links)
	if earlier, taken := l.parts[resolved]; !taken || earlier.Kind == cell.ReadOnly {
		l.parts[resolved] = part{Mount: cell.Mount{Kind: kind, Target: resolved, Source: resolved, Optional: true}}
	}
	return resolved
}

// showFolderOf shows the folder in which a path can be made, replaced or removed.
func (l *layout) showFolderOf(path string) string {
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		if shown := l.show(folder, cell.ReadWrite); shown != "" {
			return shown
		}
	}
	return l.show(path, cell.ReadWrite)
}

// put adds a part that is not the host's, in place of whatever is there.
func (l *layout) put(access broker.Access, m cell.Mount) { l.parts[m.Target] = part{m, access} }

// hide covers a real folder with an empty one.
func (l *layout) hide(folder string) {
	l.put(broker.Frame, cell.Mount{Kind: cell.Empty, Target: folder})
}

// above returns the nearest part that holds a path, other than the path's own.
func (l *layout) above(path string) (part, bool) {
	for path != "/" {
		path = filepath.Dir(path)
		if p, ok := l.parts[path]; ok {
			return p, true
		}
	}
	return part{}, false
}

// settle drops the parts that add nothing, since a needless mount would stop
// renames across it, and returns the rest with each folder before what it holds.
func (l *layout) settle() (mounts []cell.Mount, zones []broker.Zone) {
	var settled []part
	for _, target := range slices.Sorted(maps.Keys(l.parts)) {
		p := l.parts[target]
		outer, nested := l.above(target)
		adds := p.Kind == cell.ReadWrite && outer.Kind == cell.ReadOnly
		if p.access == broker.Judged && nested && outer.showsHost() && !adds {
			delete(l.parts, target)
			continue
		}
		settled = append(settled, p)
	}
	// A Landlock right reaches all that is mounted below, so only a folder with none of the host's in it gets one.
	for _, p := range settled {
		holdsHost := func(inner part) bool { return inner.access == broker.Judged && within(p.Target, inner.Target) }
		if p.access >= broker.Direct && slices.ContainsFunc(settled, holdsHost) {
			p.access = broker.Private
		}
		p.Direct = p.access >= broker.Direct
		mounts = append(mounts, p.Mount)
		if p.Kind != cell.Link {
			zones = append(zones, broker.Zone{Path: p.Target, Access: p.access, Stock: p.isStock()})
		}
	}
	return mounts, zones
}

// within reports whether a clean path is the folder, or lies in it.
func within(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && folder != "" && (rest == "" || rest[0] == '/' || folder == "/")
}

func withinAny(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(folder, path) })
}
