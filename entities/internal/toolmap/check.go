package toolmap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Check reports each mistake in a map, with its key below the map's table.
func Check(m Map, report func(key []string, problem string)) {
	if known := builtinNames(); m.Extends != "" && !slices.Contains(known, m.Extends) {
		report([]string{"extends"}, fmt.Sprintf("there is no built-in map named %q%s", m.Extends, suggest.Hint(m.Extends, known)))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Tools)) {
		tool := m.Tools[name]
		if _, err := tool.DefaultArguments(); err != nil {
			report([]string{"tools", name, "defaults"}, err.Error())
		}
		for i, e := range tool.Effects {
			if problem := e.problem(tool); problem != "" {
				report([]string{"tools", name, "effects"}, fmt.Sprintf("effect %d: %s", i+1, problem))
			}
		}
	}
}

func (e *Effect) problem(tool Tool) string {
	kinds := []string{e.Read, e.List, e.Write, e.Chdir, e.Patch, e.Fetch, e.Links, e.Shell, e.Script, strings.Join(e.Run, " "), string(e.Action), e.Ask}
	first, _, _ := strings.Cut(strings.ReplaceAll(e.subject(), "[]", ""), ".")
	switch {
	case len(slices.DeleteFunc(kinds, func(s string) bool { return s == "" })) != 1:
		return "give exactly one of read, list, write, chdir, patch, fetch, links, shell, script, run, action and ask"
	case e.Action != "" && !e.Action.OnRepos():
		return "action must be one of remote.read, remote.write, git.push, github.create_pr, github.merge_pr"
	case e.Repo != "" && (e.Action == "" || strings.Count(e.Repo, "/") != 2):
		return `repo goes with action, and looks like "github.com/{owner}/{repo}"`
	case e.Repo == "" && e.Action != "" && e.Action != model.ReadRemote && e.Action != model.WriteRemote:
		return string(e.Action) + " needs a repo"
	case e.Read+e.List+e.Write == "" && (e.Tree || e.Search || e.Glob || e.NoFollow):
		return "tree, search, glob and no_follow go with read, list or write"
	case e.InURL != nil && e.Repo == "":
		return "in_url goes with repo"
	case e.From != "" && e.Write == "":
		return "from goes with write"
	case e.Only != "" && !e.Tree && !e.Search:
		return "only goes with tree or search"
	case first != "" && slices.Contains(tool.Inert, first):
		return fmt.Sprintf("%q has an effect, so it cannot be inert", first)
	case slices.ContainsFunc(e.When, func(c string) bool { return strings.Trim(c, "!= ") == "" || strings.Contains(c, " ") }):
		return `a condition looks like "force", "!force" or "mode=add|remove"`
	}
	for _, word := range append([]string{e.Repo}, e.Run...) {
		if strings.Count(word, "{") > 1 && word != e.Repo || strings.Count(word, "{") != strings.Count(word, "}") {
			return fmt.Sprintf("%q may hold one {argument}", word)
		}
	}
	return ""
}
