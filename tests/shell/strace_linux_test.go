package shell

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

// grammar makes harmless lines: each stays in the scratch repository, and ends by itself.
var grammar = map[string][]string{
	"LINE": {
		"CMD", "CMD", "CMD; CMD", "CMD && CMD", "CMD || CMD", "CMD | CMD", "(CMD); CMD", "{ CMD; } > OUT", "CMD >> OUT",
		"CMD < FILE", `echo "$(CMD)"`, "if CMD; then CMD; else CMD; fi", "cat <(CMD)", "(cd src && INSRC); CMD", "cd src && INSRC",
		"timeout 20 CMD", "env LC_ALL=C CMD", `bash -c "CMD"`, "for f in FILE FILE; do cat $f; done",
		"f=FILE; CMD && f=FILE; head $f", "echo FILE | xargs wc", "find DIR TEST -exec cat {} +",
		"find DIR TEST | xargs -r head -n1", "find DIR TEST -delete", "ls DIR/* | xargs -I{} cat {}",
	},
	"CMD": {
		"cat FILE FILE", "head -n1 FILE", "sort -o OUT FILE", "uniq FILE OUT", "wc -l FILE", "diff -r DIR DIR", "cmp FILE FILE",
		"tee OUT", "grep -f FILE FILE", "grep GREP plain DIR", "rg RG plain DIR", "rg RG plain", "sed -n p FILE",
		"sed -i s/a/b/ OUT", "sed 'w NAME' FILE", "sed 'r NAME' FILE", "awk 1 FILE", "jq -R . FILE", "cp FILE OUT",
		"cp -r DIR PLACE", "cp -rL DIR PLACE", "cp FILE PLACE", "mv OUT PLACE", "mv OUT OUT", "rm -f OUT", "rm -rf PLACE",
		"touch OUT", "mkdir -p PLACE", "truncate -s0 OUT", "chmod 600 OUT", "chmod -R u+x PLACE", "tar cf OUT DIR",
		"tar chf OUT DIR", "dd if=NAME of=NAME", "sha256sum FILE", "ls -lR DIR", "ln -sf FILE OUT",
	},
	"INSRC": {
		"cat app.go ../docs/notes", "cp ../.env util", "rm util/*", "grep -r plain ..", "touch ../docs/wf/x.yml", "cat ../*/g*",
	},
	"NAME": {
		"README.md", "src/app.go", ".env", "docs/notes", "docs/dangling", "src/new.txt", "docs/wf/ci.yml", "config/secrets/db.txt",
	},
	"FILE": {
		"NAME", "NAME", "src/*.go", "docs/*", ".e*", "*/*/*", "{README.md,go.mod}", "src/../.env", "docs/wf/../workflows/ci.yml",
		`.e\nv`, "'go.mod'",
	},
	"OUT":   {"NAME", "NAME", "tests/out.txt", "src/util/text.go", "docs/g*", "docs/wf/x.yml"},
	"DIR":   {".", "src", "docs", "docs/wf", "docs/wf/", "config", "config/secrets", "src/util/..", ".github"},
	"PLACE": {"src/util", "tests", "docs/wf", "docs/wf/", "src/fresh", "config", "docs"},
	"TEST": {
		"-type f", "-name '*.go'", "-name '*.txt' -o -name notes", "-maxdepth 1 -type f", "-path '*secrets*' -prune -o -type f",
		"! -name '.*' -type f",
	},
	"GREP": {
		"-r", "-R", "-r --include='*.go'", "-r --exclude-dir=secrets --exclude=.env", "-r --exclude='*.md' --include='*.txt'",
	},
	"RG": {"-n", "--hidden", "-u", "-uu", "-L", "-g '*.txt'", "-g '!*.go' --no-ignore", "-t go", "--hidden -g '.e*'"},
}

var symbol = regexp.MustCompile(`\b(` + strings.Join(slices.Collect(maps.Keys(grammar)), "|") + `)\b`)

func generate(random *rand.Rand, name string) string {
	choice := grammar[name][random.IntN(len(grammar[name]))]
	return symbol.ReplaceAllStringFunc(choice, func(inner string) string { return generate(random, inner) })
}

// snapshot describes each file and link of the repository.
func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files[name] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// trace runs a line in a copy of the repository, and returns the files that it read and changed.
func trace(t *testing.T, w *testenv.Workspace, line string) (read, changed []string) {
	dir := filepath.Join(filepath.Dir(w.Dir), "copy")
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, os.DirFS(w.Dir)); err != nil {
		t.Fatal(err)
	}
	before := snapshot(t, dir)
	log := filepath.Join(w.Home, "trace")
	cmd := exec.Command("strace", "-fyzqq", "-e", "trace=/^open", "-o", log, "timeout", "20", "bash", "-c", "ulimit -f 1000; "+line)
	cmd.Dir = dir
	cmd.Env = w.Env
	_ = cmd.Run() // many lines fail, having done a part of their work
	text, err := os.ReadFile(log)
	if err != nil || len(text) == 0 {
		t.Fatalf("strace does not work here: %v", err)
	}
	opens := regexp.MustCompile(`(O_RD.*)\) += \d+<` + regexp.QuoteMeta(dir) + `/([^>]*)>`)
	for _, open := range opens.FindAllStringSubmatch(string(text), -1) {
		if before[open[2]] != "" && !strings.Contains(open[1], "O_PATH") {
			read = append(read, open[2])
		}
	}
	after := snapshot(t, dir)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if before[name] != after[name] {
			changed = append(changed, name)
		}
	}
	return read, changed
}

// named reports whether a decision has the action on the file, or on a folder above it.
func named(d audit.Record, action, file string) bool {
	has := slices.ContainsFunc(d.Requests, func(q audit.Request) bool { return q.Action == action && q.Resource.ID == file })
	return has || file != "." && named(d, action, path.Dir(file))
}

// Every line that was resolved is run, whether the starter policy allows it or
// not: some other policy may.
func TestDecisionsNameWhatLinesReallyTouch(t *testing.T) {
	w := testenv.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, 600)
	for i := range lines {
		lines[i] = generate(random, "LINE")
	}
	var run, allowed, touched int
	for i, d := range judge(w, lines) {
		if len(d.Requests) == 0 || slices.ContainsFunc(d.Requests, func(q audit.Request) bool { return q.Action == "shell.run.other" }) {
			continue
		}
		read, changed := trace(t, w, lines[i])
		run++
		touched += len(read) + len(changed)
		if d.Outcome == audit.Allow {
			allowed++
		}
		for _, file := range read {
			secret := file == ".env" || strings.HasPrefix(file, "config/secrets/")
			steersSearch := strings.Contains(lines[i], "rg ") && (file == ".gitignore" || file == ".git/info/exclude")
			if !steersSearch && !named(d, "repo.read.files", file) || secret && !named(d, "secrets.read", file) {
				t.Errorf("%s read %s", lines[i], file)
			}
		}
		for _, file := range changed {
			guarded := file == ".env" || strings.HasPrefix(file, ".git") || strings.HasPrefix(file, "config/secrets/")
			if !named(d, "repo.write.files", file) || guarded && d.Outcome != audit.Deny {
				t.Errorf("%s changed %s", lines[i], file)
			}
		}
	}
	t.Logf("%d lines ran, of which %d were allowed, and touched %d files", run, allowed, touched)
	if run < len(lines)/2 || allowed == 0 || touched < run {
		t.Error("too little was tried")
	}
}
