package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/settings"
)

// Content is a file's bytes, or its absence.
type Content struct {
	Text   string
	Exists bool
}

// Read returns a file's content. A missing file is no error.
func Read(path string) (Content, error) {
	info, err := os.Stat(path)
	switch {
	case path == "" || errors.Is(err, fs.ErrNotExist):
		return Content{}, nil
	case err != nil:
		return Content{}, err
	case !info.Mode().IsRegular():
		return Content{}, fmt.Errorf("%s is not a regular file", path)
	}
	text, err := os.ReadFile(path)
	return Content{string(text), true}, err
}

// Load parses a settings file. A missing one is empty.
func Load(path string) (*settings.Document, Content, error) {
	content, err := Read(path)
	if err != nil {
		return nil, content, err
	}
	doc, err := settings.Parse(path, content.Text)
	return doc, content, err
}

// Setting returns a value from a settings file, or the zero value if it cannot be read.
func Setting[T any](file string, path ...string) T {
	var value T
	if doc, _, err := Load(file); err == nil {
		value, _ = settings.Get[T](doc, path)
	}
	return value
}

// Exists reports whether anything has that path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// Holds reports whether path is the folder dir or lies below it, as written or through links.
func Holds(dir, path string) bool {
	folders := config.Upward(path)
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil && resolved != path {
		folders = append(folders, config.Upward(resolved)...)
	}
	return slices.ContainsFunc(folders, func(folder string) bool { return SameFile(dir, folder) })
}
