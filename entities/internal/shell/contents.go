package shell

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/gitrepo"
)

// contents holds the files that a git command reaches, by their names in the checkout.
type contents map[string]versions

// versions says where the texts of a file are.
type versions struct {
	objects []string
	onDisk  bool
	// module is the submodule that keeps the objects, if any.
	module *repository
}

// stored adds a version that git keeps. An empty one can hold no secret.
func (all contents) stored(name, object string) {
	if !gitrepo.Empty(object) {
		v := all[name]
		v.objects = append(v.objects, object)
		all[name] = v
	}
}

// present adds the file as it is on disk.
func (all contents) present(name string) {
	v := all[name]
	v.onDisk = true
	all[name] = v
}

// patches adds both sides of each change.
func (all contents) patches(changes []gitrepo.Change) {
	for _, change := range changes {
		if !change.Submodule {
			all.stored(change.Name, change.Old)
			all.stored(change.Name, change.New)
		}
	}
}

// edits adds the files that differ from the index, and with staged those that differ from HEAD.
func (all contents) edits(statuses []gitrepo.Status, staged bool) {
	for _, s := range statuses {
		if s.Unstaged || s.Staged && staged {
			all.present(s.Name)
			all.stored(s.Name, ":0:"+s.Name)
		}
		if s.Staged && staged {
			all.stored(s.Name, "HEAD:"+s.Name)
		}
	}
}

// tree describes the files whose names start with a prefix that is empty or ends in "/".
func (all contents) tree(r *repository, prefix string, keep func(name string) bool) *effect.Tree {
	names := []string{}
	for name := range all {
		if rel, ok := strings.CutPrefix(name, prefix); ok && keep(name) {
			names = append(names, rel)
		}
	}
	slices.Sort(names)
	return &effect.Tree{
		Names:    names,
		Versions: func(rel string) ([][]byte, error) { return all[prefix+rel].texts(r, prefix+rel) },
	}
}

// texts returns the start of each version, or nil if only the file on disk can speak for them.
func (v versions) texts(r *repository, name string) ([][]byte, error) {
	keeper := cmp.Or(v.module, r)
	texts, err := keeper.blobs(v.objects)
	if err != nil || len(texts) == 0 {
		return nil, err
	}
	info, err := os.Lstat(r.Path(name))
	if !v.onDisk || err != nil || !info.Mode().IsRegular() {
		return texts, nil //nolint:nilerr // nothing on disk adds to them
	}
	file, err := os.Open(r.Path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, effect.MaxVersion))
	return append(slices.Clip(texts), text), err
}

// nest adds the files of a submodule.
func (all contents) nest(folder string, module *repository, inner contents) {
	for name, v := range inner {
		v.module = module
		all[folder+"/"+name] = v
	}
}

func anyName(string) bool { return true }
