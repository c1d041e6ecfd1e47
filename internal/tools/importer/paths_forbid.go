package importer

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// forbid may match more than the glob, since Cedar's wildcard crosses folders.
func (f files) forbid(p *policy) {
	if len(f.rest) == 0 && f.inWorkspace() != nil {
		p.when = []string{"resource in " + set("Path", f.base, ".")}
		return
	}
	if len(f.rest) == 0 && !f.anywhere {
		p.resource = "resource in " + entity("Path", f.base)
		return
	}
	var conditions, patterns []string
	if len(f.rest) == 0 {
		// A search of a folder is judged on each Path below it that a policy names.
		conditions = []string{"resource in " + entity("Path", f.base)}
		patterns = []string{wildcard + "/" + f.base}
	} else {
		patterns = f.patterns()
	}
	conditions = append(conditions, atOrBelow(patterns)...)
	conditions = append(conditions, f.inWorkspace()...)
	if !filepath.IsAbs(f.base) && f.base != "/" {
		p.resource = "resource in " + entity("Path", ".")
	}
	p.when = []string{anyOf(conditions...)}
}

// atOrBelow returns the conditions, of which one holds if a path or one of its folders fits a pattern.
func atOrBelow(patterns []string) (conditions []string) {
	for _, pattern := range patterns {
		conditions = append(conditions, matches("resource.path", pattern))
		if !strings.HasSuffix(pattern, wildcard) {
			conditions = append(conditions, matches("resource.path", pattern+"/"+wildcard))
		}
	}
	return conditions
}

// inWorkspace returns the conditions for a glob that starts above the workspace and
// leads into it, where paths have relative ids.
func (f files) inWorkspace() (conditions []string) {
	if f.toWorkspace == "" || f.everywhere {
		return nil
	}
	const isInside = `resource in Path::"."`
	for _, rest := range remainders(f.rest, strings.Split(f.toWorkspace, "/")) {
		if len(rest) == 0 {
			return []string{isInside}
		}
		if rest[0] == "**" && slices.Equal(rest, f.rest) {
			continue // the glob's own patterns match at any depth
		}
		for _, condition := range atOrBelow(files{base: ".", rest: rest}.patterns()) {
			conditions = append(conditions, isInside+" && "+condition)
		}
	}
	return conditions
}

// remainders returns what may be left of a glob once it has matched some folders.
// An empty one means that it matches one of the folders themselves.
func remainders(glob, folders []string) [][]string {
	if len(glob) == 0 || len(folders) == 0 {
		return [][]string{glob}
	}
	if glob[0] != "**" {
		if !mayMatch(glob[0], folders[0]) {
			return nil
		}
		return remainders(glob[1:], folders[1:])
	}
	all := append(remainders(glob, folders[1:]), remainders(glob[1:], folders)...)
	slices.SortFunc(all, func(a, b []string) int { return len(a) - len(b) })
	return slices.CompactFunc(all, slices.Equal)
}

// mayMatch is false only if one name of a glob cannot match a folder's.
func mayMatch(glob, name string) bool {
	matched, err := path.Match(strings.ReplaceAll(widened(glob), wildcard, "*"), name)
	return matched || err != nil
}

// patterns returns Cedar patterns that together match every path of the glob.
func (f files) patterns() []string {
	rest := f.rest
	anyDepth := f.anywhere
	if rest[0] == "**" {
		rest = rest[1:]
		anyDepth = true
	}
	tail := widened(strings.Join(rest, "/"))
	prefix := f.prefix()
	if anyDepth && f.toWorkspace != "" { // other workspaces below base have relative ids too
		prefix = ""
	}
	if anyDepth && !strings.HasPrefix(tail, wildcard) {
		return []string{prefix + tail, prefix + wildcard + "/" + tail}
	}
	return []string{prefix + tail}
}
