package paths

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/credential"
	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/entities/internal/ignore"
)

const (
	// maxContent is the largest file whose content can clear it of being a secret.
	maxContent = 4 << 20
	// maxKey is the largest file that is taken for a private key by its content.
	maxKey = 32 << 10
)

// sourceKinds are the extensions, and the whole names, of what a package of source code holds.
var sourceKinds = strings.Fields(`.go .rs .py .pyi .pyc .rb .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .css .scss .html .map .snap
	.java .kt .scala .class .cs .fs .swift .m .c .h .cc .cpp .hpp .php .ex .exs .erl .hs .ml .clj .dart .lua .zig .proto .tf
	.md .mdx .rst .bazel .gitkeep .keep .gitignore build makefile license readme owners
	package.json tsconfig.json go.mod go.sum cargo.toml pyproject.toml pom.xml py.typed`)

// secretRules holds the built-in globs of the label secret; see builtin.go.
type secretRules struct {
	files, folders, samples, pem, lists, secretsFolder, settings, keys globSet
}

// naming returns the rules that single out a name.
func (r *secretRules) naming() []globSet {
	return []globSet{r.files, r.folders, r.pem, r.lists, r.settings, r.keys}
}

func (w *Workspace) newSecretRules() secretRules {
	var settings []string
	for _, text := range hostSettings() {
		if strings.HasSuffix(text, ".json/**") || strings.HasSuffix(text, ".toml/**") || strings.HasSuffix(text, ".json") {
			settings = append(settings, strings.TrimSuffix(text, "/**"))
		}
	}
	for _, moved := range w.machine.GuardedPaths() {
		settings = append(settings, literalGlob(moved))
	}
	return secretRules{
		files:         generous.compile(secretFiles...),
		folders:       generous.compile(slices.Concat(secretFolders, w.fromHome(w.machine.Own().Credentials))...),
		samples:       style{everywhere: true}.compile(samples...),
		pem:           generous.compile(pemFiles...),
		lists:         generous.compile(secretLists...),
		secretsFolder: generous.compile(secretsFolder...),
		settings:      generous.compile(slices.Concat(settingsFiles, settings)...),
		keys:          generous.compile(keyFiles...),
	}
}

// isSecret reports whether the built-in rules make a place secret under one of its names.
func (s *Survey) isSecret(p place, n *name) bool {
	if p.secret != nil {
		return *p.secret
	}
	if s.w.secrets.folders.matches(n) {
		return !s.inDependency(n)
	}
	if p.dir {
		return false // its files are judged, if the call reaches them
	}
	base := filepath.Base(n.path)
	if original := withoutBackupMark(base); original != base {
		copied := s.name(child(filepath.Dir(n.path), original))
		if s.w.secrets.samples.matches(&copied) {
			return false
		}
		if s.isSecretFile(p, &copied) {
			return true
		}
	}
	return s.isSecretFile(p, n)
}

func (s *Survey) isSecretFile(p place, n *name) bool {
	rules := &s.w.secrets
	byName := rules.files.matches(n)
	pem := rules.pem.matches(n)
	list := rules.lists.matches(n)
	inSecrets := rules.secretsFolder.matches(n) && path.Base(n.folded[anywhere]) != "secrets"
	settings := rules.settings.matches(n)
	mayBeKey := rules.keys.matches(n) || p.opened && !isSource(n)
	switch {
	case !byName && !pem && !list && !inSecrets && !settings && !mayBeKey:
		return false
	case rules.samples.matches(n) || s.inDependency(n):
		return false
	case byName:
		return true
	case pem:
		return !p.isCleared(credential.OnlyPublic)
	case inSecrets:
		return !isSource(n) || isIgnoredSecrets(n.path) || !isTest(n) && p.holds(maxContent, credential.InSource, true)
	case list:
		return !p.isCleared(credential.IsTemplate)
	case settings:
		return p.holds(maxContent, credential.InSettings, true)
	}
	return p.holds(maxKey, credential.IsKey, false)
}

