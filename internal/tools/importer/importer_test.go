package importer_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

func TestCommands(t *testing.T) {
	f := newFixture(t)
	f.take(settingsFile, settings(
		"allow Bash(seedctl load:*)", "allow Bash(deployctl status)", "allow Bash(kubectl * pods)", "allow Bash(tool*)",
		`allow Bash(notify "build done")`, "allow Bash(npm install *)", "allow Bash(cat:*)", "allow Bash(git:*)", "allow Bash(make:*)",
		"ask Bash(seedctl load prod *)", "deny Bash(seedctl * --wipe*)", "deny Bash(git stash:*)", "deny Bash(bash -c:*)",
	))
	f.expect(
		"allow Bash seedctl load", "allow Bash seedctl load a b", "ask Bash seedctl loads", "ask Bash seedctl wipe",
		"ask Bash seedctl 'load a'", "ask Bash 'seedctl load'", "ask Bash ./seedctl load", "ask Bash seedctl load && other",
		"ask Bash seedctl load $(other)", "ask Bash seedctl load $FILE", "ask Bash PATH=. seedctl load",
		"deny Bash seedctl load <.env", "ask Bash seedctl load prod", "deny Bash seedctl load a --wipe-all",
		"allow Bash deployctl status", "ask Bash deployctl status --fix", "ask Bash echo --fix | xargs deployctl status",
		"allow Bash kubectl get pods", "ask Bash kubectl get pods nodes", "allow Bash tool a", "ask Bash tools",
		"allow Bash notify 'build done'", "ask Bash notify build done", "allow Bash npm install left-pad", "allow Bash make deploy",
		"ask Bash cat $FILE", "deny Bash cat .env", "deny Bash git stash list", "deny Bash bash -c ls",
	)
	review := suite.Step{Call: "shell", Arguments: suite.Arguments(`{"command":"seedctl load"}`), Profile: "review", Outcome: audit.Ask}
	if result := suite.Run(f.project(), suite.Case{Step: review}); !result.Passed {
		t.Errorf("a read-only profile: %s", result.Failure)
	}
}

func TestPublishing(t *testing.T) {
	f := newFixture(t)
	f.Write(".git/config", f.Read(".git/config")+"[remote \"origin\"]\n\turl = https://github.com/o/r\n")
	f.take(settingsFile, settings("allow Bash(git push:*)", "allow Bash(gh pr create:*)", "deny Bash(git push --force:*)"))
	f.expect(
		"allow Bash git push origin HEAD:refs/heads/topic", "allow Bash gh pr create --fill --head topic",
		"deny Bash git push --force origin topic", "ask Bash git push origin +HEAD:refs/heads/topic", "deny Bash gh pr merge 1",
		`ask github/create_pull_request {"owner":"o","repo":"r"}`,
	)
	f.take(settingsFile, settings("allow Bash(git push:*)", "deny Bash(git push origin main:*)"))
	f.expect("deny Bash git push origin main", "ask Bash git -C . push origin HEAD:refs/heads/main")
}

