package mcp

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// rootedMap is the map of servers that resolve a relative path against the folders
// on their command line, or the client's roots, and not their working directory.
const rootedMap = "filesystem"

// setRoots notes where the server now resolves relative paths. The configured
// roots, if any, are the operator's word and stand.
func (s *Session) setRoots(folders []string) {
	if len(folders) == 0 {
		return
	}
	p, name := s.settings(), s.opts.Map
	if name == "" {
		name = p.MapName(s.opts.Server)
	}
	if name == rootedMap && len(p.Servers[s.opts.Server].Roots) == 0 {
		s.roots.Store(&folders)
	}
}

// commandFolders returns the folders that end a command line.
func commandFolders(argv []string, dir string) []string {
	var folders []string
	for i := len(argv) - 1; i > 0; i-- {
		path := argv[i]
		if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
			home, _ := os.UserHomeDir()
			path = home + rest
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if !isFolder(path) {
			break
		}
		folders = append([]string{filepath.Clean(path)}, folders...)
	}
	return folders
}

// rootFolders returns the folders on this machine among the result of roots/list.
func rootFolders(result object) []string {
	items, _ := parseArray(result.get("roots"))
	var folders []string
	for _, item := range items {
		root, _ := parseObject(item)
		u, err := url.Parse(root.text("uri"))
		if err != nil || u.Scheme != "file" {
			continue
		}
		path := filepath.FromSlash(u.Path)
		if !filepath.IsAbs(path) {
			path = strings.TrimPrefix(path, `\`) // as in file:///C:/work
		}
		if isFolder(path) {
			folders = append(folders, filepath.Clean(path))
		}
	}
	return folders
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && filepath.IsAbs(path)
}
