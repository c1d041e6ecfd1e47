package model

import (
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
)

// Action is the id of an Action entity: a capability, a group, or SERVER/TOOL.
type Action string

// The groups of actions.
const (
	ToolsCall Action = "tools.call"
	ShellRun  Action = "shell.run"
)

// The capabilities, which are the actions of effect requests.
const (
	ReadFiles      Action = "repo.read.files"
	WriteFiles     Action = "repo.write.files"
	ReadSecrets    Action = "secrets.read"
	RunLocal       Action = "shell.run.local"
	RunTests       Action = "shell.run.tests"
	RunNetworked   Action = "shell.run.networked_command"
	RunOther       Action = "shell.run.other"
	Fetch          Action = "net.fetch"
	Push           Action = "git.push"
	CreatePR       Action = "github.create_pr"
	MergePR        Action = "github.merge_pr"
	ReadRemote     Action = "remote.read"
	WriteRemote    Action = "remote.write"
	ReadResources  Action = "resources.read"
	GetPrompt      Action = "prompts.get"
	CreateSampling Action = "sampling.create"
)

// Capabilities returns the actions of effect requests.
func Capabilities() []Action {
	return []Action{
		ReadFiles, WriteFiles, ReadSecrets,
		RunLocal, RunTests, RunNetworked, RunOther,
		Fetch, Push, CreatePR, MergePR, ReadRemote, WriteRemote,
		ReadResources, GetPrompt, CreateSampling,
	}
}

// Group returns the group that the action is in, or "".
func (a Action) Group() Action {
	switch {
	case a.IsTool():
		return ToolsCall
	case strings.HasPrefix(string(a), string(ShellRun)+"."):
		return ShellRun
	}
	return ""
}

// UID returns the action as a Cedar entity.
func (a Action) UID() types.EntityUID { return types.NewEntityUID("Action", types.String(a)) }

// In reports whether a stored list of actions holds this one or its group.
func (a Action) In(list []string) bool {
	group := a.Group()
	return slices.Contains(list, string(a)) || group != "" && slices.Contains(list, string(group))
}

// IsTool reports whether the action is a SERVER/TOOL.
func (a Action) IsTool() bool { return strings.Contains(string(a), "/") }

// OnFiles reports whether the action's resource is a Path.
func (a Action) OnFiles() bool { return a == ReadFiles || a == WriteFiles || a == ReadSecrets }

// OnRepos reports whether the action's resource can be a Repo.
func (a Action) OnRepos() bool {
	return a == Push || a == CreatePR || a == MergePR || a == ReadRemote || a == WriteRemote
}
