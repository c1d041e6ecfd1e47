package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

var bareKey = compiledOnce(`^\w+$`)

// testCase is a call, and the answer that it has under the imported policies.
type testCase struct {
	name    string
	call    call
	outcome audit.Outcome
	policy  string
}

// writeCases gives each policy a case that it decides and, for a permit, one
// just beyond it. Each has been run, and one that does not hold is not written.
func (i *Import) writeCases(p *config.Project) {
	var texts []string
	for _, each := range i.policies {
		hit, found := each.firstHit(p)
		if found {
			texts = append(texts, hit.text())
		}
		miss := testCase{name: "but no more than " + each.rule.Text, call: each.miss, outcome: suite.Refuse}
		if found && each.rule.allows() && miss.call.name != "" && miss.run(p).Passed {
			texts = append(texts, miss.text())
		}
	}
	if texts != nil {
		i.Cases = sealed("#", i.Source, fmt.Sprintf("version = %d\n\n%s", suite.Version, strings.Join(texts, "\n")))
	}
}

// firstHit returns a case that the policy decides. If a permit has none, its rule gets a note.
func (n namedPolicy) firstHit(p *config.Project) (testCase, bool) {
	var refusal string
	for _, hit := range n.hits[:min(len(n.hits), 8)] {
		c := testCase{name: fmt.Sprintf("%s %s", n.rule.Outcome, n.rule.Text), call: hit, outcome: n.rule.Outcome, policy: n.id}
		result := c.run(p)
		if result.Passed {
			return c, true
		}
		if result.Decision != nil && result.Decision.Outcome == audit.Ask && c.outcome == audit.Ask {
			c.policy = "" // another policy asks too, and is the one that is named
			return c, true
		}
		if result.Decision != nil && hit.arguments != nil {
			refusal = cmp.Or(refusal, stillRefused(result.Decision))
		}
	}
	if n.rule.allows() {
		n.rule.Note = cmp.Or(n.rule.Note, refusal)
	}
	return testCase{}, false
}

// stillRefused names the first request of a decision that is not allowed. A
// question about the command itself is only about this example of it.
func stillRefused(decision *audit.Record) string {
	i := slices.IndexFunc(decision.Requests, func(q audit.Request) bool {
		return q.Outcome == audit.Deny || q.Outcome == audit.Ask && q.Resource.Type != "Command"
	})
	if i < 0 {
		return ""
	}
	q := decision.Requests[i]
	refusal := fmt.Sprintf("the answer is still %s, for %s", q.Outcome, q.Action)
	if q.Resource.Type == "Path" || q.Resource.Type == "Url" {
		refusal += " on " + displayed(q.Resource.ID)
	}
	return refusal
}

// overturned returns the project's own cases that hold before the imports and not after them.
func overturned(before, after *config.Project, imports []*Import) (failures []suite.Result) {
	folder, _ := suite.Subject(before)
	files, _ := suite.Find(folder) // what is wrong with the cases is for "knotrust test" to tell
	for _, file := range files {
		if slices.ContainsFunc(imports, func(i *Import) bool { return i.CasesFile == file }) {
			continue
		}
		cases, _ := suite.Read(before, file, filepath.Base(file))
		for _, c := range cases {
			result := suite.Run(after, c)
			if !result.Passed && suite.Run(before, c).Passed {
				result.Decision = nil
				failures = append(failures, result)
			}
		}
	}
	return failures
}

func (c testCase) run(p *config.Project) suite.Result {
	step := suite.Step{Call: c.call.name, Outcome: c.outcome, Policy: c.policy}
	if c.call.arguments != nil {
		step.Arguments, _ = json.Marshal(c.call.arguments) // strings always encode
	}
	return suite.Run(p, suite.Case{Step: step})
}

func (c testCase) text() string {
	text := fmt.Sprintf("[[case]]\nname = %s\ncall = %s\n", tomlString(c.name), tomlString(c.call.name))
	var members []string
	for _, name := range slices.Sorted(maps.Keys(c.call.arguments)) {
		key := name
		if !bareKey().MatchString(name) {
			key = tomlString(name)
		}
		members = append(members, key+" = "+tomlString(c.call.arguments[name]))
	}
	if members != nil {
		text += "arguments = { " + strings.Join(members, ", ") + " }\n"
	}
	text += fmt.Sprintf("outcome = %q\n", c.outcome)
	if c.policy != "" {
		text += fmt.Sprintf("policy = %q\n", c.policy)
	}
	return text
}

func tomlString(text string) string {
	quoted, _ := toml.Marshal(text) // strings always encode
	return string(quoted)
}
