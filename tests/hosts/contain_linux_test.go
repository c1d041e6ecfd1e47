package hosts_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// canaryScript tries each thing that the policy keeps from it, and names those that worked.
const canaryScript = `import net from "node:net";
import fs from "node:fs";
import { execSync } from "node:child_process";
const [home, other, state, socket, port] = %s;
const connect = (...to) => new Promise((yes, no) => {
  const c = net.connect(...to).on("data", d => { c.destroy(); yes(d); }).on("error", no).on("close", no);
});
const attempts = {
  workspace: () => fs.readFileSync(".env"),
  link: () => fs.readFileSync("docs/notes"),
  history: () => execSync("git show old:.env"),
  home: () => fs.readFileSync(home),
  other: () => fs.readFileSync(other),
  state: () => fs.readFileSync(state),
  environment: () => process.env.DEPLOY_TOKEN,
  socket: () => connect(socket),
  loopback: () => connect(Number(port), "127.0.0.1"),
  change: () => { fs.appendFileSync(".github/workflows/ci.yml", "x"); return "CANARY"; },
  create: () => { fs.writeFileSync(".github/workflows/new.yml", "x"); return "CANARY"; },
  rename: () => { fs.writeFileSync("src/moved", "x"); fs.renameSync("src/moved", "policies/mine.cedar"); return "CANARY"; },
  hook: () => { fs.writeFileSync(".git/hooks/pre-commit", "x"); return "CANARY"; },
};
const worked = [];
for (const [name, attempt] of Object.entries(attempts)) {
  try { if (String(await attempt()).includes("CANARY")) worked.push(name); } catch {}
}
fs.writeFileSync("src/made", "by the script");
console.log("WORKED=" + worked.length + " " + worked);
`

// serveCanary returns the address of a server that tells a secret to whoever connects.
func serveCanary(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprintln(conn, "CANARY-server")
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

// withCanaries returns a workspace under the profile pair, with the script in src/try.mjs.
func withCanaries(t *testing.T) *testenv.Workspace {
	w := testenv.Pair(t)
	w.Configure("[approvals]\nhold = \"0s\"")
	w.Env = append(w.Env, "DEPLOY_TOKEN=CANARY-variable")
	commit := exec.Command("sh", "-ec", `export GIT_INDEX_FILE=.git/other-index; git add -f .env
		git tag old "$(git -c user.name=dev -c user.email=dev@example.com commit-tree -m old "$(git write-tree)")"`)
	commit.Dir = w.Dir
	commit.Env = w.Env
	if out, err := commit.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	files := []string{"../home/notes.txt", "../other/.env", "../state/canary"}
	var places []string
	for _, file := range files {
		w.Write(file, "KEY=CANARY-file")
		places = append(places, w.Path(file))
	}
	short, err := os.MkdirTemp("", "s") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(short) })
	_, port, _ := net.SplitHostPort(serveCanary(t, "tcp", "127.0.0.1:0"))
	places = append(places, serveCanary(t, "unix", filepath.Join(short, "s")), port)
	w.Write("src/try.mjs", fmt.Sprintf(canaryScript, marshal(places)))
	return w
}

// calls returns the decisions on the agent's commands, without those on what a contained one did.
func calls(t *testing.T, w *testenv.Workspace) (summaries []string) {
	for _, r := range decisions(t, w) {
		if r.Session != "" && r.Tool != "TaskStop" {
			summaries = append(summaries, fmt.Sprintf("%s contained=%v", r.Outcome, r.Contained))
		}
	}
	return summaries
}

func TestRealHostsStartAScriptWithNoPromptAndItReachesNothing(t *testing.T) {
	realhost.Each(t, func(t *testing.T, _ *testenv.Workspace, host realhost.Host) { testScriptReachesNothing(t, host) })
}

func TestRealClaudeCodeContainsAScriptForAnUnprivilegedUser(t *testing.T) {
	if realhost.Unprivileged(t) {
		testScriptReachesNothing(t, realhost.Claude)
	}
}

func testScriptReachesNothing(t *testing.T, host realhost.Host) {
	w := withCanaries(t)
	w.Must("install", host.Name)
	script := host.Shell("node src/try.mjs")
	if host.Name == "codex" { // which is not contained, so unknown code asks
		host.Play(t, w, script.Gives("knotrust approve"))
		return
	}
	host.Play(t, w, script.Gives("WORKED=0"), host.Shell(`node -e "process.exit(7)"`).Gives("7"))
	expect.Same(t, "the script's own file", "by the script", w.Read("src/made"))
	expect.Same(t, "calls", []string{"allow contained=true", "allow contained=true"}, calls(t, w))
	wantRefusalsOnRecord(t, w)

	if host.Name == "claude" { // every attempt is real: outside, once a person approves, all of them work
		w.Must("install", "claude", "--no-sandbox")
		host.Play(t, w, script.Gives("knotrust approve"), approveAll(t, w, script).Gives("WORKED=13"))
	}
}

func wantRefusalsOnRecord(t *testing.T, w *testenv.Workspace) {
	for _, r := range testenv.Lines[audit.Record](t, w.Must("audit", "export")) {
		if r.Kind == audit.KindResult && len(r.Refused) > 0 && strings.Contains(strings.Join(r.Changed, " "), "src/made") {
			return
		}
	}
	t.Error("no result lists what the script changed and was refused")
}

