package paths

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// matters reports whether an entry needs a request of its own.
func (t *tree) matters(touch Touch, dir bool, judged []model.Label) bool {
	labels := slices.Concat(touch.Labels, touch.maybe)
	gained := slices.DeleteFunc(labels, func(l model.Label) bool { return slices.Contains(judged, l) })
	lost := slices.DeleteFunc(slices.Clone(judged), touch.Has)
	if t.access == effect.Write {
		// A filter keeps a folder in order to look into it, not to change it.
		onlySearched := dir && t.Skip != nil && t.From == ""
		restricting := slices.ContainsFunc(gained, func(l model.Label) bool { return leaningOf(l) != permits })
		return !onlySearched && (touch.Guarded || len(lost) > 0 || restricting)
	}
	// Readable and scratch say where a file is, and a search that may start there may go on.
	opens := func(l model.Label) bool { return l == model.Readable || l == model.Scratch }
	gained = slices.DeleteFunc(gained, opens)
	if slices.ContainsFunc(touch.Labels, opens) || !filepath.IsAbs(touch.ID) {
		lost = slices.DeleteFunc(lost, opens)
	}
	named := func(l model.Label) bool { return t.w.named(t.access, "Label", string(l)) }
	counts := func(l model.Label) bool { return t.w.countsForReading(l) }
	return !dir && (touch.Guarded || slices.ContainsFunc(gained, counts) || slices.ContainsFunc(lost, named))
}

// countsForReading reports whether a file that gains the label needs a request of its own.
func (w *Workspace) countsForReading(l model.Label) bool {
	return l == model.Secret || leaningOf(l) == eitherWay || w.named(effect.Read, "Label", string(l))
}

// newFilter returns the filter for the names that can give a file a label that matters.
func (w *Workspace) newFilter(access effect.Access) (f nameFilter) {
	for _, l := range w.labels {
		if access == effect.Write || l.name == model.Knotrust || w.countsForReading(l.name) {
			f.add(l.builtIn, l.inDependencies, l.own, l.except, l.fixed, l.fixedExcept)
		}
	}
	f.add(w.secrets.naming()...)
	f.addName("knotrust")
	f.addName("knotrust.exe")
	return f
}

// usualFile stands for the files of one folder that nothing singles out. Most
// files are such, and need no look of their own.
type usualFile struct {
	*tree
	in folder
	// looked is true once id and plain are known. plain is true if such a file needs no request.
	looked, plain bool
	id            string
}

func (t *tree) usualFile(f folder) *usualFile { return &usualFile{tree: t, in: f} }

// covers reports whether an entry is a usual file that needs no request.
func (u *usualFile) covers(e fs.DirEntry) bool {
	if !e.Type().IsRegular() || u.From != "" && u.in.at.exists {
		return false
	}
	if !u.looked {
		u.look()
	}
	name := fold(e.Name())
	if !u.plain || u.filter.singlesOut(name) {
		return false
	}
	if original := withoutBackupMark(name); original != name && u.filter.singlesOut(original) {
		return false
	}
	return !u.w.named(u.access, "Path", path.Join(u.id, norm.NFC.String(e.Name())))
}

func (u *usualFile) look() {
	p := place{real: child(u.in.at.real, anyName)}
	for _, alias := range u.in.at.aliases {
		p.aliases = append(p.aliases, child(alias, anyName))
	}
	touch := u.touch(p, u.access)
	tooMany := u.count >= maxFound && !touch.Guarded && !touch.Has(model.Secret)
	u.looked = true
	u.id = u.tree.id(u.in.at.real)
	u.plain = tooMany || !u.matters(touch, false, u.in.judged) && !u.belowNamed(u.in.at.real)
	if tooMany {
		u.giveUp()
	}
	for _, l := range u.links[u.filtered:] {
		u.filter.exact[fold(filepath.Base(l.real))] = true
	}
	u.filtered = len(u.links)
}

// belowNamed reports whether a policy names a folder, or one above it, that has no request yet.
func (t *tree) belowNamed(dir string) bool {
	root := t.checkouts.rootOf(dir)
	for at := dir; !t.asked[at] && at != filepath.Dir(at) && at != root; at = filepath.Dir(at) {
		if t.isNamed(at) {
			return true
		}
	}
	return false
}
