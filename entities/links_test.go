package entities_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
)

func forbidding(ids ...string) entities.Options {
	named := func(_ model.Action, e types.EntityUID) bool {
		return e.Type == "Path" && slices.Contains(ids, string(e.ID))
	}
	return entities.Options{Forbidden: ids, Named: named}
}

func TestAForbidHoldsWhereItsLinkLeads(t *testing.T) {
	f := newFixture(t, "").with("", forbidding("vault"))
	f.Write("data/store/a", "")
	f.expect(`repo.read.files {"path":"data/store/a"}`, "read data/store/a")
	f.link("vault", "data/store")
	time.Sleep(2 * time.Millisecond) // calls in one burst share a look at the links
	f.expect(
		`repo.read.files {"path":"vault/a"}`, "read data/store/a; read vault/a",
		`repo.read.files {"path":"data/store/a"}`, "read data/store/a; read vault/a",
		`claude/Grep {"path":"data"}`, "read data; read data/store; read vault",
	)
	requests := f.resolve(f.call(`repo.read.files {"path":"vault/a"}`)).Requests
	if requests[0].Asked != "vault/a" || requests[1].Real != "data/store/a" {
		t.Errorf("each request must name the path both ways: %+v", requests)
	}
}

func TestGlobsHoldThroughLinks(t *testing.T) {
	f := newFixture(t, "")
	f.Write("../home/disk/code/a", "")
	f.Write("../home/dotfiles/ssh/work", "")
	f.Write("data/store/a", "")
	f.link("../home/code", "disk/code")
	f.link("../home/.ssh", "dotfiles/ssh")
	f.link("../home/.zshrc", f.Path("zshrc"))
	f.link("vault", "data/store")
	f.link("CLAUDE.md", "README.md")
	f = f.with(`labels = { writable = ["~/code/**", "!~/code/old/**"], billing = ["vault/**"] }`, entities.Options{})
	f.labelled("writable", "~/code/a ~/disk/code/a ~/code/new")
	f.labelled("", "~/code/old/a ~/disk/code/old/a ~/disk/other")
	f.labelled("secret", "~/dotfiles/ssh/work")
	f.labelled("protected", "zshrc")
	f.labelled("sensitive", "README.md")
	// A policy may permit or forbid by a label of the project's own, so both are asked.
	f.expect(`repo.read.files {"path":"data/store/a"}`, "read data/store/a; read data/store/a billing")
}

func TestALinkThatTheAgentCanMakePermitsNothing(t *testing.T) {
	f := newFixture(t, "")
	f.Write("../home/private/a", "")
	f.link("lib", "../home/private")
	f.link("../shared", "home/private") // in the temporary folder
	f.link("../home/code/vault", "../private")
	config := `labels = { writable = ["lib/**", "~/code/**", "TOP/shared/**"], billing = ["~/code/vault/**"] }`
	f = f.with(strings.ReplaceAll(config, "TOP", filepath.Dir(f.Dir)), entities.Options{})
	f.labelled("billing", "lib/a ../shared/a ~/code/vault/a")
	f.expect(`cursor/Delete {"path":"~/code/a"}`, "write TOP/home/code/a writable")
	// Whoever replaces the folder that a glob starts at would decide what it covers.
	for line, start := range map[string]string{
		"rm -r ~/code": "code", "ln -s ~/private ~/.claude/plans": ".claude/plans", "mv lib ~/.claude/plans": ".claude/plans",
	} {
		unlabelled := func(q entities.Request) bool {
			return q.Action == model.WriteFiles && string(q.Resource.ID) == filepath.Join(f.Home, start) && len(q.Labels) == 0
		}
		if call := f.call(`shell {"command":"` + line + `"}`); !slices.ContainsFunc(f.resolve(call).Requests, unlabelled) {
			t.Errorf("%s: %s", line, f.summary(call))
		}
	}
}

func TestReadableAndScratch(t *testing.T) {
	f := newFixture(t, "")
	t.Setenv("CARGO_HOME", filepath.Join(f.Home, "tools", "cargo"))
	t.Setenv("JAVA_HOME", f.Home)
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv("CODEX_HOME", "")
	f = f.with(`labels.readable = ["~/reference/**"]`, entities.Options{})
	project := "~/.claude/projects/" + strings.NewReplacer("/", "-", "_", "-", ".", "-").Replace(f.Dir)
	f.labelled("readable", "/usr/include/stdio.h /etc/os-release ~/go/pkg/mod/a/b.go ~/tools/cargo/registry/a ~/reference/a "+
		project+"/session/tool-results/a.txt")
	f.labelled("readable sensitive", "~/.claude/skills/a/SKILL.md ~/.codex/plugins/cache/a ~/.agents/skills/a")
	f.labelled("scratch", "/var/tmp/a ../beside ~/.claude/plans/a.md "+project+"/memory/MEMORY.md")
	f.labelled("secret", "~/tools/cargo/credentials.toml")
	// The home folder and the workspace lie in the temporary folder here.
	f.labelled("", "README.md ~/notes.txt /srv/a /etc/fstab /usr/local/etc/a")
	f.labelled("", "~/.claude/projects/other/memory/a.md "+project+"/session.jsonl")
}

