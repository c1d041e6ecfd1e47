package paths

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
	maxLength = 32 << 10
)

// place is where a path leads.
type place struct {
	// real is absolute and clean, with no link in it but an unfollowed last one.
	real string
	// aliases are the other names that the file had on the way through links.
	aliases []string
	// dir is true for a folder that exists.
	dir, exists bool
	// respelled is true if a missing name gave way to its Unicode equivalent.
	respelled bool
	// doubt says why real may not be what the caller's process opens.
	doubt string
}

type route struct {
	noFollow bool
	// equivalent lets a missing name open an entry with the same NFC form, as some servers do.
	equivalent bool
}

// locate follows an absolute path as the kernel would. What does not exist yet
// is taken as written, so dangling links and new files have a place too.
func (w *Workspace) locate(path string, how route) place {
	var p place
	path = filepath.FromSlash(path)
	if strings.HasSuffix(path, separator) {
		how.noFollow = false
	}
	top := filepath.VolumeName(path) + separator
	at, rest := top, path[len(top)-1:]
	if after, ok := strings.CutPrefix(path, w.root+separator); ok && w.root != "" {
		at, rest = w.root, after
	}
	p.dir, p.exists = true, true
	missing := 0 // how many of the last names in at do not exist
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			at, missing = filepath.Dir(at), max(0, missing-1)
			p.dir, p.exists = missing == 0, missing == 0
			continue
		}
		var info fs.FileInfo
		if missing == 0 {
			name, info = w.entry(at, name, how, &p)
		}
		next := child(at, name)
		p.dir, p.exists = info != nil && info.IsDir(), info != nil
		if info == nil {
			missing++
		}
		if info == nil || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 || how.noFollow && rest == "" {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			p.doubt = "its links cannot be followed to an end"
			at, missing = next, 1
			continue
		}
		if strings.HasPrefix(next, "/proc/") {
			p.doubt = "it leads through /proc, which differs for each process"
		}
		p.aliases = append(p.aliases, filepath.Join(next, rest))
		if volume := filepath.VolumeName(target); filepath.IsAbs(target) {
			at, target = volume+separator, target[len(volume):]
		}
		if p.dir = true; rest != "" {
			target += separator + rest
		}
		rest = target
	}
	p.real = at
	return p
}

func child(dir, name string) string { return strings.TrimSuffix(dir, separator) + separator + name }

// entry returns a name as the folder spells it, and what it is; nil if it is missing.
func (w *Workspace) entry(dir, name string, how route, p *place) (string, fs.FileInfo) {
	if runtime.GOOS == "windows" && (strings.ContainsAny(name, ":~") || strings.TrimRight(name, ". ") != name) {
		p.doubt = "Windows may open another file by this name"
	}
	info, err := os.Lstat(child(dir, name))
	switch {
	case err == nil && w.caseless:
		return spelling(dir, name, fold), info
	case err == nil:
		return name, info
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrPermission):
		p.doubt = "it cannot be looked up: " + errors.Unwrap(err).Error()
	// The only ASCII characters that another one normalises to are K, ; and `.
	case how.equivalent && (!ascii(name) || strings.ContainsAny(name, "K;`")):
		if other := spelling(dir, name, norm.NFC.String); other != name {
			if info, err := os.Lstat(child(dir, other)); err == nil {
				p.respelled = true
				return other, info
			}
		}
	}
	return name, nil
}

// spelling returns the entry of dir that is name, or else has the same key.
func spelling(dir, name string, key func(string) string) string {
	entries, _ := os.ReadDir(dir) // an unreadable folder leaves the name as written
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
		return name
	}
	want := key(name)
	for _, e := range entries {
		if key(e.Name()) == want {
			return e.Name()
		}
	}
	return name
}

// ignoresCase reports whether the file system at root opens a name in any letter case.
func ignoresCase(root string) bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return true
	}
	for _, name := range []string{"knotrust.toml", ".git"} {
		if lower, err := os.Lstat(child(root, name)); err == nil {
			upper, err := os.Lstat(child(root, strings.ToUpper(name)))
			return err == nil && os.SameFile(lower, upper)
		}
	}
	return false
}

func ascii(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// fold returns one spelling for all that some file system takes for the same name.
func fold(s string) string {
	if ascii(s) {
		return strings.ToLower(s)
	}
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(norm.NFC.String(s), "ß", "ss")))
}

// below returns path relative to dir, if it is dir or lies in it. Both are clean.
func below(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok || dir == "":
		return "", false
	case rest == "":
		return ".", true
	case os.IsPathSeparator(dir[len(dir)-1]):
		return rest, true
	}
	return rest[1:], os.IsPathSeparator(rest[0])
}

func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}
