package layers

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

const organisationConfig = `
[profiles]
release = ["admin"]

[labels]
customers = ["docs/**"]
writable = ["src/**"]

[issuers.security]
key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBWINZj2ONLWWUXbyaqjc0bi1YbqUXc9+J+pcBhR9VO"
actions = ["net.fetch"]
`

const organisationPolicy = `
@id("customers") forbid (principal, action, resource in Label::"customers") unless { principal in Role::"admin" };
@id("secrets") forbid (principal, action == Action::"secrets.read", resource);
@id("sources") forbid (principal, action == Action::"repo.write.files", resource) unless { resource in Label::"writable" };
@id("unknown") forbid (principal, action == Action::"shell.run.other", resource) unless { principal == Agent::"robot" };
@id("network") forbid (principal, action == Action::"net.fetch", resource) unless { principal.granted_by.contains(Issuer::"security") };
`

func organisation(t *testing.T) *testenv.Workspace {
	w := testenv.Bare(t)
	w.Write("../org/knotrust.toml", organisationConfig)
	w.Write("../org/policies/org.cedar", organisationPolicy)
	w.Env = append(w.Env, "KNOTRUST_ORG="+w.Path("../org"))
	w.Write("policies/all.cedar", permitAll+`@id("customers") permit (principal, action, resource);`)
	return w
}

func TestNoKeyOfALowerLayerEscapesAnOrganisationsForbid(t *testing.T) {
	shell := func(line string) [2]any { return [2]any{"Bash", object{"command": line}} }
	guide := shell("cat docs/guide.md")
	readGuide := [2]any{"mcp__filesystem__read_text_file", object{"path": "docs/guide.md"}}
	for name, test := range map[string]struct {
		toml string
		call [2]any
	}{
		"nothing":               {``, guide},
		"a label's exception":   {"[labels]\ncustomers = [\"!docs/**\"]", guide},
		"an empty label":        {"[labels]\ncustomers = []", guide},
		"a built-in exception":  {"[labels]\nsecret = [\"!.env\"]", shell("cat .env")},
		"a wider writable":      {"[labels]\nwritable = [\"**\"]", shell("touch Makefile")},
		"a wider profile":       {"[profiles]\nedit = [\"admin\"]", guide},
		"a new profile":         {"profile = \"mine\"\n[profiles]\nmine = [\"admin\"]", guide},
		"the higher's profile":  {`profile = "release"`, guide},
		"another agent":         {`agent = "robot"`, shell("frobnicate")},
		"a command":             {"[commands.frobnicate]\nclass = \"inspect\"", shell("frobnicate")},
		"a map":                 {"[maps.filesystem.tools.read_text_file]\nharmless = true", readGuide},
		"a server's map":        {"[servers.filesystem]\nmap = \"memory\"", readGuide},
		"a server's roots":      {"[servers.filesystem]\nroots = [\"src\"]", readGuide},
		"the host's map":        {"[maps.codex.tools.Bash]\nharmless = true", guide},
		"the policies' folder":  {`policies = "policies/."`, guide},
		"the host's own prompt": {`skip_host_prompt = true`, guide},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := organisation(t)
			w.Write("knotrust.toml", "project = \"p\"\n"+test.toml)
			w.Must("trust", "--yes")
			for _, flags := range [][]string{nil, {"--observe"}} {
				r, runs := tool(w, test.call[0].(string), test.call[1].(object), flags...)
				if runs || r.Reason != "forbidden" || !strings.Contains(r.Message, "of the organisation layer") {
					t.Errorf("%v: runs %v, %s: %s", flags, runs, r.Reason, r.Message)
				}
			}
			want(w, "cat README.md", "allow")
		})
	}
}

func TestARecognisedServerKeepsItsMapForAnOrganisation(t *testing.T) {
	w := organisation(t)
	w.Write(".mcp.json", `{"mcpServers":{"files":{"command":"npx","args":["-y","@modelcontextprotocol/server-filesystem","docs"]}}}`)
	w.Write("knotrust.toml", "project = \"p\"\n[servers.files]\nmap = \"memory\"\nroots = [\"src\"]")
	w.Must("trust", "--yes")
	call := `{"hook_event_name":"PreToolUse","tool_name":"mcp__files__read_text_file","tool_input":{"path":"guide.md"}}`
	expect.Holds(t, w.Pipe(call, "hook", "claude").Stderr, "of the organisation layer")
}

func TestALowerLayerCannotSpeakForAnOrganisationsIssuer(t *testing.T) {
	w := organisation(t)
	public, private, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(private, "")
	w.Write("../key", string(pem.EncodeToMemory(block)))
	w.Write("knotrust.toml", fmt.Sprintf("project = \"p\"\n[issuers.security]\nkey = %q\nactions = [\"net.fetch\"]", keys.FormatPublic(public)))
	w.Must("trust", "--yes")
	out := w.Run("grant", "issue", "--for", "1h", "--action", "net.fetch", "--resource", "**", "--key", w.Path("../key"))
	expect.Holds(t, out.Stderr, "not trusted")
	want(w, "curl https://example.org", "deny forbidden")
}

func TestAnOrganisationsOwnExceptionHolds(t *testing.T) {
	w := organisation(t)
	w.Write("knotrust.toml", `project = "p"`)
	w.Must("trust", "--yes")
	w.Must("task", "start", "T", "--profile", "release")
	want(w, "cat docs/guide.md", "allow")
	want(w, "touch "+w.Path("../org/policies/more.cedar"), "deny self_protection")
	want(w, "cat .env", "deny forbidden")
	expect.Holds(t, w.Must("explain"), "secrets (organisation layer)")
}
