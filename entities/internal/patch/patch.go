// Package patch lists the files that a patch in the "*** Begin Patch" format changes.
package patch

import (
	"errors"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// Parse returns what the patch does to each file, under the name that it gives.
// Hosts trim lines before they look for a header, so anything that could be one
// counts. With an error, the files that could be read are still returned.
func Parse(text string) (files []effect.File, err error) {
	write := func(path string, removes bool) {
		files = append(files, effect.File{Path: path, Access: effect.Write, NoFollow: removes})
	}
	read := func(path string) { files = append(files, effect.File{Path: path, Access: effect.Read}) }
	last := "" // the file that a move would take away
	for line := range strings.Lines(text) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !ok {
			continue
		}
		verb, path, _ := strings.Cut(header, ":")
		path = strings.TrimPrefix(path, " ")
		switch {
		case verb == "Begin Patch" || verb == "End Patch" || verb == "End of File":
		case (verb == "Add File" || verb == "Delete File") && path != "":
			write(path, verb == "Delete File")
			last = path
		case verb == "Update File" && path != "":
			write(path, false)
			read(path)
			last = path
		case verb == "Move to" && path != "" && last != "":
			write(last, true)
			read(last)
			write(path, false)
			last = ""
		case verb == "Move to" && path != "":
			write(path, false)
			fallthrough
		case strings.HasPrefix(line, "*"): // else it is a line of context
			err = errors.New("the patch has a header that knotrust does not know")
		}
	}
	if len(files) == 0 {
		err = errors.New("the patch names no file")
	}
	return files, err
}
