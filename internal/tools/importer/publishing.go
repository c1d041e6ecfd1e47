package importer

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
)

// publishing is a command that needs a permit for what it does to a repository.
// That permit cannot see the command's words.
type publishing struct {
	words  []string
	action model.Action
	unless []string
	// excluded are the starts of the options that unless keeps out.
	excluded []string
	line     string
}

var publishings = []publishing{
	{
		words: []string{"git", "push"}, action: model.Push, line: "git push origin HEAD:refs/heads/topic",
		unless: []string{"resource.force"}, excluded: []string{"--force", "-f"},
	},
	{words: []string{"gh", "pr", "create"}, action: model.CreatePR, line: "gh pr create --repo o/r --head topic --fill"},
}

// publishedBy returns the publishing that a rule allows with any arguments.
func publishedBy(c commands) (found []publishing) {
	for _, each := range publishings {
		if c.isPrefix && c.start(each.words) {
			found = append(found, each)
		}
	}
	return found
}

// limit reports whether some of the commands may be a way of publishing that its permit would cover.
func (c commands) limit(p publishing) bool {
	return slices.ContainsFunc(c.spellings(), func(words []string) bool {
		for i, word := range words[:min(len(words), len(p.words))] {
			if strings.Contains(word, wildcard) {
				break
			}
			if word != p.words[i] {
				return false
			}
		}
		return !slices.ContainsFunc(words, p.excludes)
	})
}

func (p publishing) excludes(word string) bool {
	return slices.ContainsFunc(p.excluded, func(option string) bool { return strings.HasPrefix(word, option) })
}

func (p publishing) permit(c commands) policy {
	return policy{
		topic: string(p.action) + " itself", role: model.CodeWriter, action: isAction(p.action), resource: "resource",
		when:   []string{"context.tool in " + set("Tool", string(c.host)+"/Bash", "shell")},
		unless: p.unless, hits: []call{c.call(p.line)},
	}
}
