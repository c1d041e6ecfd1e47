package toolmap

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/weburl"
)

// maxDecodings is one more than the times that Gemini CLI decodes a path on its way to a file.
const maxDecodings = 3

// isSpace also holds for the byte order mark, which JavaScript trims and splits at.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// readings returns every absolute path that the tool might take the text for.
func (x *expansion) readings(text string) []string {
	spellings := append([]string{text}, weburl.Files(text)...)
	if strings.ContainsRune(text, '\uFEFF') {
		// JavaScript leaves the one space that Go trims and it does not.
		spellings = append(spellings, strings.TrimFunc(text, func(r rune) bool { return isSpace(r) && r != '\u0085' }))
	}
	var all []string
	for _, spelling := range spellings {
		all = append(all, x.Workspace.Readings(spelling, x.Dirs)...)
	}
	if x.escaped {
		for _, dir := range x.Dirs {
			unmentioned := x.Workspace.Abs(dir, x.withoutMention(text, dir))
			all = x.addDecodings(all, x.Workspace.Abs(dir, text), maxDecodings)
			all = x.addDecodings(all, unmentioned, maxDecodings)
		}
	}
	return all
}

// withoutMention drops a leading "@" where Gemini CLI does: if nothing has that name.
func (x *expansion) withoutMention(text, dir string) string {
	bare, mentioned := strings.CutPrefix(text, "@")
	stripped := strings.TrimLeft(bare, `/\`)
	exists := func(name string) bool { return x.Workspace.Exists(filepath.Join(dir, name)) }
	if !mentioned || stripped == "" || exists(text) {
		return text
	}
	first := strings.FieldsFunc(stripped, func(r rune) bool { return r == '/' || r == '\\' })[0]
	if stripped == bare && exists("@"+first) {
		return text
	}
	return stripped
}

// addDecodings adds a path, and what it becomes each time that it is
// percent-decoded, before or after its dots and links are resolved.
func (x *expansion) addDecodings(all []string, path string, times int) []string {
	if !slices.Contains(all, filepath.Clean(path)) {
		all = append(all, filepath.Clean(path))
	}
	if times == 0 {
		return all
	}
	for _, form := range slices.Compact([]string{path, filepath.Clean(path), x.realPath(path)}) {
		if decoded := percentDecoded(form); decoded != form {
			all = x.addDecodings(all, decoded, times-1)
		}
	}
	return all
}

func (x *expansion) realPath(path string) string {
	_, target := x.Workspace.Pin(path, x.Dirs, false)
	return target
}

// percentDecoded is JavaScript's decodeURIComponent, but leaves a text that it refuses as it is.
func percentDecoded(text string) string {
	decoded, err := url.PathUnescape(text)
	if err != nil || !utf8.ValidString(decoded) {
		return text
	}
	return decoded
}

// requireExisting fails on a relative path that leads to nothing.
func (x *expansion) requireExisting(text string) {
	if filepath.IsAbs(text) {
		return
	}
	for _, dir := range x.Dirs {
		path := filepath.Join(dir, text)
		if x.escaped {
			path = filepath.Clean(percentDecoded(filepath.Join(dir, x.withoutMention(text, dir))))
		}
		if !x.Workspace.Exists(path) {
			x.fail(fmt.Errorf("there is no file %.200q here, and the tool would look for one elsewhere; give the file's whole path", text))
		}
	}
}

// splitReadings returns the readings of the words of a text that names no one file.
func (x *expansion) splitReadings(text string) (all []string) {
	words := strings.FieldsFunc(text, isSpace)
	if len(words) > effect.Max {
		x.fail(ErrTooMany)
		return nil
	}
	missing := func(dir string) bool { return !x.namesFile(x.Workspace.Abs(dir, text)) }
	if len(words) < 2 || !slices.ContainsFunc(x.Dirs, missing) {
		return nil
	}
	for _, word := range words {
		all = append(all, x.readings(word)...)
	}
	return all
}

// namesFile reports whether a path leads to something, whenever its dots are resolved.
func (x *expansion) namesFile(path string) bool {
	return !strings.Contains(path, "..") && x.Workspace.Exists(path)
}

// withExtensions adds the paths that a tool writes when it corrects a file's
// extension. A path that has one of the extensions may still be given another.
func (x *expansion) withExtensions(locations, extensions []string) []string {
	if extensions == nil {
		return locations
	}
	var all []string
	for _, location := range locations {
		all = append(all, location)
		for _, path := range []string{filepath.Clean(location), x.realPath(location)} {
			stem := strings.TrimSuffix(path, filepath.Ext(path))
			if filepath.Ext(path) == filepath.Base(path) { // a name like ".env" has no extension
				stem = path
			}
			for _, extension := range extensions {
				all = append(all, stem+extension)
			}
		}
	}
	return all
}
