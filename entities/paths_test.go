package entities_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"
)

func TestTheFileJudgedIsTheFileOpened(t *testing.T) {
	f := newFixture(t, "")
	f.Write("../home/.ssh/config", "")
	f.Write("config/secrets/caf\u00e9", "")
	f.link("src/.env.local", "app.go")
	f.link("src/chain", "../docs/notes")
	f.link("src/hop", ".env.local")
	f.link("src/loop", "loop")
	f.link("src/out", f.Home)
	f.link("src/Keys", "../.env")
	f.link("src/caf\u00e9", "../.env")
	f.link("../alias", "repo")
	f.expect(
		`repo.read.files {"path":"README.md"}`, "read README.md",
		`repo.read.files {"path":"./src//util/../app.go"}`, "read src/app.go writable",
		`repo.read.files {"path":"TOP/repo/README.md"}`, "read README.md",
		`repo.read.files {"path":"TOP/alias/.env"}`, readsEnv,
		`repo.read.files {"path":"../repo/.env"}`, readsEnv,
		`repo.read.files {"path":"../repository/x"}`, "read TOP/repository/x",
		`repo.read.files {"path":""}`, "read .",
		`repo.read.files {"path":".env/"}`, readsEnv,
		`repo.read.files {"path":".env/."}`, readsEnv,
		`repo.read.files {"path":" .env\n"}`, "read  .env\n; "+readsEnv,
		`repo.read.files {"path":"missing/../docs/notes"}`, readsEnv,
		`repo.read.files {"path":"src/chain"}`, readsEnv,
		`repo.read.files {"path":".ENV"}`, "secrets.read .ENV secret; read .ENV secret",
		`repo.read.files {"path":"~/.ssh/config"}`, "secrets.read TOP/home/.ssh/config secret; read TOP/home/.ssh/config secret",
		// A link named like a secret, first or on the way.
		`repo.read.files {"path":"src/.env.local"}`, "secrets.read src/app.go secret writable; read src/app.go secret writable",
		`repo.read.files {"path":"src/hop"}`, "secrets.read src/app.go secret writable; read src/app.go secret writable",
		// A name that only an equivalent Unicode form opens.
		`repo.read.files {"path":"src/\u212aeys"}`, "read src/Keys writable; "+readsEnv,
		`repo.read.files {"path":"src/cafe\u0301"}`, "read src/caf\u00e9 writable; "+readsEnv,
		// ".." after a link, and before it.
		`repo.write.files {"path":"docs/wf/../x"}`, "write .github/x; write docs/x writable",
		`repo.write.files {"path":"docs/dangling"}`, "write .github/workflows/new.yml protected",
		`repo.write.files {"path":"docs/wf/a/b.yml"}`, "write .github/workflows/a/b.yml protected",
		`repo.write.files {"path":"src/out/x"}`, "write TOP/home/x",
		`repo.write.files {"path":"src/out/.bashrc"}`, "write TOP/home/.bashrc protected",
		`repo.write.files {"path":"SRC/x"}`, "write SRC/x",
		`repo.write.files {"path":"src/.GIT/config"}`, "write src/.GIT/config protected writable",
		`filesystem/read_file {"path":"src/loop"}`, "unmapped; read src/loop writable",
		`repo.read.files {"path":"src/loop"}`, "read src/loop writable; shell.run.other read",
		`repo.read.files {"path":".env\u0000.txt"}`, "error: NUL",
		`repo.read.files {"path":"`+strings.Repeat("a/", 20_000)+`"}`, "error: longer than",
	)
}

func TestStarterLabels(t *testing.T) {
	f := newFixture(t, "")
	for want, names := range map[string]string{
		"secret": ".env a/b/.env .env.production a/secrets/b/c tls.key a/b.pem a/id_ed25519 id_ecdsa_sk ../elsewhere/.env " +
			"~/.aws/credentials ~/.kube/config ~/.netrc ~/.config/gh/hosts.yml ~/.cargo/credentials.toml ~/.zsh_history",
		"protected": ".github/workflows/ci.yml .gitlab-ci.yml Jenkinsfile .git .git/config a/.git/hooks/pre-commit " +
			"~/.zshrc ~/.profile ~/.gitconfig",
		"writable": "src/a.go src/.env.example tests/a/b docs/secrets.md src/environment.go src/id_ed25519.pub",
		"":         "README.md .env.example .env.local.sample srcs/x a/src/x ../src/x .github/CODEOWNERS .gitignore .profile",
	} {
		for name := range strings.FieldsSeq(names) {
			q := f.resolve(f.call(fmt.Sprintf(`repo.write.files {"path":%q}`, name))).Requests[0]
			if got := strings.Join(labelsOf(q), " "); got != want {
				t.Errorf("%s has the labels %q, want %q", name, got, want)
			}
		}
	}
}

