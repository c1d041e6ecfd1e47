package gitrepo

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// File is an entry of the index or of a tree.
type File struct {
	Name string
	// Object is the id of its content, or for a submodule of its commit.
	Object    string
	Submodule bool
	// Link is true for a symbolic link in the index.
	Link bool
	// Unwatched is true if git was told not to look for changes to it.
	Unwatched bool
}

const (
	submoduleMode = "160000"
	linkMode      = "120000"
)

var errOutput = errors.New("git's output is not understood")

// Name returns what the checkout calls an absolute, clean path: "." for its top.
func (r Repository) Name(path string) (name string, inside bool) {
	rel, err := filepath.Rel(r.Top, path)
	return filepath.ToSlash(rel), r.Top != "" && err == nil && filepath.IsLocal(rel)
}

// Index returns the tracked files, sorted by name.
func (r Repository) Index() ([]File, error) { return r.index(nil) }

func (r Repository) index(pathspecs []string) ([]File, error) {
	output, err := r.In(r.Top).Run(append([]string{"ls-files", "-z", "-v", "--stage", "--"}, pathspecs...)...)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, record := range records(output) {
		header, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(header) // tag, mode, object, stage
		if len(fields) != 4 {
			return nil, errOutput
		}
		watched := fields[0] == "H" || fields[0] == "M"
		mode := fields[1]
		files = append(files, File{Name: name, Object: fields[2], Submodule: mode == submoduleMode, Link: mode == linkMode, Unwatched: !watched})
	}
	return files, nil
}

// Tracked returns the sorted names of the tracked files.
func (r Repository) Tracked() ([]string, error) {
	output, err := r.In(r.Top).Run("ls-files", "-z")
	return records(output), err
}

// Tree returns the files of a revision.
func (r Repository) Tree(revision string) ([]File, error) {
	output, err := r.Run("ls-tree", "-z", "-r", "--full-tree", "--", revision)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, record := range records(output) {
		header, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(header) // mode, type, object
		if len(fields) != 3 {
			return nil, errOutput
		}
		files = append(files, File{Name: name, Object: fields[2], Submodule: fields[0] == submoduleMode})
	}
	return files, nil
}

// Object returns the id and the type ("commit", "tree" or "blob") of what a
// revision names, through any tag. Both are empty if it names no one object.
func (r Repository) Object(revision string) (id, kind string, err error) {
	if strings.ContainsAny(revision, "\r\n") {
		return "", "", nil
	}
	output, err := r.pipe(revision+"\n", "cat-file", "--batch-check")
	fields := strings.Fields(string(output)) // id, type, size
	switch {
	case errors.Is(err, ErrNoRevision):
		return "", "", nil
	case err != nil || len(fields) != 3 || fields[2] == "missing" || fields[2] == "ambiguous":
		return "", "", err
	case fields[1] == "tag":
		return r.Object(fields[0] + "^{}")
	}
	return fields[0], fields[1], nil
}

// Blobs returns the first bytes of each of the objects that is a file's content.
func (r Repository) Blobs(objects []string, limit int) ([][]byte, error) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(name string) bool { return strings.ContainsAny(name, "\r\n") })
	if len(objects) == 0 {
		return nil, nil
	}
	slices.Sort(objects)
	output, err := r.pipe(strings.Join(slices.Compact(objects), "\n")+"\n", "cat-file", "--batch=%(objecttype) %(objectsize)")
	if err != nil {
		return nil, err
	}
	var texts [][]byte
	for len(output) > 0 {
		header, rest, _ := bytes.Cut(output, []byte("\n"))
		output = rest
		kind, number, _ := strings.Cut(string(header), " ")
		size, err := strconv.Atoi(number)
		if err != nil {
			continue // "NAME missing"
		}
		if size < 0 || size >= len(rest) {
			return nil, errOutput
		}
		if kind == "blob" {
			texts = append(texts, rest[:min(size, limit)])
		}
		output = rest[size+1:]
	}
	return texts, nil
}

// Ignored returns those of the names that git ignores, and does not track.
func (r Repository) Ignored(names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// The "./" keeps a leading colon from being read as a pattern's.
	input := "./" + strings.Join(names, "\x00./") + "\x00"
	output, err := r.In(r.Top).pipe(input, "check-ignore", "-z", "--stdin")
	if foundNothing(err) {
		return nil, nil
	}
	ignored := records(output)
	for i, name := range ignored {
		ignored[i] = strings.TrimPrefix(name, "./")
	}
	return ignored, err
}

// Status is a file that differs from HEAD.
type Status struct {
	Name string
	// Staged says that the index differs from HEAD, and Unstaged that the file differs from the index.
	Staged, Unstaged bool
	// Untracked files are not ignored. An ignored folder or a repository is one entry.
	Untracked, Ignored bool
}

// Changed returns the tracked files that differ from HEAD.
func (r Repository) Changed() ([]Status, error) { return r.status("--untracked-files=no") }

// Uncommitted returns the files that differ from HEAD, and the untracked ones that are not ignored.
func (r Repository) Uncommitted() ([]Status, error) { return r.status("--untracked-files=all") }

func (r Repository) status(args ...string) ([]Status, error) {
	command := []string{"status", "--porcelain=v1", "-z", "--no-renames", "--ignore-submodules=dirty"}
	output, err := r.In(r.Top).Run(append(command, args...)...)
	if err != nil {
		return nil, err
	}
	var all []Status
	for _, record := range records(output) {
		if len(record) < len("XY f") {
			return nil, errOutput
		}
		s := Status{Name: strings.TrimSuffix(record[3:], "/"), Untracked: record[0] == '?', Ignored: record[0] == '!'}
		if !s.Untracked && !s.Ignored {
			s.Staged = record[0] != ' '
			s.Unstaged = record[1] != ' '
		}
		all = append(all, s)
	}
	return all, nil
}

// UnlikeDisk returns the names of the files whose object is not what lies on disk. It trusts nothing that the index remembers.
func (r Repository) UnlikeDisk(files []File) (unlike []string, err error) {
	var regular []File
	var names strings.Builder
	for _, f := range files {
		info, err := os.Lstat(r.Path(f.Name))
		target, _ := os.Readlink(r.Path(f.Name))
		switch {
		case err == nil && !f.Link && info.Mode().IsRegular() && !strings.ContainsAny(f.Name, "\r\n"):
			regular = append(regular, f)
			names.WriteString("./" + f.Name + "\n")
		case !f.Link || !IsTextOf(f.Object, []byte(target)):
			unlike = append(unlike, f.Name)
		}
	}
	if len(regular) == 0 {
		return unlike, nil
	}
	output, err := r.In(r.Top).pipe(names.String(), "hash-object", "--stdin-paths")
	ids := strings.Fields(string(output))
	if len(ids) != len(regular) {
		return nil, cmp.Or(err, errOutput)
	}
	for i, f := range regular {
		if ids[i] != f.Object {
			unlike = append(unlike, f.Name)
		}
	}
	return unlike, nil
}

// Matches reports whether the tracked files hold just what a revision does.
func (r Repository) Matches(revision string) bool {
	output, err := r.In(r.Top).Run("diff", "--numstat", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", revision, "--")
	return err == nil && len(output) == 0
}
