package model

import "strings"

// LiteralGlob returns the glob that matches only id.
func LiteralGlob(id string) string {
	var glob strings.Builder
	for _, r := range id {
		if strings.ContainsRune(`*?[]{}\`, r) {
			glob.WriteByte('\\')
		}
		glob.WriteRune(r)
	}
	return glob.String()
}

// GlobStart returns text that every id that the glob matches starts with.
func GlobStart(glob string) string {
	if i := strings.IndexAny(glob, `*?[{\`); i >= 0 {
		return strings.TrimSuffix(glob[:i], "/") // "src/**" matches "src"
	}
	return glob
}