func TestOwnLabels(t *testing.T) {
	f := newFixture(t, `data = ["**/*.csv", "!./public/", "~/reports/**", "/srv/data/**", "caf\u00e9/*"]`)
	f.Write("src/util/people.csv", "")
	f.expect(
		`repo.write.files {"path":"a/b.csv"}`, "write a/b.csv data",
		`repo.write.files {"path":"public/b.csv"}`, "write public/b.csv",
		`repo.write.files {"path":"../b.csv"}`, "write TOP/b.csv",
		`repo.write.files {"path":"~/reports/q"}`, "write TOP/home/reports/q data",
		`repo.write.files {"path":"/srv/data/q"}`, "write /srv/data/q data",
		`repo.write.files {"path":"cafe\u0301/q"}`, "write caf\u00e9/q data",
		`claude/Grep {"path":"src"}`, "read src writable; read src/util/people.csv data writable",
	)
}

func TestAncestorsCarryNoLabels(t *testing.T) {
	f := newFixture(t, `top = ["src"]`)
	resolved := f.resolve(f.call(`filesystem/read_multiple_files {"paths":["src","src/a:/b"]}`))
	q := &resolved.Requests[2]
	var got []string
	for todo := []types.EntityUID{q.Resource}; len(todo) > 0; todo = todo[1:] {
		entity, _ := q.Get(todo[0])
		for parent := range entity.Parents.All() {
			if !slices.Contains(got, parent.String()) {
				got = append(got, parent.String())
				todo = append(todo, parent)
			}
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff([]string{`Label::"writable"`, `Path::"."`, `Path::"src"`, `Path::"src/a:"`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTrees(t *testing.T) {
	f := newFixture(t, "")
	f.Write("tests/keys/a.pem", "CANARY")
	f.Write("src/kit/workflows/ci.yml", "")
	f.Write("src/sub/.git/config", "")
	f.expect(
		`filesystem/move_file {"source":"src/util","destination":"src/lib"}`,
		"read src/util writable; write src/util writable; write src/lib writable",
		`filesystem/move_file {"source":"tests","destination":"docs/t"}`,
		"read tests writable; secrets.read tests/keys/a.pem secret writable; read tests/keys/a.pem secret writable; "+
			"write tests writable; write tests/keys/a.pem secret writable; write docs/t writable; write docs/t/keys/a.pem secret writable",
		// Nothing is protected at the source, but it would be at the destination.
		`filesystem/move_file {"source":"src/kit","destination":"docs/.github"}`,
		"read src/kit writable; write src/kit writable; write docs/.github writable; write docs/.github/workflows protected writable",
		`cursor/Delete {"path":"src/sub"}`, "write src/sub writable; write src/sub/.git protected writable",
		`cursor/Delete {"path":"docs/wf"}`, "write docs/wf writable",
		`cursor/Delete {"path":"docs/wf/"}`, "write .github/workflows protected; write docs/wf writable",
		`cursor/Delete {"path":"docs/notes"}`, "write docs/notes secret writable",
		`filesystem/directory_tree {"path":"."}`, "read .",
		`filesystem/get_file_info {"path":".env"}`, "read .env secret",
	)
}

func TestSearches(t *testing.T) {
	f := newFixture(t, "")
	const readsDB = "secrets.read config/secrets/db.txt secret; read config/secrets/db.txt secret"
	f.expect(
		`claude/Grep {"pattern":"x"}`, "read .",
		`claude/Grep {"pattern":"x","path":".env"}`, readsEnv,
		`claude/Grep {"pattern":"x","path":"docs"}`, "read docs writable",
		`claude/Grep {"pattern":"x","glob":"*.{go,md}"}`, "read .",
		`claude/Grep {"pattern":"x","glob":"!*.go"}`, "read .",
		// A glob brings back what the ignore files leave out.
		`claude/Grep {"pattern":"x","glob":".e*"}`, "read .; "+readsEnv,
		`claude/Grep {"pattern":"x","glob":"*.go,.env"}`, "read .; "+readsEnv,
		`claude/Grep {"pattern":"x","glob":"**"}`, "read .; "+readsEnv+"; "+readsDB,
		`copilot/grep {"pattern":"x","paths":".env"}`, readsEnv,
		`copilot/grep {"pattern":"x","paths":["src",".env"]}`, "read src writable; "+readsEnv,
		`gemini/grep_search {"pattern":"x","no_ignore":true}`, "read .; "+readsEnv+"; "+readsDB,
		`gemini/read_many_files {"include":["src/**/*.go","README.md"]}`, "read README.md; read src writable",
		`gemini/read_many_files {"include":["**/*.txt"]}`, "read .; "+readsDB+"; read .github/workflows protected",
		`gemini/read_many_files {"include":["config"]}`, "read config; "+readsDB,
		`gemini/read_many_files {"include":["docs/n*"]}`, "read docs writable; "+readsEnv,
		`gemini/read_many_files {"include":["src/*/../../.env"]}`, "unmapped; "+readsEnv+"; read src writable",
		`claude/Glob {"pattern":"**/*.go"}`, "read .",
		`claude/Glob {"pattern":"TOP/home/*","path":"src"}`, "read src writable; read TOP/home",
	)
	f.Write(".gitignore", "")
	f.expect(`claude/Grep {"pattern":"x"}`, "read .; "+readsEnv+"; "+readsDB)
}

func TestAWalkPastItsBoundAsks(t *testing.T) {
	f := newFixture(t, `data = ["src/many/*"]`)
	for i := range 2600 {
		f.Write(fmt.Sprint("src/many/", i), "")
	}
	if why := f.resolve(f.call(`claude/Grep {"path":"src"}`)).Requests[0].Why; !strings.Contains(why, "too many files") {
		t.Errorf("why = %q", why)
	}
}

func TestSelfProtection(t *testing.T) {
	f := newFixture(t, `knotrust = ["rules/**"]`)
	f.Write("src/nested/knotrust.toml", "")
	f.Write("docs/kit/settings.json", "")
	f.link("src/rules", "../policies")
	f.link("policies/extra.cedar", "../docs/extra.cedar")
	f.link(".mcp.json", "docs/servers.json")
	f.link(".cursor", "docs/cursor")
	f.link("../home/.codex", f.Path("tests/codex"))
	for name := range strings.FieldsSeq(`knotrust.toml KnoTrust.TOML src/knotrust.toml ../other/knotrust.toml knotrust.lock rules/x
		policies policies/new.cedar Policies/x src/rules/x.cedar docs/extra.cedar docs/servers.json
		docs/cursor/hooks.json tests/codex/config.toml .claude/settings.json
		src/.claude/settings.local.json ~/.claude/settings.json ~/.claude.json .codex/hooks.json ~/.gemini/settings.json
		.github/hooks/a.json ~/.copilot/hooks/a.json ~/.copilot/mcp-config.json .vscode/mcp.json ~/.config/Code/User/mcp.json
		~/.config/Claude/claude_desktop_config.json /etc/gemini-cli/settings.json ../state/key ../STATE/new`) {
		if q := f.resolve(f.call(fmt.Sprintf(`repo.write.files {"path":%q}`, name))).Requests[0]; !q.Guarded ||
			!slices.Contains(labelsOf(q), "knotrust") {
			t.Errorf("writing %s is not guarded", name)
		}
	}
	f.expect(
		`repo.read.files {"path":"knotrust.toml"}`, "read knotrust.toml knotrust",
		`repo.write.files {"path":"docs/policies/x"}`, "write docs/policies/x writable",
		`repo.write.files {"path":".claude/commands/x.md"}`, "write .claude/commands/x.md sensitive",
		`repo.read.files {"path":"../state/key"}`, "read TOP/state/key knotrust !",
		`filesystem/list_directory {"path":"../state"}`, "read TOP/state knotrust !",
		`cursor/Delete {"path":"."}`, "write . knotrust !",
		`cursor/Delete {"path":".cursor"}`, "write .cursor knotrust !",
		`cursor/Delete {"path":"src/nested"}`, "write src/nested writable; write src/nested/knotrust.toml knotrust writable !",
		`filesystem/move_file {"source":"docs/kit","destination":".claude"}`,
		"read docs/kit writable; write docs/kit writable; write .claude; write .claude/settings.json knotrust !",
	)
	if got := f.summary(f.call(`claude/Grep {"path":".."}`)); !strings.Contains(got, "read TOP/state/key knotrust !") {
		t.Errorf("a search from above the state folder: %s", got)
	}
}

func TestRewriting(t *testing.T) {
	f := newFixture(t, "")
	f.Write("src/caf\u00e9", "")
	for _, tc := range []struct{ call, root, want string }{
		{`filesystem/read_file {"head":1.0,"path":"README.md"}`, "", `{"head":1.0,"path":"TOP/repo/README.md"}`},
		{`filesystem/read_file { "path": "TOP/repo/README.md" }`, "", `{ "path": "TOP/repo/README.md" }`},
		{`filesystem/read_file {"path":"app.go"}`, "src", `{"path":"TOP/repo/src/app.go"}`},
		{`filesystem/read_file {"path":"docs/wf/../guide.md"}`, "", `{"path":"TOP/repo/docs/guide.md"}`},
		{`filesystem/read_file {"path":"src/cafe\u0301"}`, "", "{\"path\":\"TOP/repo/src/caf\u00e9\"}"},
		{`filesystem/read_multiple_files {"paths":["~/a","docs/notes"]}`, "", `{"paths":["TOP/home/a","TOP/repo/.env"]}`},
		{`git/git_status {}`, "", `{"path":"TOP/repo"}`},
		{`claude/Read {"file_path":"README.md"}`, "", `{"file_path":"README.md"}`},
	} {
		call := f.call(tc.call)
		call.Rewrite = true
		call.Roots = []string{f.Path(tc.root)}
		resolved := f.resolve(call)
		if got := strings.ReplaceAll(string(resolved.Arguments), filepath.Dir(f.Dir), "TOP"); got != tc.want ||
			string(resolved.Hashed) != string(resolved.Arguments) {
			t.Errorf("%s forwards %s and hashes %s, want %s", tc.call, got, resolved.Hashed, tc.want)
		}
	}
}

func TestWithoutRewritingEveryReadingIsJudged(t *testing.T) {
	f := newFixture(t, "")
	call := f.call(`filesystem/write_file {"path":"Makefile"}`)
	call.Dir = f.Path("src")
	if got, want := f.summary(call), "write Makefile; write src/Makefile writable"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	call.NoFiles = true
	if got := f.summary(call); !strings.Contains(got, "error: the call touches files on another machine") {
		t.Errorf("got %s", got)
	}
}

// FuzzPath checks against the kernel: if a path opens a file, that file is judged.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{
		".env", "docs/notes", "docs/wf/../workflows/ci.yml", "src/../docs/./wf//ci.yml", "../repo/README.md", "docs/dangling", "~", "é/..",
	} {
		f.Add(seed)
	}
	fix := newFixture(f, "")
	f.Fuzz(func(t *testing.T, path string) {
		call := fix.call("repo.read.files")
		call.Arguments, _ = json.Marshal(map[string]string{"path": path})
		resolved, err := fix.Resolve(call, nil)
		opened, missing := os.Stat(fix.Dir + "/" + path)
		if err != nil || missing != nil || filepath.IsAbs(path) || strings.Contains(path, "proc") {
			return
		}
		for _, q := range resolved.Requests {
			name := string(q.Resource.ID)
			if !filepath.IsAbs(name) {
				name = fix.Path(name)
			}
			if judged, err := os.Lstat(name); err == nil && os.SameFile(opened, judged) {
				return
			}
		}
		t.Errorf("%q opens a file that is not in %v", path, resolved.Requests)
	})
}
