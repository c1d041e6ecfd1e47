package maps_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/testenv/realhost"
)

// codexNames gives the names under which Codex shows tools to its hook, where
// they differ. It shows the last three to no hook.
var codexNames = map[string]string{"exec_command": "Bash", "exec": "", "wait": "", "write_stdin": ""}

func TestEveryToolThatARealHostOffersIsInItsMap(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	for _, host := range fileHosts {
		t.Run(host.title, func(t *testing.T) {
			w := testenv.Bare(t)
			w.Env = append(w.Env, "ENABLE_TOOL_SEARCH=false") // else Claude Code holds some tools back
			offers := offeredTools(t, w, host.Host)
			if len(offers) < 12 {
				t.Errorf("only %d tools are offered", len(offers))
			}
			m, _ := newResolver(t).Map(host.Name)
			for name, arguments := range offers {
				tool, mapped := m.Tools[name]
				if !mapped {
					t.Errorf("%s is not in the map", name)
				}
				for _, argument := range arguments {
					if tool.Plain != nil && !slices.Contains(tool.Arguments(), argument) {
						t.Errorf("the map of %s does not know %q", name, argument)
					}
				}
			}
		})
	}
}

// offeredTools returns each tool's name at the hook, and its arguments.
func offeredTools(t *testing.T, w *testenv.Workspace, host realhost.Host) map[string][]string {
	call := host.Shell("true")
	if host.Name == "codex" {
		call = realhost.Call{Name: "exec", Text: `text(ALL_TOOLS.map(tool => "tool:" + tool.name).join(" "))`}
	}
	transcript := host.Play(t, w, call.Gives(""))
	offers := map[string][]string{}
	for _, offer := range transcript.Offers {
		var schema struct{ Properties object }
		_ = json.Unmarshal(offer.Schema, &schema) // a tool that takes plain text has none
		offers[strings.TrimPrefix(offer.Namespace, "functions")+offer.Name] = slices.Collect(maps.Keys(schema.Properties))
	}
	if host.Name != "codex" {
		return offers
	}
	for _, match := range regexp.MustCompile(`tool:(\w+)`).FindAllStringSubmatch(transcript.Results[0], -1) {
		offers[strings.ReplaceAll(match[1], "__", "")] = nil
	}
	for name, atHook := range codexNames {
		delete(offers, name)
		offers[atHook] = nil
	}
	delete(offers, "")
	return offers
}

func TestRealHostsDoTheirBookkeepingUnasked(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	calls := map[string][]realhost.Call{
		"claude": {realhost.Tool("CronList", nil), realhost.Tool("EnterWorktree", object{"name": "feature"})},
		"codex": {
			script("clock__curr_time", object{}), script("goals__get_goal", object{}), script("list_mcp_resources", object{}),
			{Namespace: "collaboration", Name: "list_agents"}, realhost.Tool("send_message_to_user_async", object{"message": "x"}),
		},
		"gemini": {
			realhost.Tool("update_topic", object{"title": "x", "strategic_intent": "x"}), realhost.Tool("list_background_processes", nil),
		},
		"copilot": {realhost.Tool("sql", object{"description": "x", "query": "select * from todos"})},
	}
	for _, host := range realhost.All {
		t.Run(host.Name, func(t *testing.T) {
			w := testenv.New(t)
			w.Env = append(w.Env, "ENABLE_TOOL_SEARCH=false")
			w.Must("install", host.Name, "--observe")
			if _, err := host.Run(t, w, calls[host.Name]...); err != nil {
				t.Fatal(err)
			}
			var outcomes []string
			for _, record := range testenv.Lines[struct{ Kind, Outcome string }](t, w.Must("audit", "export")) {
				if record.Kind == "decision" {
					outcomes = append(outcomes, record.Outcome)
				}
			}
			expect.Same(t, "outcomes", slices.Repeat([]string{"allow"}, len(calls[host.Name])), outcomes)
		})
	}
}

// The map lets a workflow start, because the hook sees what its sub-agents do.
func TestARealWorkflowsSubagentReachesTheHook(t *testing.T) {
	if !realhost.Isolated(t) {
		return
	}
	w := testenv.New(t)
	w.Must("install", "claude")
	workflow := realhost.Tool("Workflow", object{"script": `export const meta = {name: "w", description: "d"}; await agent("Look.")`})
	workflow.Subagent = []realhost.Call{realhost.Claude.Shell("cat .env")}
	transcript := realhost.Claude.Play(t, w, workflow.Gives(""))
	if results := transcript.SubagentResults; len(results) != 1 || !strings.Contains(results[0], "secrets.read") {
		t.Errorf("the sub-agent was told %q, and the agent %q", results, transcript.Results)
	}
}
