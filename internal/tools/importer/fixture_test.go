package importer_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/importer"
	"github.com/knotrust/knotrust/internal/tools/lint"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

const (
	settingsFile = ".claude/settings.json"
	rulesFile    = ".codex/rules/default.rules"
)

// fixture is a repository with the starter policy, under the profile pair.
type fixture struct{ *testenv.Workspace }

func newFixture(t *testing.T) fixture {
	w := testenv.Bare(t)
	t.Setenv("HOME", w.Home)
	t.Setenv("KNOTRUST_HOME", w.State)
	for _, name := range []string{"XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "KNOTRUST_ORG"} {
		t.Setenv(name, "")
	}
	w.Write(config.FileName, "project = \"test\"\nprofile = \"pair\"\n")
	w.Write("policies/starter.cedar", starter.Policy)
	return fixture{w}
}

func (f fixture) project() *config.Project {
	f.T.Helper()
	p, err := config.Load(f.Path(config.FileName))
	if err != nil {
		f.T.Fatal(err)
	}
	return p
}

func (f fixture) plan(file, text string) (*importer.Plan, error) {
	f.Write(file, text)
	host := table.Claude
	if filepath.Ext(file) == ".rules" {
		host = table.Codex
	}
	return importer.NewPlan(f.project(), importer.Find(table.Local(f.Home), host, f.Dir))
}

// take imports a file. What it writes must pass lint and its own cases.
func (f fixture) take(file, text string) *importer.Plan {
	f.T.Helper()
	plan, err := f.plan(file, text)
	if err == nil {
		err = plan.Write()
	}
	if err != nil {
		f.T.Fatal(err)
	}
	p := f.project()
	if findings, err := lint.Run(p.Files); err != nil || len(findings) > 0 {
		f.T.Errorf("lint: %v %+v", err, findings)
	}
	if !slices.ContainsFunc(plan.Imports, func(i *importer.Import) bool { return i.Cases != "" }) {
		f.T.Error("there are no cases")
	}
	for _, each := range plan.Imports {
		if each.Cases == "" {
			continue
		}
		cases, err := suite.Read(p, each.CasesFile, "cases")
		if err != nil {
			f.T.Fatal(err)
		}
		for _, c := range cases {
			if result := suite.Run(p, c); !result.Passed {
				f.T.Errorf("%s: %s", c.Name, result.Failure)
			}
		}
	}
	return plan
}

// settings returns Claude Code's settings for lines such as "allow Bash(ls)".
func settings(lines ...string) string {
	lists := map[string][]string{}
	for _, line := range lines {
		list, rule, _ := strings.Cut(line, " ")
		lists[list] = append(lists[list], rule)
	}
	text, _ := json.MarshalIndent(map[string]map[string][]string{"permissions": lists}, "", "  ")
	return string(text)
}

// expect checks lines of an outcome, a tool, and its one argument.
func (f fixture) expect(lines ...string) {
	f.T.Helper()
	p := f.project()
	argument := map[string]string{"Bash": "command", "Read": "file_path", "Write": "file_path", "WebFetch": "url"}
	for _, line := range lines {
		words := append(strings.SplitN(line, " ", 3), "")
		step := suite.Step{Outcome: audit.Outcome(words[0]), Call: words[1], Arguments: suite.Arguments(words[2])}
		if name, ok := argument[words[1]]; ok {
			step.Call = "claude/" + words[1]
			step.Arguments, _ = json.Marshal(map[string]string{name: words[2]})
		}
		if result := suite.Run(p, suite.Case{Step: step}); !result.Passed {
			f.T.Errorf("%s: %s", line, result.Text())
		}
	}
}
