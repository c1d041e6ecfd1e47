package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

// LayerName says whose rules a file holds. The repository's is empty.
type LayerName string

// The layers above a repository, the highest first.
const (
	Organisation LayerName = "organisation"
	User         LayerName = "user"
	// Personal holds the user's rules for one workspace.
	Personal LayerName = "personal"
)

// Layer is a folder of rules outside the workspace. It needs no trust.
type Layer struct {
	Name LayerName
	Dir  string
	// Config is nil if the folder has no knotrust.toml.
	Config   *File
	Policies []File
	// policyDir is where the policies were read from.
	policyDir string
}

const systemLayer = "/etc/knotrust"

// UserDir returns the folder of the user's layer, or "" if there is no home.
func UserDir() string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "knotrust")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".config", "knotrust")
}

// HasUserLayer reports whether the user has a policy for workspaces that have none.
func HasUserLayer() bool {
	dir := UserDir()
	return dir != "" && exists(filepath.Join(dir, FileName))
}

// PersonalDir returns the folder of the user's policies for this workspace alone.
func (f *Files) PersonalDir() string {
	return filepath.Join(UserDir(), "repositories", PrivateID(filepath.Base(f.Main()), f.Main()))
}

// HasUserPolicy reports whether the user's layer can stand in for a repository's files.
func (f *Files) HasUserPolicy() bool {
	return slices.ContainsFunc(f.Layers, func(l Layer) bool { return l.Name == User && l.Config != nil })
}

func (f *Files) readLayers() error {
	if err := f.readLayer(Organisation, systemLayer); err != nil {
		return err
	}
	if dir := os.Getenv("KNOTRUST_ORG"); dir != "" && filepath.Clean(dir) != systemLayer {
		if !filepath.IsAbs(dir) || !isFolder(dir) {
			return fmt.Errorf("KNOTRUST_ORG must be the absolute path of a folder, and %q is not", dir)
		}
		if err := f.readLayer(Organisation, filepath.Clean(dir)); err != nil {
			return err
		}
	}
	if UserDir() == "" {
		return nil
	}
	if err := f.readLayer(User, UserDir()); err != nil || !exists(UserDir()) {
		return err
	}
	return f.readPersonal()
}

func (f *Files) readLayer(name LayerName, dir string) error {
	if !f.watchFolder(dir) {
		return nil
	}
	layer := Layer{Name: name, Dir: dir, policyDir: filepath.Join(dir, defaults().Policies)}
	file := filepath.Join(dir, FileName)
	config, err := f.read(file, shortPath(file))
	switch {
	case err == nil:
		config.Layer = name
		layer.Config = &config
		layer.policyDir = absolute(dir, policyFolder(config))
	case !errors.Is(err, fs.ErrNotExist) || exists(file) || !isFolder(dir):
		return fmt.Errorf("reading the %s layer: %w", name, err)
	}
	return f.addLayer(layer)
}

func (f *Files) readPersonal() error {
	dir := f.PersonalDir()
	return f.addLayer(Layer{Name: Personal, Dir: dir, policyDir: dir})
}

// addLayer reads a layer's policies. Only its usual folder may be missing.
func (f *Files) addLayer(layer Layer) error {
	usual := layer.Name == Personal || layer.policyDir == filepath.Join(layer.Dir, defaults().Policies)
	if f.watchFolder(layer.policyDir) || !usual {
		var err error
		if layer.Policies, err = f.readPolicies(layer.policyDir, shortPath(layer.policyDir), 0); err != nil {
			return fmt.Errorf("reading the %s layer: %w", layer.Name, err)
		}
	}
	for i := range layer.Policies {
		layer.Policies[i].Layer = layer.Name
	}
	if layer.Config != nil || len(layer.Policies) > 0 {
		f.Layers = append(f.Layers, layer)
	}
	return nil
}

// watchFolder reports whether something is at the path, and otherwise watches for it.
func (f *Files) watchFolder(dir string) bool {
	absent := stampOf(dir)
	if exists(dir) {
		return true
	}
	f.stamps = append(f.stamps, absent)
	return false
}

// shortPath writes the home folder as "~".
func shortPath(path string) string {
	home, _ := os.UserHomeDir()
	if rel, err := filepath.Rel(home, path); err == nil && filepath.IsLocal(rel) {
		path = filepath.Join("~", rel)
	}
	return filepath.ToSlash(path)
}

// AllPolicies returns the policy files of every layer, the repository's first,
// as they are in force together.
//
// A higher layer's policy is left out if a lower one has the same text, and has
// its layer put before its id if a lower one has only the same id. The permits of
// the user's starter policy are left out where the repository has files of its own.
func (f *Files) AllPolicies() []File {
	if len(f.Layers) == 0 {
		return f.Policies
	}
	all := slices.Clone(f.Policies)
	texts := map[string]string{} // by id
	notePolicies(texts, f.Policies)
	for _, layer := range slices.Backward(f.Layers) {
		fitted := make([]File, len(layer.Policies))
		for i, file := range layer.Policies {
			isStarter := layer.Name == User && path.Base(file.Name) == path.Base(starter.PolicyFile)
			fitted[i] = fitPolicies(file, texts, isStarter && f.HasRepository())
		}
		notePolicies(texts, fitted)
		all = append(all, fitted...)
	}
	return all
}

func notePolicies(texts map[string]string, files []File) {
	for _, file := range files {
		policies, _ := policyast.Parse(file.Name, file.Text) // loading reports the mistakes
		for _, p := range policies {
			texts[p.ID] = p.Text
		}
	}
}

// fitPolicies rewrites a file so that it fits beside the lower layers' policies.
// Each policy keeps its line.
func fitPolicies(file File, lower map[string]string, onlyForbids bool) File {
	policies, err := policyast.Parse(file.Name, file.Text)
	clashes := func(p policyast.Policy) bool { return lower[p.ID] != "" }
	if err != nil || !onlyForbids && !slices.ContainsFunc(policies, clashes) {
		return file
	}
	var text strings.Builder
	line := 1
	for _, p := range policies {
		if lower[p.ID] == p.Text || onlyForbids && p.AST.Effect != ast.EffectForbid {
			continue
		}
		written := p.Text
		if clashes(p) {
			written = withFreeID(p, string(file.Layer)+":", lower)
		}
		text.WriteString(strings.Repeat("\n", max(0, p.Line-line)) + written)
		line = max(line, p.Line) + strings.Count(written, "\n")
	}
	file.Text = []byte(text.String() + "\n")
	return file
}

func withFreeID(p policyast.Policy, prefix string, taken map[string]string) string {
	added := prefix
	for taken[added+p.ID] != "" {
		added += prefix
	}
	opening := regexp.MustCompile(`@\s*id\s*\(\s*"`).FindString(p.Text)
	return strings.Replace(p.Text, cmp.Or(opening, "\x00"), opening+added, 1)
}

// LayersDigest covers the names and text of the files of every layer.
func (f *Files) LayersDigest() string { return Digest(append(f.All(), f.LayerFiles()...)) }

// LayerFiles returns the files of the layers above the repository.
func (f *Files) LayerFiles() []File {
	var all []File
	for _, layer := range f.Layers {
		if layer.Config != nil {
			all = append(all, *layer.Config)
		}
		all = append(all, layer.Policies...)
	}
	return all
}
