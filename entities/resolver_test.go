package entities_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
)

func TestDirectCalls(t *testing.T) {
	f := newFixture(t, "")
	f.Write(".git/config", "[remote \"origin\"]\n\turl = git@example.org:Acme/site.git\n")
	f.expect(
		`secrets.read {"path":".env"}`, readsEnv,
		`secrets.read {"path":"README.md"}`, "secrets.read README.md; read README.md",
		`shell.run.tests {"command_class":"test"}`, "shell.run.tests test",
		`shell.run.networked_command`, "shell.run.networked_command network",
		`net.fetch {"url":"https://u:CANARY@Example.org/a?token=CANARY"}`, "net.fetch https://example.org:443/a",
		`net.fetch {"url":"file://TOP/repo/%2eenv"}`, readsEnv+"; net.fetch file://TOP/repo/.env",
		`net.fetch {"url":"https://a.org\\@b.org"}`, "net.fetch unknown://:0/; shell.run.other net.fetch",
		`github.create_pr {"repo":"Acme/Site"}`, "github.create_pr github.com/acme/site",
		`git.push {"repo":"gitlab.com/a/b/c"}`, "git.push gitlab.com/a/b/c",
		`github.merge_pr`, "github.merge_pr example.org/acme/site",
		`git.push {"repo":"https://u:p@github.com/a/b"}`, "error: host/owner/name",
		`shell.run.tests`, `error: needs the argument "command_class"`,
		`repo.read.files {"path":7}`, "error: must be a string",
		`repo.read.file {"path":"x"}`, `error: did you mean "repo.read.files"`,
		`shell`, `error: needs the argument "command"`,
	)
}

