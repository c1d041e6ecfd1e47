package toolmap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/suggest"
)

// Check reports each mistake in a map, with its key below the map's table.
func Check(m Map, report func(key []string, problem string)) {
	checkBuiltin := func(key, name string) {
		if name != "" && !slices.Contains(builtinNames(), name) {
			report([]string{key}, fmt.Sprintf("there is no built-in map named %q%s", name, suggest.Hint(name, builtinNames())))
		}
	}
	checkBuiltin("extends", m.Extends)
	checkBuiltin("namesake", m.Namesake)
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
	kinds := []string{
		e.Read, e.List, e.Write, e.Chdir, e.Patch, e.Fetch, e.Links,
		e.Shell, e.Script, strings.Join(e.Run, " "), string(e.Action), e.Ask,
	}
	if len(slices.DeleteFunc(kinds, func(s string) bool { return s == "" })) != 1 {
		return "give exactly one of read, list, write, chdir, patch, fetch, links, shell, script, run, action and ask"
	}
	argument := topName(e.subject())
	if argument != "" && slices.Contains(tool.Inert, argument) {
		return fmt.Sprintf("%q has an effect, so it cannot be inert", argument)
	}
	malformed := func(condition string) bool {
		return strings.Trim(condition, "!= ") == "" || strings.Contains(condition, " ")
	}
	if slices.ContainsFunc(e.When, malformed) || e.Force != "" && malformed(e.Force) {
		return `a condition looks like "force", "!force" or "mode=add|remove"`
	}
	for _, word := range append([]string{e.Repo}, e.Run...) {
		if strings.Count(word, "{") > 1 && word != e.Repo || strings.Count(word, "{") != strings.Count(word, "}") {
			return fmt.Sprintf("%q may hold one {argument}", word)
		}
	}
	return cmp.Or(e.actionProblem(), e.pathProblem())
}

func (e *Effect) actionProblem() string {
	switch {
	case e.Action != "" && !e.Action.OnRepos():
		return "action must be one of remote.read, remote.write, git.push, github.create_pr, github.merge_pr"
	case e.Repo != "" && (e.Action == "" || strings.Count(e.Repo, "/") != 2):
		return `repo goes with action, and looks like "github.com/{owner}/{repo}"`
	case e.Repo == "" && e.Action != "" && e.Action != model.ReadRemote && e.Action != model.WriteRemote:
		return string(e.Action) + " needs a repo"
	case e.Repo == "" && (e.InURL != nil || e.Branch+e.Force+e.Commits != ""):
		return "in_url, branch, force and commits go with repo"
	}
	return ""
}

func (e *Effect) pathProblem() string {
	onPath := e.Read+e.List+e.Write != ""
	switch {
	case !onPath && (e.Tree || e.Search || e.Glob || e.NoFollow):
		return "tree, search, glob and no_follow go with read, list or write"
	case !onPath && (e.Unignored || e.URI || e.Split || e.MustExist):
		return "unignored, uri, split and must_exist go with read, list or write"
	case e.Shell == "" && e.Input != "":
		return "input goes with shell"
	case e.Write == "" && (e.From != "" || e.Extensions != nil):
		return "from and extensions go with write"
	case !e.Unignored && e.GitGrep != "":
		return "git_grep goes with unignored"
	case !e.walks() && (e.Only != "" || e.FollowLinks):
		return "only and follow_links go with tree, search or unignored"
	}
	return ""
}
