package inbox

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
)

// maxDiff bounds the arguments and the file that are compared.
const maxDiff = 1 << 20

// replacement is a piece of text and its successor, as tools name them.
type replacement struct {
	OldString string `json:"old_string"`
	NewString string `json:"new_string"`
	OldText   string `json:"oldText"`
	NewText   string `json:"newText"`
	OldStr    string `json:"old_str"`
	NewStr    string `json:"new_str"`
}

type writeArguments struct {
	replacement
	Edits    []replacement `json:"edits"`
	Content  *string       `json:"content"`
	FileText *string       `json:"file_text"`
}

// addDiff shows what a write of one file would change. A whole new text is
// compared with the file as it is now. An edit is compared with the text that it
// names, since only its tool knows where that will match.
func (r *Review) addDiff() {
	writes := slices.DeleteFunc(slices.Clone(r.Requests), func(q audit.Request) bool { return q.Action != "repo.write.files" })
	var args writeArguments
	if len(writes) != 1 || len(r.Arguments) > maxDiff || json.Unmarshal(r.Arguments, &args) != nil {
		return
	}
	name, text := "content", args.Content
	if text == nil {
		name, text = "file_text", args.FileText
	}
	// An argument that the tool ignores must not pass for the change.
	ways := slices.DeleteFunc([]bool{args.Content != nil, args.FileText != nil, args.Edits != nil, args.replacement != replacement{}}, func(used bool) bool { return !used })
	if len(ways) != 1 || slices.Contains(writes[0].Labels, "secret") {
		return
	}
	if text == nil {
		for _, e := range append(args.Edits, args.replacement) {
			r.Diff += hunks(e.OldString+e.OldText+e.OldStr+"\n", e.NewString+e.NewText+e.NewStr+"\n")
		}
		return
	}
	path := filepath.FromSlash(writes[0].Resource.ID)
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Workspace, path)
	}
	if old, ok := currentText(path); ok {
		r.Diff = hunks(old, *text)
	}
	for i, f := range r.Fields {
		r.Fields[i].InDiff = r.Diff != "" && f.Name == name
	}
}

// currentText returns a small text file's bytes as they are; a missing one is empty.
func currentText(path string) (string, bool) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxDiff {
		return "", errors.Is(err, fs.ErrNotExist)
	}
	data, err := os.ReadFile(path)
	return string(data), err == nil && utf8.Valid(data) && !bytes.Contains(data, []byte{0})
}

func hunks(before, after string) string {
	return strings.TrimPrefix(udiff.Unified("a", "b", before, after), "--- a\n+++ b\n")
}
