// Package links follows the symbolic links in a path as the kernel would. What
// does not exist yet is taken as written, so dangling links and new files have a place too.
package links

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40
)

// Place is where a path leads.
type Place struct {
	// Real is absolute and clean, with no link in it but an unfollowed last one.
	Real string
	// Aliases are the other names that the file had on the way through links.
	Aliases []string
	// Dir is true for a folder that exists, and Link for a link that is not followed.
	Dir, Link, Exists bool
	// Doubt says why Real may not be what another process opens.
	Doubt string
}

// Route says how a path is followed.
type Route struct {
	// Root is a real folder, at which the paths in it can start. It may be empty.
	Root string
	// NoFollow leaves a link in the last name in place.
	NoFollow bool
	// Entry returns a name as a real folder spells it, and what it is; nil if it is missing.
	Entry func(dir, name string) (string, fs.FileInfo)
}

// Real returns where an absolute path leads. Any other is returned as it is.
func Real(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	return Follow(path, Route{Entry: asWritten}).Real
}

func asWritten(dir, name string) (string, fs.FileInfo) {
	info, _ := os.Lstat(Child(dir, name)) // whatever hides a file makes it missing
	return name, info
}

// Child returns the path of an entry of a clean folder.
func Child(dir, name string) string { return strings.TrimSuffix(dir, separator) + separator + name }

// Follow returns the place of an absolute path.
func Follow(path string, how Route) Place {
	path = filepath.FromSlash(path)
	if strings.HasSuffix(path, separator) {
		how.NoFollow = false
	}
	p := Place{Real: filepath.VolumeName(path) + separator, Dir: true, Exists: true}
	rest := path[len(p.Real)-1:]
	if after, ok := strings.CutPrefix(path, how.Root+separator); ok && how.Root != "" {
		p.Real = how.Root
		rest = after
	}
	missing := 0 // how many of the last names in p.Real do not exist
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			missing = max(0, missing-1)
			p.Real = filepath.Dir(p.Real)
			p.Exists = missing == 0
			p.Dir = p.Exists
			continue
		}
		var info fs.FileInfo
		if missing == 0 {
			name, info = how.Entry(p.Real, name)
		}
		p.Real = Child(p.Real, name)
		p.Exists = info != nil
		p.Dir = p.Exists && info.IsDir()
		p.Link = p.Exists && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0
		if p.Link && (!how.NoFollow || rest != "") {
			rest = p.follow(rest)
		}
		if !p.Exists || p.Link {
			missing++
		}
	}
	return p
}

// follow steps back from the link at p.Real, and returns what is left to follow:
// its target, and then rest. A link that leads nowhere stays in place.
func (p *Place) follow(rest string) string {
	target, err := os.Readlink(p.Real)
	if err != nil || len(p.Aliases) >= maxLinks {
		p.Doubt = "its links cannot be followed to an end"
		return rest
	}
	if strings.HasPrefix(p.Real, "/proc/") {
		p.Doubt = "it leads through /proc, which differs for each process"
	}
	p.Aliases = append(p.Aliases, filepath.Join(p.Real, rest))
	p.Real = filepath.Dir(p.Real)
	p.Dir = true
	p.Link = false
	if filepath.IsAbs(target) {
		volume := filepath.VolumeName(target)
		p.Real = volume + separator
		target = target[len(volume):]
	}
	if rest == "" {
		return target
	}
	return target + separator + rest
}
