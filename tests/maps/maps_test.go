// Package maps_test checks the built-in maps against real servers' tool lists
// and real hosts, and through the binary under the starter policy.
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
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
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
	command := exec.Command(testenv.NodeBin(t, "mcp-server-"+server), args...)
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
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

func newResolver(t *testing.T) *entities.Resolver {
	r, err := entities.NewResolver(entities.Options{Workspace: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// reaching matches the names of arguments that may lead to a file, a program or a host.
var reaching = regexp.MustCompile(`(?i)(path|paths|filename|filesToStage|url|workdir|cwd|command|destination)$`)

// remotePaths matches the arguments of that kind that name something in a hosted service.
var remotePaths = regexp.MustCompile(`^(github|sentry|supabase)/|^serena/\w+ \w*name_path$`)

func TestEveryToolIsAccountedFor(t *testing.T) {
	tools := slices.Concat(liveTools(t, "filesystem", t.TempDir()), liveTools(t, "memory"), liveTools(t, "everything"))
	for _, line := range lines(t, "testdata/tools.txt") {
		words := strings.Fields(line)
		tools = append(tools, listed{words[0], words[1], words[2:]})
	}
	if len(tools) < 400 {
		t.Errorf("the servers list only %d tools", len(tools))
	}
	// Two servers may share a map, and a tool.
	arguments := map[string][]string{}
	for _, listing := range tools {
		name := listing.server + "/" + listing.name
		arguments[name] = append(arguments[name], listing.arguments...)
	}
	r := newResolver(t)
	for name, listed := range arguments {
		server, toolName, _ := strings.Cut(name, "/")
		m, _ := r.Map(server)
		tool := m.Tools[toolName]
		if server == "everything" && tool.Harmless {
			continue
		}
		if !tool.Harmless && len(tool.Effects) == 0 || tool.Plain == nil {
			t.Errorf("%s is not in its map, or lacks a list of plain arguments", name)
			continue
		}
		known := tool.Arguments()
		tool.Plain = nil
		judged := tool.Arguments()
		for _, argument := range judged {
			if !slices.Contains(listed, argument) {
				t.Errorf("%s has no argument %q", name, argument)
			}
		}
		for _, argument := range listed {
			mustBeJudged := reaching.MatchString(argument) && !remotePaths.MatchString(name+" "+argument)
			if !slices.Contains(known, argument) || mustBeJudged && !slices.Contains(judged, argument) {
				t.Errorf("the map of %s overlooks %q", name, argument)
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
		want, _, _ := strings.Cut(cases[i], " ")
		if got.Outcome != want && (want != "stop" || got.Outcome == "allow") {
			t.Errorf("%s\n got %s: %s", cases[i], got.Outcome, got.Requests)
		}
	}
}