func TestMethods(t *testing.T) {
	f := newFixture(t, "")
	for _, tc := range [][3]string{
		{"resources/read", `{"uri":"demo://a"}`, "resources.read s/demo://a"},
		{"resources/subscribe", `{"uri":"file://TOP/repo/.env"}`, "resources.read s/file://TOP/repo/.env; " + readsEnv},
		{
			"resources/read", `{"uri":"FILE://localhostTOP/repo/docs/%6eotes"}`,
			"resources.read s/FILE://localhostTOP/repo/docs/%6eotes; " + readsEnv,
		},
		{"resources/read", `{"uri":"file://.env"}`, "resources.read s/file://.env; " + readsEnv + "; read /"},
		{"resources/read", `{"uri":"postgres://u:CANARY@db/t"}`, "resources.read s/postgres://u:[redacted]@db/t"},
		{"resources/read", `{}`, `error: resources/read needs the argument "uri"`},
		{"prompts/get", `{"name":"review"}`, "prompts.get s/review"},
		{"sampling/createMessage", `{"messages":[]}`, "sampling.create s"},
		{"tools/list", `{}`, `error: knotrust cannot judge the method "tools/list"`},
	} {
		call := f.call("s/" + tc[0] + " " + tc[1])
		call.Method = true
		if got := f.summary(call); got != tc[2] {
			t.Errorf("%s %s\n got: %s\nwant: %s", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestDomains(t *testing.T) {
	f := newFixture(t, "")
	for url, want := range map[string]bool{
		"https://API.example.org/x": true, "example.org": true, "https://example.org./": true, "https://ｅxample.org": true,
		"https://badexample.org": false, "https://example.org@other.test": false, "https://example.org.other.test": false,
		"https://other.test#@example.org": false, `https://other.test\.example.org`: false, "javascript:1@example.org/;x()": false,
	} {
		q := f.resolve(f.call(fmt.Sprintf(`net.fetch {"url":%q}`, url))).Requests[0]
		if entity, _ := q.Get(q.Resource); entity.Parents.Contains(types.NewEntityUID("Domain", "example.org")) != want {
			t.Errorf("%s in example.org: want %v", url, want)
		}
	}
}

func TestPatches(t *testing.T) {
	call := func(body string) string {
		return fmt.Sprintf(`codex/apply_patch {"command":%q}`, "*** Begin Patch\n"+body+"\n*** End Patch")
	}
	newFixture(t, "").expect(
		call("*** Add File: src/a.go\n+*** Add File: .env"), "write src/a.go writable",
		call("*** Update File: src/app.go\r\n@@\r\n-a\r\n+b\r\n*** Delete File: Makefile\r"),
		"write src/app.go writable; read src/app.go writable; write Makefile",
		call("*** Update File: src/app.go\n*** Move to: docs/wf/x.yml"),
		"write src/app.go writable; read src/app.go writable; write .github/workflows/x.yml protected",
		call("*** Update File: .env\n*** Move to: src/e"), "write .env secret; "+readsEnv+"; write src/e writable",
		call("*** Add File: src/a\n+x\n\u00a0 *** Add File: knotrust.toml "), "write src/a writable; write knotrust.toml knotrust !",
		call("*** Add File: src/a\n*** Copy File: .env"), "unmapped; write src/a writable",
		call("--- a/.env\n+++ b/.env"), "unmapped",
	)
}

func TestOwnMaps(t *testing.T) {
	newFixture(t, `
[maps.files]
extends = "filesystem"
tools.write_file.effects = [{ ask = "no writing here" }]
tools.read_file.decimals = ["head"]

[maps.ci.tools]
ping.harmless = true
upload.effects = [{ read = "files[].path" }, { action = "remote.write", when = ["mode=send|sync", "!dry"] }]
`).expect(
		`files/read_file {"path":".env"}`, readsEnv,
		`files/write_file {"path":"src/a"}`, "unmapped",
		`filesystem/write_file {"path":"src/a"}`, "write src/a writable",
		`ci/ping`, "",
		`ci/other`, "unmapped",
		`nobody/read_file {"path":"README.md"}`, "unmapped",
		`ci/upload {"files":[{"path":"go.mod"},{"path":".env"}]}`, "read go.mod; "+readsEnv,
		`ci/upload {"files":[{"path":"go.mod"},{"name":".env"}]}`, "unmapped; read go.mod",
		`ci/upload {"files":[{"PATH":".env"}]}`, "error: must be spelled",
		`ci/upload {"files":[{"path":"go.mod"}],"mode":"sync","dry":false}`, "remote.write ci; read go.mod",
		`ci/upload {"files":[{"path":"go.mod"}],"mode":"sync","dry":true}`, "read go.mod",
		`ci/upload {"files":[{"path":"go.mod"}],"mode":"sync","dry":"false"}`, "unmapped; read go.mod",
	)
}

func TestGitHubArgumentsStayInTheirRepository(t *testing.T) {
	newFixture(t, "").expect(
		`github/get_file_contents {"owner":"Acme","repo":"site","path":"a..b/c.md"}`, "remote.read github.com/acme/site",
		`github/get_file_contents {"owner":"acme","repo":"site","path":"../../other/contents/x"}`, "error: out of the repository",
		`github/create_or_update_file {"owner":"acme","repo":"site","path":"%2E%2e/pulls/7/merge"}`, "error: out of the repository",
		`github/create_pull_request {"owner":"acme","repo":"site/../other"}`, "error: plain name",
		`github/create_pull_request {"owner":"acme"}`, `error: "repo" must be a plain name`,
	)
}

func TestConfigMistakes(t *testing.T) {
	var config entities.Config
	if _, err := toml.Decode(`
[labels]
a = ["src/[", "../x"]
knotrust = ["!knotrust.toml"]
[maps.m]
extends = "filesytem"
[maps.m.tools.t]
inert = ["note"]
effects = [{ read = "a", write = "b" }, { action = "secrets.read" }, { action = "git.push" },
  { fetch = "u", tree = true }, { read = "note" }, { run = ["{a"] }]
`, &config); err != nil {
		t.Fatal(err)
	}
	var got []string
	config.Check(func(_ []string, problem string) { got = append(got, problem) })
	want := []string{
		`labels.a: "src/[" is not a valid glob`,
		`labels.a: "../x" has ".." in it; write an absolute path, or one that starts with "~/"`,
		`labels.knotrust: self-protection can be widened, but has no exceptions`,
		`maps.m.extends: there is no built-in map named "filesytem"; did you mean "filesystem"?`,
		`maps.m.tools.t.effects: effect 1: give exactly one of ` +
			`read, list, write, chdir, patch, fetch, links, shell, script, run, action and ask`,
		`maps.m.tools.t.effects: effect 2: action must be one of remote.read, remote.write, git.push, github.create_pr, github.merge_pr`,
		`maps.m.tools.t.effects: effect 3: git.push needs a repo`,
		`maps.m.tools.t.effects: effect 4: tree, search, glob and no_follow go with read, list or write`,
		`maps.m.tools.t.effects: effect 5: "note" has an effect, so it cannot be inert`,
		`maps.m.tools.t.effects: effect 6: "{a" may hold one {argument}`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := entities.NewResolver(entities.Options{Config: config, Workspace: t.TempDir()}); err == nil || err.Error() != want[0] {
		t.Errorf("NewResolver: %v", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	f := newFixture(t, "")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			f.expect(`filesystem/read_file {"path":"docs/notes"}`, readsEnv, `claude/Grep {"pattern":"x"}`, "read .")
		})
	}
	group.Wait()
}

func BenchmarkResolve(b *testing.B) {
	f := newFixture(b, "")
	for _, text := range []string{
		`everything/echo {"message":"hello"}`, `filesystem/read_file {"path":"src/app.go"}`,
		`filesystem/write_file {"path":"src/app.go","content":"x"}`,
	} {
		call := f.call(text)
		call.Rewrite = true
		b.Run(strings.ReplaceAll(call.Tool, "_file", ""), func(b *testing.B) {
			for b.Loop() {
				f.resolve(call)
			}
		})
	}
}

func BenchmarkFirstCall(b *testing.B) {
	f := newFixture(b, "")
	options := entities.Options{Workspace: f.Dir, Home: f.Home, State: f.State}
	if _, err := toml.Decode(starter.Config("test", nil), &options.Config); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		r, err := entities.NewResolver(options)
		if err != nil {
			b.Fatal(err)
		}
		fixture{f.Workspace, r}.resolve(f.call(`claude/Read {"file_path":"README.md"}`))
	}
}
