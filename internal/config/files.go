package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/internal/text/textfile"
)

// The names of a workspace's files.
const (
	FileName = "knotrust.toml"
	LockName = "knotrust.lock"
)

const (
	maxFile        = 16 << 20
	maxPolicyDepth = 16
)

// File is one file's text. A repository's is named from the workspace, and
// another layer's by its whole path.
type File struct {
	Name  string    `json:"name"`
	Text  []byte    `json:"text"`
	Layer LayerName `json:"-"`
}

// Files is a workspace's rules, as they were read at one moment.
type Files struct {
	// Path is what they were read from, and Dir the workspace, both absolute.
	Path, Dir string
	// Config, Policies and Lock are the repository's own, which trust covers.
	// They are empty where the user's layer is the whole policy.
	Config   File
	Policies []File
	Lock     *File
	// Layers lie above the repository, the highest first.
	Layers []Layer
	// Gone says that the repository's files were trusted once and are now missing.
	Gone error

	main   string
	stamps []stamp
}

// Read reads the rules at a path that [Find] gave. Mistakes within the files are left for [Build].
func Read(path string) (*Files, error) {
	f, err := place(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	if err := f.readLayers(); err != nil {
		return nil, err
	}
	file := filepath.Join(f.Dir, FileName)
	switch {
	case f.isLayer():
		return f, nil
	case f.Path != f.Dir:
		file = f.Path
	case !f.watchFolder(file) && !f.wasTrusted():
		if !f.HasUserPolicy() {
			return nil, ErrNotFound
		}
		return f, nil
	}
	err = f.readRepository(file)
	if errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errDangling) && f.wasTrusted() {
		gone := f.WithRepository(nil)
		gone.Gone = fmt.Errorf("%w; if a checkout took it away, a person must switch back", err)
		return gone, nil
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// place resolves the links in the workspace's path.
func place(path string) (*Files, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	dir, name := filepath.Split(path)
	if isFolder(path) {
		dir, name = path, ""
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	return &Files{Path: filepath.Join(dir, name), Dir: dir, main: MainCheckout(dir)}, nil
}

// isLayer reports whether the workspace is the folder of a higher layer, as when
// a person lints that layer.
func (f *Files) isLayer() bool {
	return slices.ContainsFunc(f.Layers, func(l Layer) bool {
		dir, _ := filepath.EvalSymlinks(l.Dir)
		return dir == f.Dir
	})
}

func (f *Files) wasTrusted() bool {
	state, err := Home()
	return err == nil && isBound(state, f.mainFile())
}

func (f *Files) readRepository(file string) (err error) {
	if f.Config, err = f.read(file, filepath.Base(file)); err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	lock, err := f.read(filepath.Join(f.Dir, LockName), LockName)
	if err == nil {
		f.Lock = &lock
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder := policyFolder(f.Config)
	f.Policies, err = f.readPolicies(f.Abs(folder), filepath.ToSlash(folder), 0)
	if err != nil && f.hasSoundSettings() { // or else Build reports the earlier mistake
		return fmt.Errorf("reading the policies: %w", err)
	}
	return nil
}

func (f *Files) hasSoundSettings() bool {
	_, err := f.Settings()
	return err == nil
}

// policyFolder returns the policies key of a configuration, even of one with mistakes.
func policyFolder(config File) string {
	keys := struct {
		Policies string `toml:"policies"`
	}{defaults().Policies}
	if bytes.Contains(config.Text, []byte("policies")) || bytes.ContainsRune(config.Text, '\\') {
		_, _ = toml.Decode(string(config.Text), &keys) // as much as it yields, for lint
	}
	return keys.Policies
}

// ReadPolicies reads the .cedar files in and below dir, sorted, and names them from prefix.
func ReadPolicies(dir, prefix string) ([]File, error) { return new(Files).readPolicies(dir, prefix, 0) }

var errDangling = errors.New("is a link that leads nowhere, so the policies behind it would be left out")

// readPolicies goes into subfolders too: a forbid that is silently left out is a hole.
func (f *Files) readPolicies(dir, prefix string, depth int) ([]File, error) {
	if depth > maxPolicyDepth {
		return nil, fmt.Errorf("%s: folders are nested too deeply, or linked in a loop", dir)
	}
	f.stamps = append(f.stamps, stampOf(dir))
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) && exists(dir) {
		return nil, fmt.Errorf("%s %w", dir, errDangling)
	}
	if err != nil {
		return nil, err
	}
	var policies []File
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") {
			continue // editors' and file managers' droppings
		}
		found, err := f.readPolicyEntry(filepath.Join(dir, e.Name()), path.Join(prefix, e.Name()), depth)
		if err != nil {
			return policies, err
		}
		policies = append(policies, found...)
	}
	return policies, nil
}

func (f *Files) readPolicyEntry(full, name string, depth int) ([]File, error) {
	info, err := os.Stat(full)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s %w", full, errDangling)
	case err != nil:
		return nil, err
	case info.IsDir():
		return f.readPolicies(full, name, depth+1)
	case strings.EqualFold(filepath.Ext(name), ".cedar"):
		policy, err := f.read(full, name)
		return []File{policy}, err
	}
	return nil, nil
}

