package shell

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/paths"
	"github.com/knotrust/knotrust/internal/model/links"
)

// path returns a name as an absolute path, not cleaned, or "" if the folder is unknown.
func (w world) path(name string) string {
	switch {
	case filepath.IsAbs(name):
		return name
	case w.dir == "":
		return ""
	}
	return strings.TrimSuffix(w.dir, "/") + "/" + name
}

func isDir(path string) bool {
	info, err := os.Stat(reachable(path))
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(reachable(path))
	return err == nil
}

func isLink(path string) bool {
	info, err := os.Lstat(reachable(path))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// reachable returns a path that works now for one that leads, with .., through
// a folder that the line has yet to make.
func reachable(path string) string {
	at := strings.LastIndex(path+"/", "/../")
	if at < 0 {
		return path
	}
	return realPath(path[:at+3]) + path[at+3:]
}

// realPath resolves the links in a path, and takes what does not exist as written.
func realPath(path string) string { return links.Real(path) }

func within(path, dir string) bool {
	_, inside := below(path, dir)
	return inside && dir != ""
}

// below returns the rest of a clean path that is at or below a folder.
func below(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return rest, ok && (rest == "" || os.IsPathSeparator(rest[0]))
}

// inTemp reports whether a real path lies in one of the system's folders for temporary files. home may be empty.
func inTemp(path, home string) bool {
	return slices.ContainsFunc(paths.Temp(realPath(home)), func(dir string) bool { return within(path, dir) })
}