// withoutBackupMark returns the name of the file that an editor or a person made this copy of.
func withoutBackupMark(name string) string {
	original := strings.TrimRight(name, "~")
	if len(original) > 2 && original[0] == '#' && original[len(original)-1] == '#' {
		return original[1 : len(original)-1]
	}
	extension := path.Ext(original)
	switch strings.ToLower(extension) {
	case ".bak", ".backup", ".old", ".orig", ".save", ".copy":
		original = strings.TrimSuffix(original, extension)
	case ".swp", ".swo":
		original = strings.TrimPrefix(strings.TrimSuffix(original, extension), ".")
	}
	if strings.Trim(original, ".") == "" {
		return name
	}
	return original
}

func isSource(n *name) bool { return hasSourceName(path.Base(n.folded[anywhere])) }

func hasSourceName(folded string) bool {
	return slices.Contains(sourceKinds, path.Ext(folded)) || slices.Contains(sourceKinds, folded)
}

// isTest reports whether a source file is a test, whose credentials are made up.
func isTest(n *name) bool {
	base := path.Base(n.folded[anywhere])
	marks := []string{"_test.", ".test.", ".spec.", "_spec.", "test.java", "tests.cs"}
	return strings.HasPrefix(base, "test_") || slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(base, mark) })
}

// isIgnoredSecrets reports whether git ignores the folder "secrets" that holds a
// file, or the file right in it. Nobody keeps a source package out of git.
func isIgnoredSecrets(file string) bool {
	folder := filepath.Dir(file)
	for fold(filepath.Base(folder)) != "secrets" && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	ignores := ignore.Git(filepath.Dir(folder))
	name := filepath.Base(folder)
	return ignores(name, true) || folder == filepath.Dir(file) && ignores(name+"/"+filepath.Base(file), false)
}

// isCleared reports whether a place has content, and all of it passes the test.
// An empty file waits for its secret, but gives a search nothing.
func (p place) isCleared(harmless func(text []byte) bool) bool {
	versions, known := p.contents(maxContent)
	if !known || len(versions) == 0 {
		return known && p.searched && givesNothing(p.real)
	}
	return !slices.ContainsFunc(versions, func(text []byte) bool { return !harmless(text) })
}

// givesNothing reports whether a search finds no text at a path. A pipe may
// serve a secret, and some file systems give the size 0 to files that have text.
func givesNothing(file string) bool {
	info, err := os.Lstat(file)
	if err != nil {
		return false
	}
	if !info.Mode().IsRegular() {
		return info.Mode()&os.ModeSymlink != 0 // a link that is followed is judged where it leads
	}
	opened, err := os.Open(file)
	if err != nil {
		return false
	}
	defer opened.Close()
	_, err = opened.Read(make([]byte, 1))
	return errors.Is(err, io.EOF)
}

// holds reports whether some content of a place passes the test, or ifUnknown if some cannot be read.
func (p place) holds(limit int64, test func(text []byte) bool, ifUnknown bool) bool {
	versions, known := p.contents(limit)
	return !known && ifUnknown || slices.ContainsFunc(versions, test)
}

// contents returns each text that the call may find at a place: none if no regular file is there.
func (p place) contents(limit int64) (versions [][]byte, known bool) {
	if p.versions != nil {
		versions, err := p.versions()
		if err != nil {
			return nil, false
		}
		if versions != nil {
			isCut := func(text []byte) bool { return len(text) >= effect.MaxVersion }
			return versions, !slices.ContainsFunc(versions, isCut)
		}
	}
	from := p.real
	if p.copyOf != "" && !p.exists {
		from = p.copyOf
	}
	info, err := os.Lstat(from)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, true
	}
	if info.Size() > limit {
		return nil, false
	}
	file, err := os.Open(from)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit))
	return [][]byte{text}, err == nil
}
