package importer

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/redact"
)

// A file of rules is a program, so its steps and its rules are bounded.
const (
	maxSteps = 1_000_000
	maxRules = 10_000
)

var codexDecisions = map[string]audit.Outcome{"allow": audit.Allow, "prompt": audit.Ask, "forbidden": audit.Deny}

// codexReader gathers the rules that a Starlark file declares.
type codexReader struct {
	rules []*Rule
}

// readCodex runs a file of Codex's rules, which can reach nothing but the three
// functions that declare them. Like Codex, it refuses a file with any mistake.
func (s Source) readCodex(text []byte) ([]*Rule, error) {
	reader := &codexReader{}
	thread := &starlark.Thread{Print: func(*starlark.Thread, string) {}}
	thread.SetMaxExecutionSteps(maxSteps)
	functions := starlark.StringDict{
		"prefix_rule":     reader.function("prefix_rule", prefixRule),
		"network_rule":    reader.function("network_rule", networkRule),
		"host_executable": reader.function("host_executable", hostExecutable),
	}
	options := &syntax.FileOptions{TopLevelControl: true, GlobalReassign: true}
	_, err := starlark.ExecFileOptions(options, thread, s.Name, text, functions)
	if mistake, ok := errors.AsType[syntax.Error](err); ok {
		return nil, s.mistake(int(mistake.Pos.Line), "%s", mistake.Msg)
	}
	if mistakes, ok := errors.AsType[resolve.ErrorList](err); ok {
		return nil, s.mistake(int(mistakes[0].Pos.Line), "%s", mistakes[0].Msg)
	}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		return nil, s.mistake(lineOf(failure.CallStack), "%s", failure.Msg)
	}
	return reader.rules, err
}

// lineOf returns the line of the innermost call that has one.
func lineOf(stack starlark.CallStack) int {
	for _, frame := range slices.Backward(stack) {
		if frame.Pos.Line > 0 {
			return int(frame.Pos.Line)
		}
	}
	return 1
}

// declaration is a call of one of the functions.
type declaration struct {
	name       string
	line       int
	positional starlark.Tuple
	named      []starlark.Tuple
}

func (c *codexReader) function(name string, read func(declaration) (*Rule, error)) *starlark.Builtin {
	run := func(thread *starlark.Thread, _ *starlark.Builtin, positional starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		if len(c.rules) == maxRules {
			return nil, fmt.Errorf("there are more than %d rules", maxRules)
		}
		rule, err := read(declaration{name, lineOf(thread.CallStack()), positional, named})
		c.rules = append(c.rules, rule)
		return starlark.None, err
	}
	return starlark.NewBuiltin(name, run)
}

// rule returns the rule with a decision and its justification.
func (d declaration) rule(decision, justification, text string) (*Rule, error) {
	outcome, ok := codexDecisions[decision]
	if !ok {
		return nil, fmt.Errorf(`the decision %.40q is not "allow", "prompt" or "forbidden"`, decision)
	}
	r := newRule(d.line, outcome, text)
	r.advice = redact.Cut(masked(strings.Join(strings.Fields(justification), " ")), 300)
	return r, nil
}

