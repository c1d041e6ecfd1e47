package importer

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// sealed puts two comment lines before a file's text. The second has its
// checksum, by which a later import knows that nobody's edits would be lost.
func sealed(comment, source, text string) string {
	return fmt.Sprintf("%s From %s. Until you edit this file, \"knotrust import\" replaces it.\n%s %s\n\n%s",
		comment, redact.Visible(source), comment, seal(text), text)
}

func seal(text string) string {
	return fmt.Sprintf("import/v1 %.8x", sha256.Sum256([]byte(strings.TrimSpace(text))))
}

// checkPlace refuses a repository whose policy folder leads into a layer, by its
// configuration or a link. A file there would hold with no trust, and in other repositories.
func (i *Import) checkPlace(p *config.Project) error {
	if !i.InRepository {
		return nil
	}
	layers := []string{config.UserDir()}
	for _, layer := range p.Files.Layers {
		layers = append(layers, layer.Dir)
	}
	folder := withoutLinks(filepath.Dir(i.PolicyFile))
	for _, layer := range layers {
		if _, inLayer := below(withoutLinks(layer), folder); inLayer {
			return fmt.Errorf(`the repository's policy folder is %s, among rules that are not its own; check "policies" in %s`,
				redact.Visible(folder), config.FileName)
		}
	}
	return nil
}

// withoutLinks resolves as much of an absolute path as exists.
func withoutLinks(path string) string {
	if !filepath.IsAbs(path) || path == filepath.Dir(path) {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

// checkReplaceable refuses to replace a file that is not as an import wrote it.
func (i *Import) checkReplaceable() error {
	if !filepath.IsAbs(i.PolicyFile) {
		return fmt.Errorf("there is no home folder to keep the rules of %s in", i.Source)
	}
	for _, file := range []string{i.PolicyFile, i.CasesFile} {
		text, err := textfile.Read(file, 64<<20)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		lines := strings.SplitN(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n", 3)
		if len(lines) < 3 || !strings.HasSuffix(lines[1], seal(lines[2])) {
			return fmt.Errorf("%s was edited after it was imported; rename it to keep your edits, or remove it", file)
		}
	}
	return nil
}

// Write writes the files of all the imports, or of none. It removes those of an
// earlier import that have nothing to hold now.
func (p *Plan) Write() error {
	before := map[string]string{}
	for _, each := range p.Imports {
		for file, text := range map[string]string{each.PolicyFile: each.Cedar, each.CasesFile: each.Cases} {
			old, err := os.ReadFile(file)
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				err = replace(file, text)
			}
			if err != nil {
				return errors.Join(err, restore(before))
			}
			before[file] = string(old)
		}
	}
	return nil
}

func restore(texts map[string]string) (err error) {
	for file, text := range texts {
		err = errors.Join(err, replace(file, text))
	}
	return err
}

// replace gives a file its text in one step. An empty text removes the file.
func replace(path, text string) error {
	if text == "" {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := atomic.WriteFile(path, strings.NewReader(text)); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// HasWork reports whether there is a policy to write, or one of an earlier import to remove.
func (p *Plan) HasWork() bool { return slices.ContainsFunc(p.Imports, (*Import).hasWork) }

func (i *Import) hasWork() bool {
	_, err := os.Lstat(i.PolicyFile)
	return i.Cedar != "" || err == nil
}
