package inbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/model"
)

const (
	// maxDiff bounds the arguments and the file that are compared.
	maxDiff = 1 << 20
	// maxPlaced bounds the edits that are looked for in the file.
	maxPlaced = 100
)

// replacement is a piece of text and its successor, as tools name them.
type replacement struct {
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	OldText    string `json:"oldText"`
	NewText    string `json:"newText"`
	OldStr     string `json:"old_str"`
	NewStr     string `json:"new_str"`
	ReplaceAll bool   `json:"replace_all"`
}

func (r replacement) before() string { return r.OldString + r.OldText + r.OldStr }
func (r replacement) after() string  { return r.NewString + r.NewText + r.NewStr }

type writeArguments struct {
	replacement
	Edits    []replacement `json:"edits"`
	Content  *string       `json:"content"`
	FileText *string       `json:"file_text"`
}

// ways counts the arguments that could each be the change. One that the tool
// ignores must not pass for it.
func (a *writeArguments) ways() int {
	given := []bool{a.Content != nil, a.FileText != nil, a.Edits != nil, a.replacement != replacement{}}
	return len(slices.DeleteFunc(given, func(is bool) bool { return !is }))
}

// addDiff shows what a patch, or a write of one file, would change.
func (r *Review) addDiff() {
	writes := slices.DeleteFunc(slices.Clone(r.Requests), func(q audit.Request) bool { return model.Action(q.Action) != model.WriteFiles })
	runs := slices.ContainsFunc(r.Requests, func(q audit.Request) bool { return q.Resource.Type == "Command" })
	if len(writes) == 0 || runs || len(r.Arguments) > maxDiff {
		return
	}
	if len(r.Fields) == 1 && strings.HasPrefix(r.Fields[0].Text, "*** Begin Patch") {
		r.Diff, r.Fields[0].InDiff = r.Fields[0].Text, true
		return
	}
	var args writeArguments
	if len(writes) > 1 || json.Unmarshal(r.Arguments, &args) != nil || args.ways() != 1 {
		return
	}
	if slices.Contains(writes[0].Labels, string(model.Secret)) {
		return
	}
	path := filepath.FromSlash(writes[0].Resource.ID)
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Workspace, path)
	}
	switch {
	case args.Content != nil:
		r.diffWhole(path, "content", *args.Content)
	case args.FileText != nil:
		r.diffWhole(path, "file_text", *args.FileText)
	case args.Edits != nil:
		r.Diff = diffEdits(path, args.Edits)
	default:
		r.Diff = diffEdits(path, []replacement{args.replacement})
	}
}

func (r *Review) diffWhole(path, argument, text string) {
	old, readable := currentText(path)
	if !readable {
		return
	}
	r.Diff = hunks(old, text)
	for i, f := range r.Fields {
		r.Fields[i].InDiff = r.Diff != "" && f.Name == argument
	}
}

// diffEdits shows the edits in their places in the file. Where a text is not there
// exactly once, only the tool knows what it will match, so no line is named.
func diffEdits(path string, edits []replacement) string {
	if len(edits) > maxPlaced {
		return unplacedHunks(edits)
	}
	old, _ := currentText(path)
	text := old
	for _, e := range edits {
		found := strings.Count(text, e.before())
		if e.before() == "" || found == 0 || found > 1 && !e.ReplaceAll || len(text)+found*len(e.after()) > 2*maxDiff {
			return unplacedHunks(edits)
		}
		text = strings.ReplaceAll(text, e.before(), e.after())
	}
	return hunks(old, text)
}

func unplacedHunks(edits []replacement) string {
	var text strings.Builder
	for _, e := range edits {
		text.WriteString(hunks(e.before()+"\n", e.after()+"\n"))
	}
	return regexp.MustCompile(`(?m)^@@ .*$`).ReplaceAllString(text.String(), "@@ wherever the tool finds this text @@")
}

// currentText returns a small text file's bytes as they are; a missing one is empty.
func currentText(path string) (text string, readable bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxDiff {
		return "", errors.Is(err, fs.ErrNotExist)
	}
	data, err := os.ReadFile(path)
	if err != nil || !utf8.Valid(data) || bytes.Contains(data, []byte{0}) {
		return "", false
	}
	return string(data), true
}

func hunks(before, after string) string {
	return strings.TrimPrefix(udiff.Unified("a", "b", before, after), "--- a\n+++ b\n")
}