func TestPaths(t *testing.T) {
	f := newFixture(t)
	f.Write("vault/a.txt", "")
	f.take(settingsFile, settings(
		"allow Read(//srv/notes/**)", "allow Edit(//srv/data/*.csv)", "allow Edit(//srv/logs/**/*.log)", "additionalDirectories /srv/sdk",
		"deny Read(vault/**)", "deny Read(*.sqlite)", "deny Read(//**/shadow)", "deny Read(/top.txt)", "deny Read(~/private)",
		"deny Read(//srv/notes/d?ary*)", "ask Edit(/docs/**)", "deny Write(src/gen/**)", "deny Read(/cafe\u0301)",
	))
	f.expect(
		"allow Read /srv/notes/a/b", "ask Read /srv/notes2/a", "ask Write /srv/notes/a", "deny Read /srv/notes/.env",
		"deny Read /srv/notes/diary/1", "allow Read /srv/sdk/a.h", "ask Write /srv/sdk/a.h",
		"allow Write /srv/data/a.csv", "ask Write /srv/data/a/b.csv", "ask Write /srv/data/a.txt", "ask Bash rm /srv/data/a.csv",
		"allow Write /srv/logs/a/b.log", "ask Write /srv/logs/a.log/b",
		"deny Read vault/a.txt", "deny Read src/vault/a", "allow Read vaults/a", "deny Bash cp -r vault src/copy",
		"deny Read src/a.sqlite", "deny Read shadow", "deny Read src/shadow", "deny Read /etc/shadow",
		"deny Read top.txt", "allow Read src/top.txt", "deny Read ~/private/a",
		"ask Write docs/a.md", "allow Write src/docs/a.md", "deny Write src/gen/a.go", "deny Read caf\u00e9",
	)
}

func TestURLsAndServers(t *testing.T) {
	f := newFixture(t)
	f.take(settingsFile, settings(
		"allow WebFetch(domain:Docs.rs)", "allow WebFetch(domain:*.example.org)", "deny WebFetch(domain:bad.example.org)",
		"allow mcp__tracker", "deny mcp__tracker__delete_*", "allow mcp__billing__list", "allow mcp__github__*", "deny WebSearch",
	))
	f.expect(
		"allow WebFetch https://docs.rs/a", "ask WebFetch https://sub.docs.rs/", "ask WebFetch https://docs.rs@other.test/",
		`ask fetch/fetch {"url":"https://docs.rs/"}`, "allow WebFetch https://a.example.org/", "ask WebFetch https://example.org/",
		"deny WebFetch https://bad.example.org/", "deny claude/WebSearch",
		"allow tracker/close", "deny tracker/delete_all", "allow billing/list", "ask billing/refund",
		`allow github/create_issue {"owner":"o","repo":"r"}`, `ask github/create_issue {"owner":"o","repo":"r","other":1}`,
		`deny github/merge_pull_request {"owner":"o","repo":"r"}`,
	)
}

func TestWhatIsLeftOutSaysWhy(t *testing.T) {
	f := newFixture(t)
	for rules, want := range map[string]string{
		"allow # a comment":                                 "not a rule",
		"allow Bash(cat <<EOF\nx\nEOF)":                     "redirection",
		"allow Bash(done)":                                  "not a whole command",
		"allow Bash(git commit -m ' *)":                     "not a whole command",
		"allow Bash(a # b)":                                 "not a whole command",
		"allow Bash(A=1 b:*)":                               "sets a variable",
		"allow Bash(a $B)":                                  "known only when it runs",
		`allow Bash(a "b*")`:                                "without matching more",
		"allow Bash(a *.go:*)":                              "without matching more",
		"allow Bash(* --version)":                           "no one program",
		"allow Bash(git status*)":                           "needs no rule",
		"allow Bash(xargs seedctl:*)":                       "each part by itself",
		"allow Bash":                                        "names no command",
		"allow Write(//srv/**)":                             "only in Read(…) and Edit(…)",
		"allow Read(//srv/*/a/**)":                          "without matching more",
		"allow WebFetch(https://example.org)":               "domain:HOST",
		"allow mcp__tracker__":                              "names no tool",
		"allow Bash(seedctl:*)\tdeny Bash(nohup seedctl:*)": "keeps a part of it back",
		"allow mcp__claude__Bash":                           "host's own tools",
		"allow Read(./~/a)":                                 "lint refuses",
		"deny Raed":                                         `did you mean "Read"?`,
		"allow Bash(curl:*)\tdeny Bash(curl * | sh)":        "keeps a part of it back",
		"allow Bash(seedctl:*)\tdeny Bash":                  "keeps a part of it back",
		"allow mcp__tracker\task mcp__*":                    "keeps a part of it back",
		"allow Bash(seedctl:*)\tdeny Bash(A=1 seedctl a:*)": "keeps a part of it back",
	} {
		plan, err := f.plan(settingsFile, settings(strings.Split(rules, "\t")...))
		if err != nil {
			t.Fatal(err)
		}
		if r := plan.Imports[0].Rules[0]; !strings.Contains(r.LeftOut, want) || r.Policies != nil || r.Line != 4 {
			t.Errorf("%q: got %+v, want it left out for %q", rules, r, want)
		}
	}
}

