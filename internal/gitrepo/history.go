package gitrepo

import (
	"slices"
	"strings"
)

// Change is one file's difference between two revisions. A rename is two changes.
type Change struct {
	Name string
	// Old and New are the ids of its content, or "" where it is absent.
	Old, New  string
	Submodule bool
}

// Empty reports whether an id stands for no content: none, or an empty file's.
func Empty(id string) bool {
	return id == "" || id == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391" ||
		id == "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"
}

// rawFlags make a command list its changes without reading or running anything for them.
var rawFlags = []string{"--raw", "-z", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"}

// Log returns the distinct changes in the commits that "git log" selects with
// the arguments. Those must not ask for any output.
func (r Repository) Log(args ...string) ([]Change, error) {
	return r.changes(slices.Concat([]string{"log", "--format=", "--root", "--no-notes"}, rawFlags, args))
}

// Diff returns the changes that "git diff" finds between revisions, or with
// --cached between one and the index.
func (r Repository) Diff(args ...string) ([]Change, error) {
	return r.changes(slices.Concat([]string{"diff"}, rawFlags, args))
}

// changes reads git's raw format: a header with a colon for each parent, the
// modes, the ids and a status, and then one name, or two for a rename.
func (r Repository) changes(args []string) ([]Change, error) {
	output, err := r.Run(args...)
	if err != nil {
		return nil, err
	}
	var all []Change
	seen := map[Change]bool{}
	add := func(c Change) {
		if !seen[c] {
			seen[c] = true
			all = append(all, c)
		}
	}
	for rest := records(output); len(rest) > 0; {
		header := strings.TrimLeft(rest[0], "\n")
		rest = rest[1:]
		if header == "" {
			continue
		}
		fields := strings.Fields(strings.TrimLeft(header, ":"))
		sides := strings.Count(header, ":") + 1
		if sides < 2 || len(fields) != 2*sides+1 {
			return nil, errOutput
		}
		names := 1
		if status := fields[2*sides]; sides == 2 && strings.ContainsAny(status, "RC") {
			names = 2
		}
		if len(rest) < names {
			return nil, errOutput
		}
		submodule := slices.Contains(fields[:sides], submoduleMode)
		after := objectID(fields[2*sides-1])
		for _, before := range fields[sides : 2*sides-1] {
			if names == 1 {
				add(Change{Name: rest[0], Old: objectID(before), New: after, Submodule: submodule})
				continue
			}
			add(Change{Name: rest[0], Old: objectID(before), Submodule: submodule})
			add(Change{Name: rest[1], New: after, Submodule: submodule})
		}
		rest = rest[names:]
	}
	return all, nil
}

// objectID turns git's row of zeros into "".
func objectID(text string) string {
	if strings.Trim(text, "0") == "" {
		return ""
	}
	return text
}
