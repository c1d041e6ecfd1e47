package importer

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// screen leaves out a rule that a policy cannot or need not stand for.
func (r *Rule) screen(p *config.Project) {
	switch s := r.subject.(type) {
	case commands:
		r.screenCommands(p, s)
	case *serverTools:
		s.lookUp(p)
		if len(s.policies(r.allows())) == 0 {
			r.leaveOut("knotrust judges this tool by what it touches, and needs no rule for it")
		}
	case ownTools:
		m, _ := p.Resolver.Map(string(table.Claude))
		tool := path.Base(s.names[0])
		if _, ok := m.Tools[tool]; !ok {
			hint := suggest.Hint(tool, slices.Collect(maps.Keys(m.Tools)))
			r.leaveOut("knotrust knows no such tool, and asks about each call of one%s", hint)
		}
	}
}

// screenCommands looks at how knotrust reads the commands. It sees through some,
// such as "xargs rm", and shows a policy only their parts. Others it reads so well
// that a permit would lift only its doubts, such as a path that it cannot know.
func (r *Rule) screenCommands(p *config.Project, c commands) {
	var actions []model.Action
	for _, words := range c.spellings() {
		action, seen := actionOf(p, c, words, "")
		if c.isPrefix && (!seen || !r.allows()) { // a restriction must hold whatever follows
			action, seen = actionOf(p, c, words, " x")
		}
		if seen {
			actions = append(actions, action)
		}
	}
	if r.allows() {
		c.areLocal = !slices.ContainsFunc(actions, func(a model.Action) bool { return a != model.RunLocal })
		c.publish = publishedBy(c)
		r.subject = c
	}
	switch {
	case actions == nil:
		r.limits = naming(strings.Join(slices.Concat(c.words...), " ")) // any word may be the program that it wraps
		r.leaveOut("knotrust does not see this as one command, and judges each part by itself")
	case c.areLocal && c.publish == nil:
		r.leaveOut("knotrust judges this command by what it touches, and needs no rule for it")
	}
}

// actionOf returns the action under which policies see the words, if they do, when more follows them.
func actionOf(p *config.Project, c commands, words []string, more string) (action model.Action, seen bool) {
	arguments, _ := json.Marshal(map[string]string{"command": commandLine(words) + more}) // strings always encode
	resolved, err := p.Resolver.Resolve(entities.Call{Server: string(c.host), Tool: "Bash", Arguments: arguments}, nil)
	if err != nil {
		return "", false
	}
	examples := make([]string, len(words))
	for i, word := range words {
		examples[i] = exampleWord(word)
	}
	want := types.String(strings.Join(examples, " "))
	for _, q := range resolved.Requests {
		command, _ := q.Get(q.Resource)
		text, _ := command.Attributes.Get("text")
		if text == want || text == want+types.String(more) {
			return q.Action, true
		}
	}
	return "", false
}

// leaveOutWhatWasLimited drops each permit that a restriction without a policy may have limited.
func leaveOutWhatWasLimited(rules []*Rule) {
	for _, restriction := range rules {
		if restriction.allows() {
			continue
		}
		for _, r := range rules {
			if r.allows() && r.subject != nil {
				r.yieldTo(restriction)
			}
		}
	}
}

func (r *Rule) yieldTo(restriction *Rule) {
	const why = "the rule %q keeps a part of it back, which a policy cannot tell from the rest"
	if restriction.limits != nil && restriction.limits(r.subject) {
		r.leaveOut(why, restriction.Text)
		return
	}
	allowed, allowsCommands := r.subject.(commands)
	restricted, restrictsCommands := restriction.subject.(commands)
	if !allowsCommands || !restrictsCommands || !slices.ContainsFunc(allowed.publish, restricted.limit) {
		return
	}
	allowed.publish = slices.DeleteFunc(allowed.publish, restricted.limit)
	r.subject = allowed
	r.Note = fmt.Sprintf("publishing still asks: "+why, restriction.Text)
	if len(allowed.policies(true)) == 0 {
		r.leaveOut(why, restriction.Text)
	}
}
