package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// ErrNotFound reports that no configuration applies here.
var ErrNotFound = errors.New(`no knotrust.toml here or in any folder above; run "knotrust init", or name one with --config`)

// Find returns what [Read] takes: the file that flag names, or else the nearest
// knotrust.toml at or above dir, even if a checkout has taken it away since it
// was trusted. Where there is none and the user has a layer, it returns the
// workspace's folder.
func Find(flag, dir string) (string, error) {
	if flag != "" {
		if isFolder(flag) {
			flag = filepath.Join(flag, FileName)
		}
		return filepath.Abs(flag)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if file, err := nearest(dir); !errors.Is(err, ErrNotFound) {
		return file, err
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	file, err := nearest(MainCheckout(dir))
	if errors.Is(err, ErrNotFound) && HasUserLayer() {
		return bareWorkspace(dir)
	}
	return file, err
}

func nearest(dir string) (string, error) {
	state, _ := Home() // without one, nothing has been trusted
	for _, folder := range Upward(dir) {
		file := filepath.Join(folder, FileName)
		_, err := os.Lstat(file)
		switch {
		case errors.Is(err, fs.ErrPermission):
			return "", err
		case err == nil, state != "" && isBound(state, file):
			return file, nil
		}
	}
	return "", ErrNotFound
}

// bareWorkspace returns the workspace of a folder that no knotrust.toml covers:
// the outermost repository that holds it, so that a submodule or a new "git init"
// starts no history of its own, or else the folder itself.
func bareWorkspace(dir string) (string, error) {
	home, _ := os.UserHomeDir()
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	tooWide := func(folder string) bool {
		rel, err := filepath.Rel(folder, home)
		return filepath.Dir(folder) == folder || err == nil && filepath.IsLocal(rel)
	}
	if tooWide(dir) {
		return "", fmt.Errorf("%s is too wide to be a workspace, so start in a project's folder: %w", dir, ErrNotFound)
	}
	workspace := dir
	for _, folder := range Upward(dir) {
		if !tooWide(folder) && exists(filepath.Join(folder, ".git")) {
			workspace = folder
		}
	}
	return workspace, nil
}

// UserPolicyStandsIn reports whether the user's policy may hold for files that
// were never trusted. It may not for files below another workspace's top, since
// they would otherwise take a part of it away from that workspace's rules.
func (f *Files) UserPolicyStandsIn() bool {
	top, err := bareWorkspace(f.Main())
	if err != nil || top != f.Main() || !f.HasUserPolicy() {
		return false
	}
	_, err = nearest(filepath.Dir(top))
	return errors.Is(err, ErrNotFound)
}

// Upward returns a folder and its ancestors, the nearest first.
func Upward(dir string) []string {
	folders := []string{dir}
	for filepath.Dir(dir) != dir {
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	return folders
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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
