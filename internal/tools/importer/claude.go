package importer

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
)

var (
	claudeRuleShape = compiledOnce(`(?s)^([\w*-]+)(?:\((.*)\))?$`)
	hostName        = compiledOnce(`^(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	starRuns        = compiledOnce(`\*+`)
	parentheses     = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)
)

// The tools that take a path in a rule. Claude Code heeds one only for the first of each list.
var (
	claudeReaders = []string{"Read", "Grep", "Glob", "LS"}
	claudeWriters = []string{"Edit", "Write", "MultiEdit", "NotebookEdit"}
)

// claudeRule reads one entry, which is Tool or Tool(specifier).
func (s Source) claudeRule(line int, outcome audit.Outcome, text string) *Rule {
	r := newRule(line, outcome, text)
	parts := claudeRuleShape().FindStringSubmatch(text)
	if parts == nil || strings.Contains(text, wildcard) {
		r.leaveOut("it is not a rule, which looks like Tool or Tool(specifier)")
		return r
	}
	tool := parts[1]
	specifier := strings.TrimSpace(parentheses.Replace(parts[2]))
	if parts[2] != "" { // a credential is easier to find in the command alone
		r.Text = displayed(tool) + "(" + displayed(parts[2]) + ")"
	}
	var err error
	switch {
	case strings.HasPrefix(tool, "mcp__"):
		err = r.claudeServer(strings.TrimPrefix(tool, "mcp__"), specifier)
	case specifier == "" || specifier == "*" || specifier == ":*" || tool == "WebFetch" && specifier == "domain:*":
		err = r.claudeTool(tool)
	case tool == "Bash":
		err = r.claudeCommand(specifier, s.home)
	case tool == "WebFetch":
		err = r.claudeDomain(specifier)
	case slices.Contains(claudeReaders, tool):
		err = r.claudePath(s, model.ReadFiles, specifier, tool == claudeReaders[0])
	case slices.Contains(claudeWriters, tool):
		err = r.claudePath(s, model.WriteFiles, specifier, tool == claudeWriters[0])
	default:
		err = errors.New("knotrust has no policy on this tool's specifier, and judges what the tool goes on to do")
	}
	if err != nil {
		r.leaveOut("%v", err)
	}
	return r
}

// claudeTool reads a rule on a whole tool.
func (r *Rule) claudeTool(tool string) error {
	isWide := tool == "Bash" || tool == "WebFetch" || slices.Contains(claudeReaders, tool) || slices.Contains(claudeWriters, tool)
	switch {
	case strings.Contains(tool, "*"):
		r.limits = func(subject) bool { return true }
		return errors.New("it names no one tool")
	case r.allows() && isWide:
		return errors.New("it names no command, path or host, and would end every question about them")
	case r.allows():
		return errors.New("knotrust judges this tool by what it touches, and needs no rule for it")
	}
	own := ownTools{names: []string{"claude/" + tool}, hit: call{name: "claude/" + tool}}
	if tool == claudeWriters[0] {
		own.names = []string{"claude/Edit", "claude/Write", "claude/MultiEdit", "claude/NotebookEdit"}
	}
	if tool == "Bash" { // a permit for a command would hold at the other doors
		r.limits = isKind[commands]
	}
	r.subject = own
	return nil
}

func (r *Rule) claudeCommand(specifier, home string) error {
	line, isOldPrefix := strings.CutSuffix(specifier, ":*")
	isPrefix := isOldPrefix
	if !isOldPrefix && strings.Count(line, "*") == 1 {
		line, isPrefix = strings.CutSuffix(line, " *")
	}
	words, quotedStar, err := splitCommand(line, home)
	switch {
	case err != nil:
	case holdsCredential(line) || holdsCredential(words...):
		r.Text = "Bash(" + displayed(redact.Words(words)) + ")"
		err = errCredential
	case r.allows() && strings.Contains(line, "*") && (isOldPrefix || quotedStar || strings.Contains(line, `\*`)):
		err = errors.New("a policy cannot match this wildcard without matching more")
	case r.allows() && len(words) == 1 && strings.IndexByte(words[0], '*') == len(words[0])-1:
		// "ls*" also matches "lscpu", but knotrust needs to know the program.
		words[0] = strings.TrimSuffix(words[0], "*")
		isPrefix = true
	}
	if err == nil && r.allows() && (words[0] == "" || strings.Contains(words[0], "*")) {
		err = errors.New("it names no one program")
	}
	if err != nil {
		r.limits = naming(specifier)
		return err
	}
	c := commands{host: table.Claude, isPrefix: isPrefix}
	for _, word := range words {
		c.words = append(c.words, []string{starRuns().ReplaceAllString(word, wildcard)})
	}
	r.subject = c
	return nil
}

func (r *Rule) claudeDomain(specifier string) error {
	host, ok := strings.CutPrefix(strings.ToLower(specifier), "domain:")
	host = strings.TrimSuffix(strings.TrimSpace(host), ".")
	if !ok {
		return errors.New("only WebFetch(domain:HOST) means something to Claude Code")
	}
	pattern := strings.ReplaceAll(host, "*", wildcard)
	if holdsCredential(host) || !hostName().MatchString(host) && (r.allows() || !hostName().MatchString(example(pattern))) {
		r.limits = isKind[webHost]
		return errors.New("it is not a plain host name")
	}
	fetch := func(url string) call { return callWith("claude/WebFetch", "url", url) }
	r.subject = webHost{host: pattern, caller: "context.tool == " + entity("Tool", "claude/WebFetch"), fetch: fetch}
	return nil
}

func (r *Rule) claudePath(s Source, action model.Action, glob string, heeded bool) error {
	f, err := s.parseGlob(action, glob)
	switch {
	case r.allows() && !heeded:
		return errors.New("a path means something to Claude Code only in Read(…) and Edit(…)")
	case err != nil:
		return err
	case r.allows() && s.Scope == table.User && strings.HasPrefix(glob, ".."):
		return errors.New("it is another folder for each workspace")
	case holdsCredential(glob):
		r.limits = isKind[files]
		return errCredential
	case r.allows() && !f.exact():
		return errLooseGlob
	}
	r.subject = f
	return nil
}

// claudeFolder reads an entry of additionalDirectories, whose files Claude Code reads unasked.
func (s Source) claudeFolder(line int, folder string) *Rule {
	r := newRule(line, audit.Allow, moreFolders+" "+folder)
	glob := folder
	if filepath.IsAbs(folder) {
		glob = "/" + filepath.ToSlash(folder)
	}
	if folder == "" || strings.ContainsAny(folder, globCharacters+"$"+wildcard) {
		r.leaveOut("it is not a plain path")
	} else if err := r.claudePath(s, model.ReadFiles, glob, true); err != nil {
		r.leaveOut("%v", err)
	}
	return r
}

// claudeServer reads what follows "mcp__": a server, or a server and a tool.
func (r *Rule) claudeServer(name, specifier string) error {
	server, tool, namesTool := strings.Cut(name, "__")
	if tool == "" && namesTool && r.allows() {
		return errors.New("it names no tool")
	}
	tool = cmp.Or(tool, "*")
	switch {
	case server == "" || strings.Contains(server, "*") || holdsCredential(name):
		r.limits = isKind[*serverTools]
		return errors.New("it names no one server")
	case r.allows() && specifier != "":
		return errors.New("a specifier on an MCP tool means nothing to Claude Code")
	case r.allows() && strings.Contains(strings.TrimSuffix(tool, "*"), "*"):
		return errors.New("it has a wildcard inside a tool's name")
	case slices.Contains(table.All(), table.Host(server)):
		return errors.New("in a policy, that server's name stands for a host's own tools")
	}
	r.subject = &serverTools{server: server, tool: strings.ReplaceAll(tool, "*", wildcard)}
	return nil
}