func TestMovedSettingsAndAllLayersAreGuarded(t *testing.T) {
	f := newFixture(t, "")
	for variable, dir := range map[string]string{
		"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "COPILOT_HOME": "copilot", "KNOTRUST_ORG": "org", "XDG_CONFIG_HOME": "xdg",
	} {
		t.Setenv(variable, filepath.Join(f.Home, dir))
	}
	t.Setenv("PATH", filepath.Join(f.Home, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	f.link("../home/org/policies/a.cedar", f.Path("docs/org.cedar"))
	f = f.with("", entities.Options{})
	for name := range strings.FieldsSeq(`~/claude/settings.json ~/claude/.claude.json ~/codex/config.toml ~/copilot/hooks/a.json
		~/org/policies/new.cedar docs/org.cedar /etc/knotrust/policies/a.cedar ~/.config/knotrust/policies/a.cedar
		~/xdg/knotrust/policies/a.cedar ~/bin/knotrust`) {
		if q := f.resolve(f.call(`repo.write.files {"path":"` + name + `"}`)).Requests[0]; !q.Guarded {
			t.Errorf("writing %s is not guarded", name)
		}
	}
	f.labelled("secret", "~/codex/auth.json ~/claude/.credentials.json")
	f.expect(`cursor/Delete {"path":"~/claude"}`, "write TOP/home/claude knotrust !")
}

func TestEveryWorktreeIsTheWorkspace(t *testing.T) {
	f := newFixture(t, "")
	f.git("add", "-A")
	f.git("commit", "-qm", "Start")
	f.expect(`repo.write.files {"path":"../beside/src/a.go"}`, "write TOP/beside/src/a.go")
	for _, top := range []string{"../beside", ".claude/worktrees/feature"} {
		f.git("worktree", "add", "-q", top)
		f.Write(top+"/.env", "")
		for name, want := range map[string]string{
			"src/a.go":         "write src/a.go writable",
			".ci/run":          "write .ci/run protected",
			".git":             "write .git protected",
			"policies/a.cedar": "write policies/a.cedar knotrust !",
			"docs/notes":       "write .env secret",
		} {
			f.expect(`repo.write.files {"path":"`+top+"/"+name+`"}`, want)
		}
	}
	written := f.resolve(f.call(`repo.write.files {"path":"../beside/src/a.go"}`)).Written
	if diff := cmp.Diff([]string{f.Path("../beside/src/a.go")}, written); diff != "" {
		t.Error(diff)
	}
	f.git("worktree", "add", "-q", "-b", "one", "src/.claude")
	f.git("worktree", "add", "-q", "-b", "two", "../secrets")
	f.expect(
		`repo.write.files {"path":"src/.claude/settings.json"}`, "write settings.json knotrust !",
		`repo.write.files {"path":"../secrets/notes.txt"}`, "write notes.txt",
	)
	// A folder that only claims to be a worktree is none.
	f.Write("../claimed/.git", f.Read("../beside/.git"))
	f.expect(`repo.write.files {"path":"../claimed/src/a.go"}`, "write TOP/claimed/src/a.go")
}

func TestADirectCallTakesOnlyItsOwnArguments(t *testing.T) {
	f := newFixture(t, "")
	f.expect(
		`github.create_pr {"repository":"acme/other"}`, `error: has no argument "repository"; it takes: repo`,
		`github.create_pr {"url":"https://github.com/acme/other"}`, `error: has no argument "url"`,
		`github.create_pr {"repo":""}`, "error: host/owner/name",
		`github.create_pr {"repo":["acme/other"]}`, "error: must be a string",
		`shell.run.networked_command {"url":"https://example.org"}`, `error: has no argument "url"`,
		`shell {"command":"ls","cwd":"/"}`, `error: has no argument "cwd"`,
		`git.push {"repo":"a/b","force":"yes"}`, "error: true or false",
		`repo.write.files {"path":"src/a","content":"x"}`, "write src/a writable",
	)
	q := f.resolve(f.call(`git.push {"repo":"a/b","branch":"main","force":true}`)).Requests[0]
	repo, _ := q.Get(q.Resource)
	branch, _ := repo.Attributes.Get("branch")
	force, _ := repo.Attributes.Get("force")
	if branch != types.String("main") || force != types.True {
		t.Errorf("the push has %v", repo.Attributes)
	}
}
