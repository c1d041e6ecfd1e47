package scaffold

import (
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/knotrust/knotrust/internal/config/starter"
)

// Conflict is a change of this release that was left out, because the user changed the same lines.
type Conflict struct {
	File string `json:"file"`
	// Line is where it belongs in the user's file as that was.
	Line int `json:"line"`
	// Was is what the earlier release had there, and Wanted what this one has.
	Was    string `json:"was"`
	Wanted string `json:"wanted"`
}

// merge brings the release's changes into the user's text of a starter file.
// Where both changed the same lines, the user's stay.
func merge(f starter.File, users string) (merged string, conflicts []Conflict, err error) {
	base := nearest(users, append([]string{f.Text}, f.Earlier...))
	if base == f.Text {
		return users, nil, nil
	}
	users = strings.TrimSuffix(users, "\n") + "\n"
	own := udiff.Lines(base, users)
	var taken []udiff.Edit
	for _, change := range udiff.Lines(base, f.Text) {
		appends := change.Start == len(base)
		touches := func(e udiff.Edit) bool { return e.Start <= change.End && change.Start <= e.End }
		switch at := slices.IndexFunc(own, touches); {
		case strings.TrimSpace(change.New) != "" && at >= 0 && strings.Contains(own[at].New, change.New): // the user has made it
		case at < 0 || appends:
			taken = append(taken, change)
		default:
			line := lineAfter(base, own[:at], min(change.Start, own[at].Start))
			conflicts = append(conflicts, Conflict{File: f.Name, Line: line, Was: base[change.Start:change.End], Wanted: change.New})
		}
	}
	edits, ok := udiff.Merge(own, taken)
	if !ok {
		return "", nil, errors.New("its changes cannot be merged")
	}
	merged, err = udiff.Apply(base, edits)
	return merged, conflicts, err
}

// nearest returns the release that a text differs least from; of equals, the first.
func nearest(text string, releases []string) string {
	distance := func(release string) (bytes int) {
		for _, e := range udiff.Lines(release, text) {
			bytes += e.End - e.Start + len(e.New)
		}
		return bytes
	}
	return slices.MinFunc(releases, func(a, b string) int { return distance(a) - distance(b) })
}

// lineAfter returns the line on which an offset of base lies once the edits before it are made.
func lineAfter(base string, before []udiff.Edit, offset int) int {
	line := 1 + strings.Count(base[:offset], "\n")
	for _, e := range before {
		line += strings.Count(e.New, "\n") - strings.Count(base[e.Start:e.End], "\n")
	}
	return line
}
