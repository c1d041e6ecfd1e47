// Package patch lists the files that a patch in the "*** Begin Patch" format changes.
package patch

import (
	"errors"
	"strings"
)

// Change is one file in a patch.
type Change struct {
	Path string
	// Reads is true if the old content matters, and Removes if Path goes away.
	Reads, Removes bool
	// MoveTo is the file's new name, if it gets one.
	MoveTo string
}

// Parse returns the changes. Hosts trim lines before they look for a header,
// so anything that could be one counts. With an error, the changes that could
// be read are still returned.
func Parse(text string) (changes []Change, err error) {
	for line := range strings.Lines(text) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !ok {
			continue
		}
		verb, path, _ := strings.Cut(header, ":")
		path = strings.TrimPrefix(path, " ")
		switch {
		case verb == "Begin Patch" || verb == "End Patch" || verb == "End of File":
		case verb == "Add File" && path != "":
			changes = append(changes, Change{Path: path})
		case verb == "Update File" && path != "":
			changes = append(changes, Change{Path: path, Reads: true})
		case verb == "Delete File" && path != "":
			changes = append(changes, Change{Path: path, Removes: true})
		case verb == "Move to" && path != "" && len(changes) > 0 && changes[len(changes)-1].MoveTo == "":
			last := &changes[len(changes)-1]
			last.MoveTo, last.Reads, last.Removes = path, true, true
		case verb == "Move to" && path != "":
			changes = append(changes, Change{Path: path})
			fallthrough
		case strings.HasPrefix(line, "*"): // else it is a line of context
			err = errors.New("the patch has a header that knotrust does not know")
		}
	}
	if len(changes) == 0 {
		err = errors.New("the patch names no file")
	}
	return changes, err
}
