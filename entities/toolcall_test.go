package entities_test

import (
	"strings"
	"testing"
)

func TestUnknownArgumentsLeaveACallUnmapped(t *testing.T) {
	newFixture(t, `
[maps.mine.tools]
open.effects = [{ read = "path" }]
closed = { effects = [{ read = "path", when = ["!skip"] }], plain = ["depth"], decimals = ["rate.low"] }
[maps.filesystem.tools]
read_file.effects = [{ read = "path" }]
read_text_file.plain = ["encoding"]
read_media_file.decimals = ["scale"]
[maps.claude.tools.Bash]
inert = ["timeout"]`).expect(
		`mine/open {"path":"go.mod","other":1}`, "read go.mod",
		`mine/closed {"path":"go.mod","depth":1,"skip":false,"rate":{},"other":null}`, "read go.mod",
		`mine/closed {"path":"go.mod","other":1}`, "unmapped; read go.mod",
		`filesystem/read_file {"path":"go.mod","other":1}`, "read go.mod",
		`filesystem/read_text_file {"path":"go.mod","head":1,"encoding":"utf8"}`, "read go.mod",
		`filesystem/read_media_file {"path":"go.mod","scale":1}`, "read go.mod",
		`filesystem/read_media_file {"path":"go.mod","other":1}`, "unmapped; read go.mod",
		`claude/Bash {"command":"true","description":"x"}`, "shell.run.local true",
	)
}

func TestAnUnmappedCallSaysWhy(t *testing.T) {
	f := newFixture(t, "")
	for call, want := range map[string]string{
		`filesystem/raed_file {"path":"a"}`:             `no tool "raed_file"; did you mean "read_file"?`,
		`filesystem/read_file {"path":"a","haed":1}`:    `argument "haed"; did you mean "head"?`,
		`git/git_commit {"repo_path":".","other":true}`: `does not know the argument "repo_path"`,
		`nobody/tool {}`: `no map`,
	} {
		if why := f.resolve(f.call(call)).Requests[0].Why; !strings.Contains(why, want) {
			t.Errorf("%s: got %q, want %q", call, why, want)
		}
	}
}

func TestACallThatFitsANamesakeIsJudgedBothWays(t *testing.T) {
	newFixture(t, "").expect(
		`git/git_status {"repo_path":"src"}`, "shell.run.local git status; read .; read src writable",
		`git-reference/git_status {"repo_path":"src"}`, "shell.run.local git status; read src writable",
	)
}

func TestSpellingsThatHostsResolve(t *testing.T) {
	f := newFixture(t, "")
	f.Write("@types/a.ts", "")
	f.Write("my notes/.gitkeep", "")
	f.Write("%2eenv", "")
	f.link("decoy", "%2eenv")
	f.expect(
		`gemini/read_file {"file_path":"%2eenv"}`, "read %2eenv; "+readsEnv,
		`gemini/read_file {"file_path":"%252eenv"}`, "read %252eenv; read %2eenv; "+readsEnv,
		`gemini/read_file {"file_path":"decoy"}`, "read %2eenv; "+readsEnv,
		`gemini/read_file {"file_path":"100%"}`, "read 100%",
		`gemini/read_file {"file_path":"a%00"}`, "error: NUL",
		`gemini/read_file {"file_path":"@go.mod"}`, "read @go.mod; read go.mod",
		`gemini/write_file {"file_path":"@types/b.ts"}`, "write @types/b.ts",
		`gemini/replace {"file_path":"ci.yml","old_string":"0"}`, "error: would look for one elsewhere",
		`gemini/replace {"file_path":"new.txt","old_string":""}`, "write new.txt; read new.txt",
		`gemini/replace {"file_path":"go.mod","old_string":"0"}`, "write go.mod; read go.mod",
		`claude/Grep {"path":"\ufeff go.mod"}`, "read \uFEFF go.mod; read go.mod",
		`copilot/grep {"paths":[".env  go.mod"]}`, "read .env  go.mod; "+readsEnv+"; read go.mod",
		`copilot/grep {"paths":"my notes"}`, "read my notes",
	)
}