// HasRepository reports whether the workspace has a knotrust.toml of its own.
func (f *Files) HasRepository() bool { return f.Config.Name != "" }

// Main returns the workspace's folder in the repository's main checkout. Every
// worktree shares its trust, task and personal rules.
func (f *Files) Main() string { return cmp.Or(f.main, f.Dir) }

func (f *Files) privateID() string { return PrivateID(filepath.Base(f.Main()), f.Main()) }

// WithRepository returns the same layers over other files of the repository,
// given as [Files.All] lists them.
func (f *Files) WithRepository(all []File) *Files {
	other := &Files{Path: f.Path, Dir: f.Dir, Layers: f.Layers, main: f.main, stamps: f.stamps}
	for i, file := range all {
		switch {
		case i == 0:
			other.Config = file
		case file.Name == LockName:
			other.Lock = &file
		default:
			other.Policies = append(other.Policies, file)
		}
	}
	return other
}

func (f *Files) read(full, name string) (File, error) {
	s := stampOf(full) // before the read, so that a change during it shows later
	f.stamps = append(f.stamps, s)
	if s.info != nil && !s.info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is not a regular file", full)
	}
	// A mistake is reported with a little of its text, which must not be a secret's.
	if !filepath.IsAbs(name) && !strings.HasPrefix(name, "~/") && linksToAnotherKind(full) {
		return File{}, fmt.Errorf("%s is a link to a file whose name does not end in %s", full, filepath.Ext(full))
	}
	text, err := textfile.Read(full, maxFile)
	return File{Name: name, Text: text}, err
}

func linksToAnotherKind(file string) bool {
	if _, err := os.Readlink(file); err != nil {
		return false
	}
	target, err := filepath.EvalSymlinks(file)
	return err == nil && !strings.EqualFold(filepath.Ext(target), filepath.Ext(file))
}

// Abs returns a path from the configuration as an absolute one.
func (f *Files) Abs(rel string) string { return absolute(f.Dir, rel) }

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// All returns the repository's configuration, policies and lock, in that order.
func (f *Files) All() []File {
	if !f.HasRepository() {
		return nil
	}
	all := append([]File{f.Config}, f.Policies...)
	if f.Lock != nil {
		all = append(all, *f.Lock)
	}
	return all
}

// Digest covers the names and text of the repository's files.
func (f *Files) Digest() string { return Digest(f.All()) }

// Digest covers the names and text of the files, in their order.
func Digest(files []File) string {
	h := sha256.New()
	fmt.Fprint(h, "knotrust/trust/v1\x00")
	for _, file := range files {
		fmt.Fprintf(h, "%s\x00%d\x00", file.Name, len(file.Text))
		h.Write(file.Text)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}
