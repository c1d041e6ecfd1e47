package paths

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// Kind returns a text that a file shares only with files that have its labels,
// and lie in the same folders of those that the policies name. It fails if
// something singles the file out, or if its content matters.
func (v *Viewer) Kind(f Found) (kind string, usual bool) {
	if f.Link || f.Stored != nil && f.Stored.Text == nil || v.w.caseless {
		return "", false
	}
	v.loadLinks(v.checkouts.rootOf(f.Path))
	if len(v.links) != v.shapedLinks {
		clear(v.shapes)
		v.shapedLinks = len(v.links)
	}
	if !f.Folder && f.Access == effect.Read && !f.Foreign && !hasSourceName(fold(filepath.Base(f.Path))) {
		return "", false // it may hold a private key
	}
	kind, usual = v.kindOfName(f, f.Path)
	for _, alias := range f.Aliases {
		other, alsoUsual := v.kindOfName(f, alias)
		kind += "//" + other
		usual = usual && alsoUsual
	}
	return kind, usual
}

func (v *Viewer) kindOfName(f Found, path string) (kind string, usual bool) {
	if f.Folder {
		return v.shapeOf(folderUse{path, f.Access}).text, true
	}
	dir, base := splitLast(path)
	folder := v.shapeOf(folderUse{dir, f.Access})
	usual = !folder.inSecrets && v.isUsualName(base) && !v.isLandmark(path)
	return folder.text + "/" + anyName + filepath.Ext(base), usual
}

// splitLast splits a clean, absolute path.
func splitLast(path string) (dir, base string) {
	dir, base = filepath.Split(path)
	if trimmed := strings.TrimSuffix(dir, separator); trimmed != filepath.VolumeName(dir) {
		return trimmed, base
	}
	return dir, base
}

func (v *Viewer) isUsualName(base string) bool {
	folded := fold(base)
	original := withoutBackupMark(folded)
	return ascii(base) && !v.fileNames.singlesOut(folded) && (original == folded || !v.fileNames.singlesOut(original))
}

// isLandmark reports whether rules start from a path.
func (v *Viewer) isLandmark(path string) bool {
	linked := slices.ContainsFunc(v.links, func(l link) bool { return l.real == path })
	return linked || path == v.w.home || slices.Contains(v.checkouts.roots, path) || slices.Contains(v.w.temp, path)
}

// folderUse is a folder, and what is done in it. Policies on reading and on writing name different folders.
type folderUse struct {
	dir    string
	access effect.Access
}

// shape is what the rules can see of a folder.
type shape struct {
	// text is its path, with anyName for each name that nothing singles out.
	text string
	// inSecrets is true in a folder "secrets", where a file's content matters.
	inSecrets bool
}

func (v *Viewer) shapeOf(use folderUse) shape {
	known, found := v.shapes[use]
	if !found {
		known = v.findShape(use)
		v.shapes[use] = known
	}
	return known
}

func (v *Viewer) findShape(use folderUse) shape {
	parent, name := splitLast(use.dir)
	// What lies beside a vendor folder says whether it is one.
	standsAlone := name == "" || !ascii(name) || !utf8.ValidString(parent) || vendorFolders[name] != nil
	if standsAlone || v.isLandmark(use.dir) || v.w.named(use.access, "Path", v.id(use.dir)) {
		linkedAsSecrets := slices.ContainsFunc(v.links, func(l link) bool { return within(l.real, use.dir) && inSecretsFolder(l.written) })
		return shape{use.dir, linkedAsSecrets || inSecretsFolder(use.dir)}
	}
	above := v.shapeOf(folderUse{parent, use.access})
	inSecrets := above.inSecrets || inSecretsFolder(separator+name)
	if !v.folderNames.singlesOut(fold(name)) {
		name = anyName
	}
	return shape{child(above.text, name), inSecrets}
}

func inSecretsFolder(path string) bool {
	return strings.Contains(fold(filepath.ToSlash(path))+"/", "/secrets/")
}

// placeGlobs returns the globs that say where a file lies, beside those of the labels.
func (s *Survey) placeGlobs() []globSet {
	open := s.checkouts.openings()
	return []globSet{
		s.w.secrets.secretsFolder, *s.w.caches(), open.systemData,
		open.readable.system, open.readable.personal, open.scratch.system, open.scratch.personal,
	}
}

// fileFilter singles out the files that can differ from others with their extension in their folder.
func (s *Survey) fileFilter() nameFilter {
	f := s.w.newFilter(effect.Write)
	f.add(s.placeGlobs()...)
	f.dropExtensions()
	f.add(s.w.secrets.naming()...) // whose content may matter too
	return f
}

// folderFilter singles out every name that a rule has anywhere in a path.
func (s *Survey) folderFilter() (f nameFilter) {
	for _, l := range s.w.labels {
		f.addAll(l.builtIn, l.inDependencies, l.own, l.except, l.fixed, l.fixedExcept)
	}
	f.addAll(s.w.secrets.naming()...)
	f.addAll(s.placeGlobs()...)
	f.addAll(s.w.secrets.samples, style{}.compile(dependencyFolders...))
	for _, program := range s.w.guard.onPath {
		f.addAll(style{}.compile(literalGlob(program)))
	}
	return f
}