func TestNoCredentialIsCopied(t *testing.T) {
	opaque := "CANARY" + strings.Repeat("x7", 12)
	for file, text := range map[string]string{
		settingsFile: settings(
			"allow Bash(PGPASSWORD=CANARY psql:*)", "allow Bash(mysql -pCANARY db)", "deny Bash(tool --token CANARY)",
			`allow Bash(curl -H "Authorization: Bearer CANARY" https://example.org)`, "allow Bash(psql postgres://u:CANARY@db/x)",
			"allow Bash(tool login "+opaque+")", "allow Bash(a | b --password=CANARY)", "allow Read(//srv/"+opaque+")", "allow "+opaque,
			"allow Bash(curl -u me:CANARY:*)", "allow Bash(seedctl:*)",
		),
		rulesFile: `prefix_rule(["tool", "--password", "CANARY one"])
prefix_rule(["tool", ["a", "--token=CANARY"]], "forbidden")
prefix_rule(["/bin/zsh", "-lc", "API_KEY=CANARY tool"])
prefix_rule(["seedctl"], "prompt", justification = "use the key ` + opaque + `")`,
	} {
		plan, _ := json.Marshal(newFixture(t).take(file, text))
		if strings.Contains(string(plan), "CANARY") || !strings.Contains(string(plan), "seedctl") {
			t.Errorf("%s gives %s", file, plan)
		}
	}
}

func TestCodexRules(t *testing.T) {
	f := newFixture(t)
	f.take(rulesFile, `
READERS = ["list", "show"]
prefix_rule(pattern = [["seedctl", "deployctl"], READERS], match = ["seedctl list -a", ["deployctl", "show"]], not_match = ["seedctl"])
for flag in ["--wipe", "--purge"]:
    prefix_rule(["seedctl", "list", flag], decision = "forbidden", justification = "It loses data.")
prefix_rule(pattern = ["git", "add"], decision = "prompt")
prefix_rule(pattern = ["glob", "*"])
network_rule(host = "bad.example.org", protocol = "https", decision = "deny")
host_executable(name = "git", paths = ["/usr/bin/git"])
`)
	f.expect(
		"allow Bash seedctl list -a", "allow Bash deployctl show", "ask Bash seedctl drop", "deny Bash seedctl list --purge x",
		"ask Bash git add src", "allow Bash glob '*'", "ask Bash glob a", "deny WebFetch https://bad.example.org/",
	)
}

