// Package lint finds mistakes in a project's configuration and policies. It
// needs no state, key or server. docs/lint.md describes the rules.
package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// A Finding is one mistake. Columns count characters from 1.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column"`
	Policy   string   `json:"policy,omitempty"`
	Message  string   `json:"message"` // what is wrong, and how to mend it
	Source   string   `json:"source"`  // the line
}

// ignoreKey is the annotation that silences rules for one policy.
const ignoreKey = "lint_ignore"

// Run returns every finding in the files of all layers, in the order of the files.
func Run(files *config.Files) ([]Finding, error) {
	if files.Gone != nil {
		return nil, files.Gone
	}
	w, findings, err := newWorld(files)
	if err != nil {
		return nil, err
	}
	var policies []*policy
	byID := map[string]*policyast.Policy{}
	for _, file := range files.AllPolicies() {
		known, err := w.seenFrom(file)
		if err != nil {
			return nil, err
		}
		parsed, err := policyast.Parse(file.Name, file.Text)
		for _, e := range policyast.Errors(err) {
			findings = append(findings, Finding{Rule: ruleSyntax, File: e.File, Line: e.Line, Column: e.Column, Message: e.Message})
		}
		for i := range parsed {
			p := newPolicy(known, &parsed[i])
			p.layer = file.Layer
			if first := byID[p.ID]; first != nil {
				message := fmt.Sprintf("the id %q is already used at %s:%d; rename one", p.ID, first.File, first.Line)
				findings = append(findings, p.finding(ruleDuplicateID, p.Find("@", "id"), message))
			} else {
				byID[p.ID] = p.Policy
			}
			p.check()
			policies = append(policies, p)
		}
	}
	checkShadows(policies)
	findings = append(findings, w.uncovered(policies)...)
	for _, p := range policies {
		findings = append(findings, p.findings...)
	}
	return finish(files, findings), nil
}

// finish sorts the findings and adds their severities and source lines.
func finish(files *config.Files, findings []Finding) []Finding {
	order := map[string]int{}
	lines := map[string][]string{}
	for i, file := range append(files.All(), files.LayerFiles()...) {
		order[file.Name] = i
		lines[file.Name] = strings.Split(policyast.Normalize(file.Text), "\n")
	}
	for i := range findings {
		f := &findings[i]
		f.Severity = severity(f.Rule)
		if text := lines[f.File]; f.Line <= len(text) {
			f.Source = strings.ToValidUTF8(fmt.Sprintf("%.400s", text[f.Line-1]), "\uFFFD")
		}
		if f.Rule == ruleConfig {
			f.Source, _ = redact.Text(f.Source) // it may hold a header or a database's password
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(order[a.File]-order[b.File], a.Line-b.Line, a.Column-b.Column)
	})
	return findings
}

// A policy is one policy under examination.
type policy struct {
	*policyast.Policy
	world *world
	layer config.LayerName
	// scope holds the entities that the scope names; conditions holds each when,
	// and each unless under a !; nodes is all of these and their parts.
	scope, conditions, nodes []*node
	ignored                  []string
	reported                 map[report]bool
	// broken is set by any error, silenced or not. What would follow from it is left unsaid.
	broken   bool
	findings []Finding
}

type report struct {
	rule string
	at   policyast.Token
}

func newPolicy(w *world, parsed *policyast.Policy) *policy {
	p := &policy{Policy: parsed, world: w, reported: map[report]bool{}}
	p.ignored = strings.Fields(strings.ReplaceAll(p.Annotation(ignoreKey), ",", " "))
	p.place()
	return p
}

func (p *policy) check() {
	p.checkAnnotations()
	p.checkNames()
	requests := p.requests()
	p.checkAttributes(requests)
	p.checkTypes(requests)
	p.checkStrings(requests)
	p.checkApplies(requests)
	p.checkBlanket()
}

// reportf keeps the first finding of each rule at each place.
func (p *policy) reportf(rule string, at policyast.Token, format string, args ...any) {
	if p.reported[report{rule, at}] {
		return
	}
	p.reported[report{rule, at}] = true
	p.broken = p.broken || severity(rule) == Error
	if !slices.Contains(p.ignored, rule) && !slices.Contains(p.world.unknowable, rule) {
		p.findings = append(p.findings, p.finding(rule, at, fmt.Sprintf(format, args...)))
	}
}

func (p *policy) finding(rule string, at policyast.Token, message string) Finding {
	return Finding{Rule: rule, File: p.File, Line: at.Line, Column: at.Column, Policy: p.ID, Message: message}
}

// effect returns the place of the word permit or forbid.
func (p *policy) effect() policyast.Token {
	if p.AST.Effect {
		return p.Find("permit", "(", "principal")
	}
	return p.Find("forbid", "(", "principal")
}

func (p *policy) checkAnnotations() {
	known := []string{"id", "reason", "advice", ignoreKey}
	for _, a := range p.AST.Annotations {
		key := string(a.Key)
		if near := suggest.Nearest(key, known); near != "" && near != key && (near != "id" || strings.EqualFold(key, near)) {
			p.reportf(ruleAnnotation, p.Find("@", key), "knotrust does not read @%s; did you mean @%s?", key, near)
		}
	}
	for _, name := range p.ignored {
		var rules []string
		for _, r := range Rules() {
			rules = append(rules, r.Name)
		}
		if !slices.Contains(rules, name) {
			p.reportf(ruleAnnotation, p.Find("@", ignoreKey), "there is no rule %q%s", name, mend(name, rules))
		}
	}
}

// mend ends a message with the name that was probably meant, or else with the
// names that there are, if they are few.
func mend(name string, known []string) string {
	if hint := suggest.Hint(name, known); hint != "" || len(known) == 0 || len(known) > 20 {
		return hint
	}
	return "; there are: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