func prefixRule(d declaration) (*Rule, error) {
	var pattern, match, notMatch *starlark.List
	var justification string
	decision := "allow"
	err := starlark.UnpackArgs(d.name, d.positional, d.named,
		"pattern", &pattern, "decision??", &decision, "match??", &match, "not_match??", &notMatch, "justification??", &justification)
	if err != nil {
		return nil, err
	}
	c := commands{host: table.Codex, isPrefix: true}
	var shown []string
	for element := range pattern.Elements() {
		choices, ok := stringsIn(element)
		if !ok || len(choices) == 0 {
			return nil, errors.New("each element of a pattern must be a string, or a list of strings that is not empty")
		}
		c.words = append(c.words, choices)
		shown = append(shown, strings.Join(choices, "|"))
	}
	if c.words == nil {
		return nil, errors.New("the pattern is empty")
	}
	if err := errors.Join(c.checkExamples(match, true), c.checkExamples(notMatch, false)); err != nil {
		return nil, err
	}
	r, err := d.rule(decision, justification, redact.Words(shown))
	if err != nil {
		return nil, err
	}
	r.subject = c
	switch {
	case c.tooWide():
		r.leaveOut("its choices make more than %d commands", maxSpellings)
	case strings.Contains(strings.Join(shown, " "), wildcard) || slices.Contains(c.words[0], ""):
		r.leaveOut("it is not a command")
	case slices.ContainsFunc(c.spellings(), func(words []string) bool { return holdsCredential(words...) }):
		r.Text = displayed(shown[0] + " …")
		r.leaveOut("%v", errCredential)
	}
	if r.subject == nil {
		r.limits = naming(strings.Join(c.words[0], " "))
	}
	return r, nil
}

// stringsIn returns a string, or the strings of a list that holds nothing else.
func stringsIn(value starlark.Value) (texts []string, ok bool) {
	list, isList := value.(*starlark.List)
	if !isList {
		list = starlark.NewList([]starlark.Value{value})
	}
	for element := range list.Elements() {
		text, ok := starlark.AsString(element)
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// checkExamples holds a rule to its examples, as Codex does before it heeds the file.
func (c commands) checkExamples(examples *starlark.List, mustMatch bool) error {
	if examples == nil {
		return nil
	}
	for i := range examples.Len() {
		words, ok := stringsIn(examples.Index(i))
		if !ok || len(words) == 0 {
			return errors.New("an example must be a string, or a list of strings that is not empty")
		}
		if line, isLine := starlark.AsString(examples.Index(i)); isLine {
			words, _, _ = splitCommand(line, "")
		}
		switch {
		case words == nil: // only Codex knows how it splits such a line
		case mustMatch && !c.start(words) && !c.start(append([]string{path.Base(words[0])}, words[1:]...)):
			return fmt.Errorf("the pattern does not match example %d under match", i+1)
		case !mustMatch && c.start(words):
			return fmt.Errorf("the pattern matches example %d under not_match", i+1)
		}
	}
	return nil
}

// start reports whether the words start with one of the commands.
func (c commands) start(words []string) bool {
	for i, choices := range c.words {
		if i == len(words) || !slices.Contains(choices, words[i]) {
			return false
		}
	}
	return true
}

func networkRule(d declaration) (*Rule, error) {
	var host, protocol, decision, justification string
	err := starlark.UnpackArgs(d.name, d.positional, d.named,
		"host", &host, "protocol", &protocol, "decision", &decision, "justification??", &justification)
	if err != nil {
		return nil, err
	}
	if decision == "deny" {
		decision = "forbidden"
	}
	r, err := d.rule(decision, justification, protocol+"://"+host)
	if err != nil {
		return nil, err
	}
	host = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(host)), ".")
	fetch := func(url string) call { return callWith("codex/Bash", "command", "curl "+url) }
	switch {
	case !hostName().MatchString(host) || strings.Contains(host, "*") || holdsCredential(host):
		r.limits = isKind[webHost]
		r.leaveOut("it is not a plain host name")
	case r.allows() && protocol != "http" && protocol != "https":
		r.leaveOut("knotrust judges only http and https by their host")
	default:
		r.subject = webHost{host: host, scheme: protocol, caller: "context.tool in " + entity("Server", "codex"), fetch: fetch}
	}
	return r, nil
}

func hostExecutable(d declaration) (*Rule, error) {
	var name string
	var paths *starlark.List
	if err := starlark.UnpackArgs(d.name, d.positional, d.named, "name", &name, "paths", &paths); err != nil {
		return nil, err
	}
	r := newRule(d.line, "", d.name+" "+name)
	r.leaveOut("a permit holds only for a program as its rule spells it")
	return r, nil
}
