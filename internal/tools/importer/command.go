package importer

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/model"
)

// maxSpellings bounds the commands that the choices in one rule multiply to.
const maxSpellings = 256

// commands are the commands that start with some words, or that are exactly those.
type commands struct {
	host table.Host
	// words holds the choices for each word, as patterns.
	words    [][]string
	isPrefix bool
	// areLocal is true if they need no permit themselves, and publish holds what they may need one for.
	areLocal bool
	publish  []publishing
}

// spellings returns every way to choose the words.
func (c commands) spellings() [][]string {
	all := [][]string{nil}
	for _, choices := range c.words {
		var longer [][]string
		for _, start := range all {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(start), choice))
			}
		}
		all = longer
	}
	return all
}

// tooWide reports whether there are more than [maxSpellings].
func (c commands) tooWide() bool {
	count := 1
	for _, choices := range c.words {
		count = min(count*len(choices), maxSpellings+1)
	}
	return count > maxSpellings
}

func (c commands) policies(allows bool) (policies []policy) {
	if !c.areLocal {
		policies = append(policies, c.policy(allows))
	}
	for _, each := range c.publish {
		policies = append(policies, each.permit(c))
	}
	return policies
}

func (c commands) policy(allows bool) policy {
	p := policy{role: model.CodeWriter, action: inGroup(model.ShellRun), resource: "resource"}
	var texts []string
	for _, words := range c.spellings() {
		text := strings.Join(words, " ")
		texts = append(texts, matches("resource.text", text))
		if c.isPrefix {
			texts = append(texts, matches("resource.text", text+" "+wildcard))
		}
		p.hits = append(p.hits, c.call(commandLine(words)))
		if c.isPrefix {
			p.hits = append(p.hits, c.call(commandLine(words)+" x"))
		}
	}
	first := c.spellings()[0]
	p.topic = strings.Join(first, " ")
	p.when = []string{anyOf(texts...)}
	if !allows {
		return p
	}
	p.when = append(p.when, c.wholeWords())
	// Neither a word that is known only when the line runs, nor a loss of work, is what the person allowed.
	p.unless = []string{anyOf(
		matches("resource.text", wildcard+"$"+wildcard),
		matches("resource.text", wildcard+"`"+wildcard),
		set("", "discard", "unchecked")+".contains(resource.class)",
	)}
	if !strings.HasSuffix(p.topic, wildcard) {
		p.miss = c.call(commandLine(first) + "x")
	}
	return p
}

// wholeWords tells the words apart, which the text of a command does not.
func (c commands) wholeWords() string {
	conditions := []string{set("", c.words[0]...) + ".contains(resource.program)"}
	if len(c.words[0]) == 1 {
		conditions[0] = matches("resource.program", c.words[0][0])
	}
	var fixed []string
	for _, choices := range c.words[1:] {
		switch {
		case len(choices) > 1:
			conditions = append(conditions, "resource.args.containsAny("+set("", choices...)+")")
		case !strings.Contains(choices[0], wildcard):
			fixed = append(fixed, choices[0])
		}
	}
	if fixed != nil {
		conditions = append(conditions, "resource.args.containsAll("+set("", fixed...)+")")
	}
	return strings.Join(conditions, " && ")
}

func (c commands) call(line string) call { return callWith(string(c.host)+"/Bash", "command", line) }

// naming returns a test for the commands whose program is a word of a text.
func naming(text string) func(subject) bool {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n|&;()`'\"*:$,[]"+wildcard, r) })
	return func(s subject) bool {
		c, ok := s.(commands)
		return ok && slices.ContainsFunc(c.words[0], func(program string) bool { return slices.Contains(words, program) })
	}
}
