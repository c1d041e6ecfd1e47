package mcp

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// metaDecision is the member of _meta that describes a refusal.
const metaDecision = "io.github.knotrust/decision"

// clientMay reports a request that MCP lets a client make.
func clientMay(method string) bool {
	switch method {
	case jsonrpc.Initialize, jsonrpc.Discover, jsonrpc.Listen, jsonrpc.ListTools, "prompts/list", "resources/list", "skills/list",
		"resources/templates/list", "resources/unsubscribe", "completion/complete", "logging/setLevel", "tasks/update":
		return true
	}
	return isJudged(method) || eitherMay(method)
}

// isJudged reports a client's request that goes before the gate.
func isJudged(method string) bool {
	return mayNeedInput(method) || method == jsonrpc.Subscribe || readsResource(method)
}

// readsResource reports a request of the skills extension that is judged as a read of its "uri".
func readsResource(method string) bool {
	return method == jsonrpc.GetSkill || method == jsonrpc.ReadDirectory
}

// serverMay reports a request that MCP lets a server make.
func serverMay(method string) bool {
	return method == jsonrpc.Sample || method == jsonrpc.Elicit || method == jsonrpc.ListRoots || eitherMay(method)
}

func eitherMay(method string) bool {
	return slices.Contains([]string{jsonrpc.Ping, jsonrpc.GetTask, jsonrpc.TaskResult, "tasks/cancel", "tasks/list"}, method)
}

// mayNeedInput reports a request that a server may answer with input_required.
func mayNeedInput(method string) bool {
	return method == jsonrpc.CallTool || method == jsonrpc.Read || method == jsonrpc.GetPrompt
}

// allowsUnjudged reports a method that the configuration lets through unjudged.
func (s *Session) allowsUnjudged(method string) bool {
	return slices.Contains(s.settings().Servers[s.opts.Server.Name].AllowMethods, method)
}

// mayNotify reports a method that may go without an id. A request sent that way
// would escape being judged, and some peers would run it.
func (s *Session) mayNotify(method string) bool {
	return strings.HasPrefix(method, "notifications/") || !clientMay(method) && !serverMay(method) && s.allowsUnjudged(method)
}
