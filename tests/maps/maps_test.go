// Package maps_test checks the built-in maps against real servers' tool lists,
// and through the binary under the starter policy.
package maps_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/testenv"
)

func lines(t *testing.T, name string) (all []string) {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			all = append(all, line)
		}
	}
	return all
}

// listed is a tool as its server lists it.
type listed struct {
	server, name string
	arguments    []string
}

func liveTools(t *testing.T, server string, args ...string) (tools []listed) {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: exec.Command(testenv.NodeBin(t, "mcp-server-"+server), args...)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		properties, _ := tool.InputSchema.(map[string]any)["properties"].(map[string]any)
		tools = append(tools, listed{server, tool.Name, slices.Collect(maps.Keys(properties))})
	}
	return tools
}

// named returns the arguments that a tool's description mentions.
func named(tool entities.Tool) []string {
	names := append(slices.Collect(maps.Keys(tool.Defaults)), tool.Dir)
	for _, e := range tool.Effects {
		names = slices.Concat(names, e.When, e.InURL, []string{e.Read, e.List, e.Write, e.Chdir, e.Patch, e.Fetch, e.Links, e.Shell, e.Script, e.Only, e.From})
		names = append(names, regexp.MustCompile(`\{\w+`).FindAllString(e.Repo+strings.Join(e.Run, " "), -1)...)
	}
	for i, name := range names {
		names[i] = regexp.MustCompile(`\w+`).FindString(name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func TestEveryToolIsAccountedFor(t *testing.T) {
	tools := slices.Concat(liveTools(t, "filesystem", t.TempDir()), liveTools(t, "memory"), liveTools(t, "everything"))
	for _, line := range lines(t, "testdata/tools.txt") {
		words := strings.Fields(line)
		tools = append(tools, listed{words[0], words[1], words[2:]})
	}
	if len(tools) < 116 {
		t.Errorf("the servers list only %d tools", len(tools))
	}
	r, err := entities.NewResolver(entities.Options{Workspace: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	reaches := regexp.MustCompile(`(?i)(path|paths|filename|filesToStage|url|workdir|command|destination)$`)
	for _, listing := range tools {
		m, _ := r.Map(listing.server)
		tool := m.Tools[listing.name]
		if !tool.Harmless && len(tool.Effects) == 0 {
			t.Errorf("%s/%s is not in its map", listing.server, listing.name)
		}
		names := named(tool)
		for _, name := range names {
			if !slices.Contains(listing.arguments, name) {
				t.Errorf("%s/%s has no argument %q", listing.server, listing.name, name)
			}
		}
		for _, name := range listing.arguments {
			if reaches.MatchString(name) && !slices.Contains(names, name) {
				t.Errorf("the map of %s/%s overlooks %q", listing.server, listing.name, name)
			}
		}
	}
}

func TestCallsUnderTheStarterPolicy(t *testing.T) {
	cases := lines(t, "testdata/calls.txt")
	var input strings.Builder
	for _, line := range cases {
		words := strings.SplitN(line, " ", 3)
		server, tool, _ := strings.Cut(words[1], "/")
		fmt.Fprintf(&input, `{"server":%q,"tool":%q,"arguments":%s}`+"\n", server, tool, words[2])
	}
	out := testenv.New(t).Pipe(input.String(), "check", "--json", "--calls", "-")
	results := testenv.Lines[struct {
		Outcome  string
		Requests json.RawMessage
	}](t, out.Stdout)
	if len(results) != len(cases) {
		t.Fatalf("%d results for %d calls: %s", len(results), len(cases), out.Stderr)
	}
	for i, got := range results {
		if want, _, _ := strings.Cut(cases[i], " "); got.Outcome != want && (want != "stop" || got.Outcome == "allow") {
			t.Errorf("%s\n got %s: %s", cases[i], got.Outcome, got.Requests)
		}
	}
}
