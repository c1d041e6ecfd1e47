package scaffold

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
)

// maxLooked bounds the search for a source file in one folder.
const maxLooked = 2000

// Lists of words, each between spaces.
const (
	sourceExtensions = " .c .cc .clj .cpp .cs .css .dart .erl .ex .exs .fs .go .h .hpp .hs .html .java .jl .js .jsx .kt .lua .m" +
		" .mjs .ml .php .proto .py .r .rb .rs .scala .scss .sql .svelte .swift .ts .tsx .vue .zig "
	// What is fetched or generated, and what runs with more authority than a test.
	notSources = " node_modules vendor third_party venv env __pycache__ target build dist out coverage bin obj" +
		" scripts ci deploy infra terraform hooks secrets policies claims "
	// At the top, files of other languages mostly configure tools.
	topExtensions = " .c .cc .cpp .go .h .hpp .py "
	starterDirs   = " src tests docs "
)

func listed(list, word string) bool { return word != "" && strings.Contains(list, " "+word+" ") }

// sourceGlobs returns globs for the folders at the top of dir that hold source
// files, and for the source files that lie at the top themselves.
func sourceGlobs(dir string) []string {
	entries, _ := os.ReadDir(dir) // an unreadable folder has no sources to add
	var globs []string
	for _, e := range entries {
		name := e.Name()
		switch ext := filepath.Ext(name); {
		case strings.HasPrefix(name, ".") || strings.HasPrefix(name, "!") || strings.HasPrefix(name, "~"):
		case e.Type().IsRegular() && listed(topExtensions, ext):
			globs = append(globs, "*"+ext)
		case e.IsDir() && name == "testdata", e.IsDir() && !listed(notSources+starterDirs, name) && holdsSource(filepath.Join(dir, name)):
			globs = append(globs, model.LiteralGlob(name)+"/**")
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

func holdsSource(dir string) (found bool) {
	looked := 0
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, unreadable error) error {
		looked++
		switch {
		case unreadable != nil, e.IsDir() && path != dir && (e.Name()[0] == '.' || e.Name() == "node_modules"):
			return fs.SkipDir
		case looked > maxLooked:
			return fs.SkipAll
		}
		found = !e.IsDir() && listed(sourceExtensions, strings.ToLower(filepath.Ext(path)))
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
