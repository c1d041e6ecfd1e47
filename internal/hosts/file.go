package hosts

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/hosts/settings"
)

// content is a file's bytes, or its absence.
type content struct {
	text   string
	exists bool
}

// edited returns c with the edits of doc, which was parsed from it.
func (c content) edited(doc *settings.Document) (content, error) {
	text, err := doc.Text()
	return content{text, c.exists || text != ""}, err
}

func readFile(path string) (content, error) {
	info, err := os.Stat(path)
	switch {
	case path == "" || errors.Is(err, fs.ErrNotExist):
		return content{}, nil
	case err != nil:
		return content{}, err
	case !info.Mode().IsRegular():
		return content{}, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := os.ReadFile(path)
	return content{string(text), true}, err
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// load parses a settings file. A missing one is empty.
func load(path string) (*settings.Document, content, error) {
	now, err := readFile(path)
	if err != nil {
		return nil, now, err
	}
	doc, err := settings.Parse(path, now.text)
	return doc, now, err
}

// writeFile replaces the file that path leads to, so that a link stays a link.
// It keeps the file's mode, and makes a new file private.
func writeFile(path string, c content) error {
	for {
		if _, err := os.Stat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err // a loop of links ends here
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return err
			}
			target = filepath.Join(dir, target)
		}
		path = target
	}
	if !c.exists {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomic.WriteFile(path, strings.NewReader(c.text))
}

const receiptVersion = 1

// receipt lets uninstall give back the very bytes that install found, for as
// long as nobody has changed the file. Without one, uninstall edits the file.
type receipt struct {
	V int `json:"v"`
	// Digest is of the file as install left it, and Undo leads back from there.
	Digest  string       `json:"digest"`
	Undo    []udiff.Edit `json:"undo"`
	Existed bool         `json:"existed"`
	// Folders are the ones that install made, innermost first.
	Folders []string `json:"folders"`
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func receiptPath(state string, at location) string {
	return filepath.Join(state, "installs", digest(fmt.Sprintf("%q%q", at.file, at.servers))+".json")
}

// readReceipt returns the zero receipt if there is no usable one.
func readReceipt(path string) receipt {
	var r receipt
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &r) != nil || r.V != receiptVersion {
		return receipt{Existed: true}
	}
	return r
}

// original returns what the file was before install, if the receipt still fits it.
func (r receipt) original(now content) (content, bool) {
	text, err := udiff.Apply(now.text, r.Undo)
	return content{text, r.Existed}, err == nil && r.Digest == digest(now.text)
}

func (r receipt) write(path string) error {
	text, err := json.Marshal(r)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return writeFile(path, content{string(text), true})
}

// missingFolders returns the folders above file that do not exist, innermost first.
func missingFolders(file string) []string {
	var missing []string
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}
