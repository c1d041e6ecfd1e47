package paths

import (
	"cmp"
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

	"github.com/knotrust/knotrust/internal/model/links"
)

const (
	separator = string(filepath.Separator)
	maxLength = 32 << 10
)

// place is where a path leads.
type place struct {
	// real is absolute and clean, with no link in it but an unfollowed last one.
	real string
	// aliases are the other names that the file had on the way through links.
	aliases []string
	// dir is true for a folder that exists, and link for a link that is not followed.
	dir, link, exists bool
	// respelled is true if a missing name gave way to its Unicode equivalent.
	respelled bool
	// doubt says why real may not be what the caller's process opens.
	doubt string

	// opened is true for a file that the call reads by name. Its content is looked at whatever it is called.
	opened bool
	// searched is true for a file that the call reads as part of a folder.
	searched bool
	// copyOf is the file whose content the call puts here, if any.
	copyOf string
	// versions, unless it is or returns nil, gives the contents in git's history that the call reads.
	versions func() ([][]byte, error)
	// secret, unless nil, is what the built-in rules have said of it before.
	secret *bool
}

func (p place) names() []string { return append(slices.Clip(p.aliases), p.real) }

type route struct {
	noFollow bool
	// equivalent lets a missing name open an entry with the same NFC form, as some servers do.
	equivalent bool
	// passes, unless nil, hears of each entry that is looked up on the way.
	passes func(path string, exists bool)
}

// locator follows paths on one machine.
type locator struct {
	// root is a real folder, at which the paths in it can start. It may be empty.
	root string
	// caseless is true if names open in any letter case.
	caseless bool
}

// locate follows an absolute path, with names spelt as their folders spell them.
func (l locator) locate(path string, how route) place {
	var p place
	entry := func(dir, name string) (string, fs.FileInfo) {
		name, info := l.entry(dir, name, how, &p)
		if how.passes != nil {
			how.passes(child(dir, name), info != nil)
		}
		return name, info
	}
	found := links.Follow(path, links.Route{Root: l.root, NoFollow: how.noFollow, Entry: entry})
	p.real = found.Real
	p.aliases = found.Aliases
	p.dir = found.Dir
	p.link = found.Link
	p.exists = found.Exists
	p.doubt = cmp.Or(found.Doubt, p.doubt)
	return p
}

func child(dir, name string) string { return links.Child(dir, name) }

// entry returns a name as the folder spells it, and what it is; nil if it is missing.
func (l locator) entry(dir, name string, how route, p *place) (string, fs.FileInfo) {
	if runtime.GOOS == "windows" && (strings.ContainsAny(name, ":~") || strings.TrimRight(name, ". ") != name) {
		p.doubt = "Windows may open another file by this name"
	}
	info, err := os.Lstat(child(dir, name))
	switch {
	case err == nil && l.caseless:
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
