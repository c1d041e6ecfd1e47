package mcp

import (
	"slices"
	"strings"
)

// The methods that the relay does more with than pass them on.
const (
	methodInitialize = "initialize"
	methodCallTool   = "tools/call"
	methodListTools  = "tools/list"
	methodRead       = "resources/read"
	methodSubscribe  = "resources/subscribe"
	methodGetPrompt  = "prompts/get"
	methodListen     = "subscriptions/listen"
	methodGetTask    = "tasks/get"
	methodTaskResult = "tasks/result"

	methodSample    = "sampling/createMessage"
	methodElicit    = "elicitation/create"
	methodListRoots = "roots/list"

	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
	methodToolsChanged = "notifications/tools/list_changed"
	methodTaskChanged  = "notifications/tasks"
)

// The members of _meta with which each request of MCP 2026-07-28 introduces itself.
const (
	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaClient       = "io.modelcontextprotocol/clientInfo"
)

// metaDecision is the member of _meta that describes a refusal.
const metaDecision = "io.github.knotrust/decision"

// clientMay reports a request that MCP lets a client make.
func clientMay(method string) bool {
	switch method {
	case methodCallTool, methodListTools, methodRead, methodSubscribe, methodGetPrompt, methodListen, methodInitialize,
		"server/discover", "prompts/list", "resources/list", "resources/templates/list", "resources/unsubscribe",
		"completion/complete", "logging/setLevel", "tasks/update":
		return true
	}
	return eitherMay(method)
}

// serverMay reports a request that MCP lets a server make.
func serverMay(method string) bool {
	return method == methodSample || method == methodElicit || method == methodListRoots || eitherMay(method)
}

func eitherMay(method string) bool {
	return method == "ping" || method == methodGetTask || method == methodTaskResult || method == "tasks/cancel" || method == "tasks/list"
}

// chains reports a request that a server may answer with input_required.
func chains(method string) bool {
	return method == methodCallTool || method == methodRead || method == methodGetPrompt
}

// configured reports a method that the configuration lets through unjudged.
func (s *Session) configured(method string) bool {
	return slices.Contains(s.settings().Servers[s.opts.Server].AllowMethods, method)
}

// notifies reports a method that may go without an id. A request sent that way
// would escape being judged, and some peers would run it.
func (s *Session) notifies(method string) bool {
	return strings.HasPrefix(method, "notifications/") || !clientMay(method) && !serverMay(method) && s.configured(method)
}
