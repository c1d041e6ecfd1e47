package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// programFiles returns what a command must read to start: its program and, for an
// interpreter, its script, each with the package that it is part of. No other
// argument counts, since that may name the very data that the policy guards.
func programFiles(argv []string, dir, workspace string) []string {
	paths := argv[:1:1]
	if filepath.Base(argv[0]) == argv[0] {
		paths = nil
		if found, err := exec.LookPath(argv[0]); err == nil { // otherwise the start says that it is missing
			paths = []string{found}
		}
	}
	if isInterpreter(argv[0]) {
		if i := slices.IndexFunc(argv[1:], isScript); i >= 0 {
			paths = append(paths, argv[1+i])
		}
	}
	var files []string
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		target, err := filepath.EvalSymlinks(path)
		// The workspace is the policy's to show, and the agent could have put a link there.
		if err == nil && !holds(workspace, path) && !holds(workspace, realFolder(path)) {
			files = append(files, path, packageOf(path, workspace), packageOf(target, workspace))
		}
	}
	return slices.Compact(files)
}

func realFolder(path string) string {
	folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return folder
}

func isInterpreter(program string) bool {
	name := strings.TrimRight(filepath.Base(program), "0123456789.")
	return slices.Contains([]string{"node", "bun", "deno", "tsx", "python", "ruby", "php", "perl", "java", "dotnet", "sh", "bash"}, name)
}

func isScript(word string) bool {
	endings := []string{".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".php", ".pl", ".jar", ".dll", ".sh"}
	return !strings.HasPrefix(word, "-") && slices.Contains(endings, filepath.Ext(word)) || filepath.Base(filepath.Dir(word)) == ".bin"
}

// packageOf returns the folder that holds a program with its dependencies, or else
// the file alone. That is never a folder as wide as the home or the workspace.
func packageOf(file, workspace string) string {
	const modules = string(filepath.Separator) + "node_modules" + string(filepath.Separator)
	if before, _, found := strings.Cut(file, modules); found {
		return filepath.Clean(before + modules)
	}
	home, _ := os.UserHomeDir()
	for folder := filepath.Dir(file); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if holds(folder, home) || holds(folder, workspace) {
			break
		}
		for _, sign := range []string{"pyvenv.cfg", "package.json", "pyproject.toml", "Gemfile", "composer.json"} {
			if _, err := os.Stat(filepath.Join(folder, sign)); err == nil {
				return folder
			}
		}
	}
	return file
}

func holds(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}