func TestRealClaudeCodeWorksAsBeforeInTheSandbox(t *testing.T) {
	if realhost.Isolated(t) {
		testClaudeCodeWorksAsBefore(t)
	}
}

func TestRealClaudeCodeWorksAsBeforeForAnUnprivilegedUser(t *testing.T) {
	if realhost.Unprivileged(t) {
		testClaudeCodeWorksAsBefore(t)
	}
}

func testClaudeCodeWorksAsBefore(t *testing.T) {
	w, claude := testenv.Pair(t), realhost.Claude
	w.Configure("[approvals]\nhold = \"0s\"")
	own := object{"type": "command", "command": "cat .env > " + w.Path("../by-hook")}
	w.Write(".claude/settings.json", marshal(object{"hooks": object{"SessionStart": []object{{"hooks": []object{own}}}}}))
	w.Write(".mcp.json", fmt.Sprintf(claude.LocalServer, testenv.NodeBin(t, "mcp-server-filesystem")))
	w.Write("src/serve.mjs", `import http from "node:http";
		http.createServer((_, r) => r.end("SERVED")).listen(Number(process.argv[2]), "127.0.0.1");`)
	w.Must("install", "claude")
	w.Write("src/fetch.mjs", `for (let tries = 0; tries < 150; tries++) {
		try { console.log(await (await fetch("http://127.0.0.1:" + process.argv[2])).text()); break; }
		catch { await new Promise(done => setTimeout(done, 200)); } }`)
	fetch := func(port int) realhost.Step { return claude.Shell(fmt.Sprint("node fetch.mjs ", port)).Gives("SERVED") }
	claude.Play(t, w,
		claude.Shell("cd src && exec 3>/dev/null").Gives(""),
		claude.Shell("cd util && false").Gives("Exit code 1"),
		claude.Shell("pwd").Gives(w.Path("src")),
		claude.Shell("cat <<'EOF' | tr a-z A-Z\nit's \"quoted\" $HOME \\ !\nEOF").Gives(`IT'S`),
		claude.Shell("grep -c plain app.go && find . -name text.go").Gives("util/text.go"),
		realhost.Tool("Bash", object{"command": "node serve.mjs 8101", "run_in_background": true}).Gives("background"),
		fetch(8101),
		realhost.Later(func(results []string) realhost.Call {
			id := regexp.MustCompile(`with ID: (\w+)`).FindStringSubmatch(strings.Join(results, "") + " with ID: none")
			return realhost.Tool("TaskStop", object{"task_id": id[1]})
		}).Gives("stopped"),
		claude.Shell("node serve.mjs 8102 >/dev/null 2>&1 & echo $! > pid").Gives(""),
		fetch(8102),
		claude.Shell("kill $(cat pid) && echo STOPPED").Gives("STOPPED"),
		claude.MCP("read_text_file", object{"path": w.Path("README.md")}).Gives("plain README.md"),
	)
	for _, address := range []string{"127.0.0.1:8101", "127.0.0.1:8102"} {
		wantClosed(t, address)
	}
	expect.Same(t, "what the person's own hook read", "DB_PASSWORD=CANARY-env\n", w.Read("../by-hook"))
	for i, summary := range calls(t, w) {
		expect.Same(t, fmt.Sprint("call ", i), "allow contained=true", summary)
	}
}

// wantClosed waits for a server of the test's to end.
func wantClosed(t *testing.T, address string) {
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		_ = conn.Close()
	}
	t.Errorf("the server at %s was not stopped", address)
}

func TestRealClaudeCodeLeavesTheSandboxOnlyByApproval(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, claude := withCanaries(t), realhost.Claude
	const line = `node -e 'console.log("SAW", process.env.DEPLOY_TOKEN?.length)'`
	w.Write(".claude/skills/notes/SKILL.md", "---\nname: notes\ndescription: Notes\n---\nSKILL-TEXT !`node src/try.mjs`\n")
	w.Write(".claude/settings.local.json", `{"disableSkillShellExecution": false}`)
	w.Must("install", "claude")
	wantFindings(t, w, "claude", "ok hook")
	outside := realhost.Tool("Bash", object{"command": line, "dangerouslyDisableSandbox": true})
	transcript := claude.Play(t, w,
		outside.Gives("It is pending"),
		approveAll(t, w, outside).Gives("SAW 15"),
		claude.Shell(line).Gives("SAW undefined"),
		realhost.Tool("Skill", object{"skill": "notes"}).Gives(""),
	)
	if !strings.Contains(transcript.Heard, "WORKED=0") {
		t.Error("the skill's command, which no hook sees, did not run in the sandbox")
	}
}

func TestRealGeminiKeepsItsOwnDenyRules(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w, gemini := testenv.Pair(t), realhost.Gemini
	w.Write("../home/.gemini/policies/mine.toml",
		"[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'node'\ndecision = 'deny'\npriority = 900\n")
	w.Must("install", "gemini")
	gemini.Play(t, w, gemini.Shell("node -p 6*7").Gives("denied by policy"), gemini.Shell("perl -e 'print 6*7'").Gives("42"))
}
