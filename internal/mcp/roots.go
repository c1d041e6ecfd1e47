package mcp

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/upstream"
)

// takeRoots notes where the server resolves relative paths once it has the result of roots/list.
func (s *Session) takeRoots(result rawjson.Object) {
	folders := rootFolders(result)
	if s.opts.Server.FollowsRoots && len(folders) > 0 {
		s.roots.Store(&folders)
	}
}

// rootFolders returns those of a client's roots that are folders on this machine.
func rootFolders(result rawjson.Object) []string {
	items, _ := rawjson.Items(result.Value("roots"))
	var folders []string
	for _, item := range items {
		root, _ := rawjson.Parse(item)
		u, err := url.Parse(root.Text("uri"))
		if err != nil || u.Scheme != "file" {
			continue
		}
		path := filepath.FromSlash(u.Path)
		if !filepath.IsAbs(path) {
			path = strings.TrimPrefix(path, `\`) // as in file:///C:/work
		}
		if upstream.IsFolder(path) {
			folders = append(folders, filepath.Clean(path))
		}
	}
	return folders
}
