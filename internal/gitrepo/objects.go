package gitrepo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// At returns the repository whose objects lie in a git folder, and whose files lie in top.
func At(dir, top string) Repository {
	r := Repository{Top: top, dir: dir, common: follow(dir, readLine(dir+"/commondir")), start: dir, named: true}
	return r.remembering()
}

// WorktreeOf returns the worktree whose own git folder is dir, which is the common one or lies in its "worktrees".
func (r Repository) WorktreeOf(dir string) Repository {
	switch dir {
	case r.dir:
		return r
	case r.common:
		return At(dir, r.Main())
	}
	return At(dir, filepath.Dir(follow(dir, readLine(dir+"/gitdir"))))
}

// RefreshIndex writes the index anew and whole, with the times of the files that have not changed.
func (r Repository) RefreshIndex() error {
	refresh := []string{"update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"}
	rewrite := []string{"--no-split-index", "--force-write-index"}
	_, err := r.In(r.Top).Run(slices.Concat(refresh, rewrite)...)
	return err
}

// Tips returns the commits that a reference or its log names.
func (r Repository) Tips() ([]string, error) {
	var tips []string
	err := r.stream("", '\n', func(line string) error {
		tips = append(tips, line)
		return nil
	}, "rev-list", "--ignore-missing", "--no-walk=unsorted", "--all", "--reflog")
	return tips, err
}

// EachVersion visits each version of each file in the history of some commits and not
// in that of others. It takes as long as that needs, and fails in a clone that lacks trees.
func (r Repository) EachVersion(commits, without []string, visit func(id, name string) error) error {
	input := strings.Join(commits, "\n") + "\n"
	if len(without) > 0 {
		input += "^" + strings.Join(without, "\n^") + "\n"
	}
	args := slices.Concat([]string{"log", "--ignore-missing", "--format=", "--root", "--no-notes", "-c"}, rawFlags, []string{"--stdin"})
	var header []string
	return r.stream(input, 0, func(record string) error {
		if header == nil { // a colon and a mode for each parent, the new mode, as many ids, and a status
			if text := strings.TrimLeft(record, "\n:"); text != "" {
				header = strings.Fields(text)
			}
			return nil
		}
		fields := header
		header = nil
		if len(fields) < 5 {
			return errOutput
		}
		if mode := fields[len(fields)/2-1]; mode == submoduleMode {
			return nil
		}
		return visit(objectID(fields[len(fields)-2]), record)
	}, args...)
}

// EachPresentBlob visits each blob that a partial clone has fetched, under one of its names.
func (r Repository) EachPresentBlob(visit func(id, name string) error) error {
	return r.stream("", '\n', func(line string) error {
		if id, name, _ := strings.Cut(line, " "); name != "" {
			return visit(id, name)
		}
		return nil
	}, "rev-list", "--ignore-missing", "--objects", "--filter=object:type=blob", "--missing=allow-any", "--all", "--reflog")
}

// IsPartial reports whether the repository fetches objects when it needs them.
func (r Repository) IsPartial() bool {
	config, _ := r.Config() // without one it has no remote either
	return slices.ContainsFunc(config.Subsections("remote"), func(name string) bool { return config.True("remote." + name + ".promisor") })
}

// Brought returns the files in which a commit differs from its first parent. It takes
// the commit's text, so that need not be stored yet.
func (r Repository) Brought(commit string) ([]File, error) {
	first, rest, _ := strings.Cut(commit, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	tree, hasTree := strings.CutPrefix(first, "tree ")
	parent, hasParent := strings.CutPrefix(second, "parent ")
	if !hasTree || !isID(tree) || hasParent && !isID(parent) {
		return nil, errors.New("it is no commit that git would make")
	}
	if !hasParent {
		return r.Tree(tree)
	}
	changes, err := r.changes(slices.Concat([]string{"diff-tree", "-r"}, rawFlags, []string{parent + "^{commit}", tree}))
	var files []File
	for _, change := range changes {
		files = append(files, File{Name: change.Name, Object: change.New, Submodule: change.Submodule})
	}
	return files, err
}

// HasCommitted reports whether a commit surely has a file under its name.
func (r Repository) HasCommitted(f File) bool {
	changes, _ := r.Log("--all", "--reflog", "--full-history", "-m", "--", ":(top,literal)"+f.Name) // without them nothing is sure
	return slices.ContainsFunc(changes, func(c Change) bool { return c.Name == f.Name && c.New == f.Object })
}

// PackEntry is an object's place in a pack.
type PackEntry struct {
	ID     string
	Offset int64
}

// PackEntries returns what the index of a pack lists.
func (r Repository) PackEntries(index string) ([]PackEntry, error) {
	data, err := os.ReadFile(index)
	if err != nil {
		return nil, err
	}
	config, err := r.Config()
	if err != nil {
		return nil, err
	}
	command := []string{"show-index"}
	if format := config.Last("extensions.objectformat"); format != "" {
		command = append(command, "--object-format="+format)
	}
	var entries []PackEntry
	err = r.stream(string(data), '\n', func(line string) error {
		fields := strings.Fields(line) // offset, id, checksum
		if len(fields) < 2 {
			return errOutput
		}
		offset, err := strconv.ParseInt(fields[0], 10, 64)
		entries = append(entries, PackEntry{fields[1], offset})
		return err
	}, command...)
	return entries, err
}

// Sizes returns the size of each of the objects that exists.
func (r Repository) Sizes(ids []string) (map[string]uint64, error) {
	sizes := map[string]uint64{}
	err := r.stream(strings.Join(ids, "\n")+"\n", '\n', func(line string) error {
		id, number, _ := strings.Cut(line, " ")
		if size, err := strconv.ParseUint(number, 10, 64); err == nil {
			sizes[id] = size
		}
		return nil
	}, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	return sizes, err
}

// VerifyPack fails unless the index beside a pack lists just what that holds.
func (r Repository) VerifyPack(pack string) error {
	return r.stream("", '\n', func(string) error { return nil }, "index-pack", "--verify", pack)
}

// stream visits each record that a command prints, with no bound on time or length.
// The command must not look at the working tree, since filters are not turned off.
func (r Repository) stream(input string, end byte, visit func(record string) error, args ...string) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	cmd, err := r.command(ctx, inert, input, args)
	if err != nil {
		return err
	}
	stderr := boundedBuffer{full: cancel}
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = eachRecord(bufio.NewReader(stdout), end, visit); err != nil {
		cancel()
	}
	if ended := cmd.Wait(); err == nil && ended != nil {
		return failure(args, stderr.data.String(), ended)
	}
	return err
}

func eachRecord(output *bufio.Reader, end byte, visit func(record string) error) error {
	for {
		record, err := output.ReadString(end)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(record[:len(record)-1])
		}
		if err != nil {
			return err
		}
	}
}
