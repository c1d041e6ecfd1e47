package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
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

// ErrNotFound reports that no configuration applies here.
var ErrNotFound = errors.New(`no knotrust.toml here or in any folder above; run "knotrust init", or name one with --config`)

// File is one file's text, under its name relative to the workspace.
type File struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
}

// Files is all that trust covers, as it was read at one moment.
type Files struct {
	// Path is the configuration file and Dir the workspace, both absolute.
	Path, Dir string
	Config    File
	Policies  []File
	Lock      *File

	// config and configErr came of parsing the text parsed; Build need not repeat that.
	parsed    string
	config    *Config
	configErr error
	stamps    []stamp
}

// Find returns the file that flag names, or else the nearest knotrust.toml at or above dir.
func Find(flag, dir string) (string, error) {
	if flag != "" {
		if info, err := os.Stat(flag); err == nil && info.IsDir() {
			flag = filepath.Join(flag, FileName)
		}
		return filepath.Abs(flag)
	}
	dir, err := filepath.Abs(dir)
	for err == nil {
		file := filepath.Join(dir, FileName)
		if _, err := os.Lstat(file); err == nil {
			return file, nil
		} else if errors.Is(err, fs.ErrPermission) {
			return "", err
		}
		if filepath.Dir(dir) == dir {
			err = ErrNotFound
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}

// Home returns the private state folder, as an absolute path.
func Home() (string, error) {
	if dir := os.Getenv("KNOTRUST_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "knotrust"), nil
	}
	base, err := os.UserConfigDir()
	if runtime.GOOS != "darwin" && runtime.GOOS != "windows" {
		base, err = os.UserHomeDir()
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return "", fmt.Errorf("no state folder: %w; set KNOTRUST_HOME", err)
	}
	return filepath.Abs(filepath.Join(base, "knotrust"))
}

// Read reads a workspace's files. Mistakes within them are left for [Build].
func Read(file string) (*Files, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(file))
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	f := &Files{Path: filepath.Join(dir, filepath.Base(file)), Dir: dir}
	if f.Config, err = f.read(f.Path, filepath.Base(file)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the configuration: %w; if a checkout took it away, a person must switch back", err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}
	if lock, err := f.read(filepath.Join(dir, LockName), LockName); err == nil {
		f.Lock = &lock
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f.parsed = string(f.Config.Text)
	f.config, f.configErr = Parse(f.Config)
	folder := defaults()
	if f.config != nil {
		folder = f.config
	} else {
		_, _ = toml.Decode(f.parsed, folder) // as much as it yields, for lint
	}
	if err := f.readPolicies(f.Abs(folder.Policies), filepath.ToSlash(folder.Policies), 0); err != nil && f.configErr == nil {
		return nil, fmt.Errorf("reading the policies: %w", err)
	}
	return f, nil
}

// ReadPolicies reads the .cedar files in and below dir, sorted, and names them from prefix.
func ReadPolicies(dir, prefix string) ([]File, error) {
	var f Files
	err := f.readPolicies(dir, prefix, 0)
	return f.Policies, err
}

// readPolicies goes into subfolders too: a forbid that is silently left out is a hole.
func (f *Files) readPolicies(dir, prefix string, depth int) error {
	if depth > maxPolicyDepth {
		return fmt.Errorf("%s: folders are nested too deeply, or linked in a loop", dir)
	}
	f.stamps = append(f.stamps, stampOf(dir))
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		full, name := filepath.Join(dir, e.Name()), path.Join(prefix, e.Name())
		if strings.HasPrefix(e.Name(), ".") {
			continue // editors' and file managers' droppings
		}
		if info, statErr := os.Stat(full); statErr == nil && info.IsDir() {
			err = f.readPolicies(full, name, depth+1)
		} else if strings.EqualFold(filepath.Ext(name), ".cedar") {
			var policy File
			policy, err = f.read(full, name)
			f.Policies = append(f.Policies, policy)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Files) read(full, name string) (File, error) {
	s := stampOf(full) // before the read, so that a change during it shows later
	f.stamps = append(f.stamps, s)
	if s.info != nil && !s.info.Mode().IsRegular() {
		return File{}, fmt.Errorf("%s is not a regular file", full)
	}
	text, err := textfile.Read(full, maxFile)
	return File{name, text}, err
}

// Abs returns a path from the configuration as an absolute one.
func (f *Files) Abs(rel string) string {
	if filepath.IsAbs(rel) {
		return rel
	}
	return filepath.Join(f.Dir, rel)
}

// All returns the configuration, the policies and the lock, in that order.
func (f *Files) All() []File {
	all := append([]File{f.Config}, f.Policies...)
	if f.Lock != nil {
		all = append(all, *f.Lock)
	}
	return all
}

// Digest covers the names and text of all the files.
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

// stamp is what a file looked like; info is nil if it was not there.
type stamp struct {
	path string
	info fs.FileInfo
}

func stampOf(path string) stamp {
	info, _ := os.Stat(path)
	return stamp{path, info}
}

// Watched returns how many files and folders [Files.Changed] looks at.
func (f *Files) Watched() int { return len(f.stamps) }

// Changed reports whether a file seems to have changed, come or gone since it
// was read. A change that it misses only leaves the earlier text in force.
func (f *Files) Changed() bool {
	for _, old := range f.stamps {
		was, now := old.info, stampOf(old.path).info
		if (was == nil) != (now == nil) {
			return true
		}
		if now != nil && (!os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())) {
			return true
		}
	}
	return false
}
