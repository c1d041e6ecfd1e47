package learn

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
)

// crowd is how many entries of one folder make a rule name the whole folder.
const crowd = 3

// gather covers the path ids with whole folders, where a crowd of their entries
// was touched, and with single paths elsewhere. It never takes the whole
// workspace, nor a folder outside it.
func gather(ids map[string]bool) (folders, single []string) {
	entries := map[string]map[string]bool{}
	for id := range ids {
		for !outside(id) && path.Dir(id) != "." {
			dir := path.Dir(id)
			if entries[dir] == nil {
				entries[dir] = map[string]bool{}
			}
			entries[dir][id] = true
			id = dir
		}
	}
	whole := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		top := ""
		for at := id; at != "." && !outside(id); at = path.Dir(at) {
			if len(entries[at]) >= crowd {
				top = at
			}
		}
		if top == "" {
			single = append(single, id)
		} else {
			whole[top] = true
		}
	}
	return slices.Sorted(maps.Keys(whole)), single
}

func outside(id string) bool { return path.IsAbs(id) || filepath.IsAbs(id) }