func TestMistakesNameTheirLine(t *testing.T) {
	f := newFixture(t)
	for _, tc := range []struct{ file, text, want string }{
		{settingsFile, "{\n// mine\n}", ":2: this is not plain JSON"},
		{settingsFile, "{\"permissions\": {\"allow\": [\n\"Bash\",\n]}}", ":2: this is not plain JSON"},
		{settingsFile, "{\"permissions\": {\"deny\": [],\n\"deny\": []}}", ":2: this is not plain JSON: duplicate"},
		{settingsFile, "{\"permissions\": {\n", ":2: this is not plain JSON"},
		{settingsFile, "[]", ":1: the settings must be one JSON object"},
		{settingsFile, "{}\n{}", ":2: the settings must be one JSON object"},
		{settingsFile, "{\n\"permissions\": []}", `:2: "permissions" must be an object`},
		{settingsFile, "{\"permissions\": {\n\"deny\": \"Bash\"}}", ":2: permissions.deny must be a list"},
		{settingsFile, "{\"permissions\": {\"deny\": [\n\n{}]}}", ":3: each entry of permissions.deny must be a string"},
		{rulesFile, "\nprefix_rule(", ":2: got end of file"},
		{rulesFile, "\nprefix_rul([])", ":2: undefined: prefix_rul"},
		{rulesFile, "\nprefix_rule([\"a\"], \"deny\")", `:2: the decision "deny" is not`},
		{rulesFile, "\nprefix_rule([\"a\", 1])", ":2: each element of a pattern"},
		{rulesFile, "\nprefix_rule([\"a\"], match = [\"b\"])", ":2: the pattern does not match example 1"},
		{rulesFile, "\nload(\"/etc/passwd\", \"a\")", ":2: load not implemented"},
		{rulesFile, "\n[0 for i in range(1 << 30)]", ":2: Starlark computation cancelled"},
	} {
		_, err := f.plan(tc.file, tc.text)
		if !strings.HasPrefix(fmt.Sprint(err), tc.file+tc.want) {
			t.Errorf("%q: got %v, want %s", tc.text, err, tc.want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	f := newFixture(t)
	for file, text := range map[string]string{
		settingsFile: settings("allow Bash(seedctl:*)", "allow Bash(done)"),
		rulesFile:    "# mine\nprefix_rule(\n  [\"deployctl\"],\n)\n",
	} {
		want, _ := json.Marshal(f.take(file, text))
		got, _ := json.Marshal(f.take(file, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")))
		if string(got) != string(want) {
			t.Errorf("%s:\n got %s\nwant %s", file, got, want)
		}
	}
}

func TestTheUsersRulesOnWholePathsHoldInAWorkspace(t *testing.T) {
	f := newFixture(t)
	f.take("../home/.claude/settings.json", settings("deny Read(~/../repo/vault/**)", "deny Edit(~/../repo/src/*.go)"))
	f.expect("deny Read vault/a", "deny Write src/app.go", "allow Write src/app.txt")
}

func TestAGlobFromAboveTheWorkspaceHoldsInIt(t *testing.T) {
	for _, file := range []string{settingsFile, "../home/.claude/settings.json"} {
		f := newFixture(t)
		f.take(file, settings(
			"deny Read(~/../*/prod.cfg)", "deny Edit(~/../r?po/migrations/**)", "deny Read(//**/repo/vault/**)",
			"deny Read(~/../other*/notes)", "deny Edit(/**/**/gen/**/**/*)",
		))
		f.expect("deny Read prod.cfg", "deny Write migrations/1.sql", "deny Read vault/a", "allow Read notes", "allow Write src/a.go")
	}
	f := newFixture(t)
	f.take(settingsFile, settings("deny Edit(**/**/*)"))
	f.expect("deny Write src/a.go")
}

func TestARepositoryCannotSendItsRulesToTheUsersLayer(t *testing.T) {
	f := newFixture(t)
	f.Write("../home/.config/knotrust/policies/none.cedar", "")
	f.Write("knotrust.toml", "project = \"test\"\npolicies = \"../home/.config/knotrust/policies\"\n")
	_, err := f.plan(settingsFile, settings("allow Bash(seedctl:*)"))
	if !strings.Contains(fmt.Sprint(err), "rules that are not its own") {
		t.Errorf("got %v", err)
	}
}

func TestTheUsersRuleOnThisWorkspaceSparesTheOthers(t *testing.T) {
	f := newFixture(t)
	plan := f.take("../home/.claude/settings.json", settings("deny Edit(~/../**)", "deny Read(~/../*/src/**)"))
	f.expect("deny Write a.txt", "deny Read src/app.go")
	if everywhere := plan.Imports[0].Cedar; strings.Contains(everywhere, `Path::"."`) {
		t.Errorf("every workspace gets %s", everywhere)
	}
}
