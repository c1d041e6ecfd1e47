package jsonrpc

import "github.com/knotrust/knotrust/internal/text/rawjson"

// Versions of MCP are dates, and sort as text. Up to Legacy, "initialize" starts a
// session. From Modern on, each request stands alone.
const (
	// Batching is the only version that has batches.
	Batching = "2025-03-26"
	Legacy   = "2025-11-25"
	Modern   = "2026-07-28"
)

// Versions returns those that knotrust knows, the latest first.
func Versions() []string { return []string{Modern, Legacy, "2025-06-18", Batching, "2024-11-05"} }

// The methods that knotrust does more with than pass them on.
const (
	Initialize    = "initialize"
	Discover      = "server/discover"
	Ping          = "ping"
	CallTool      = "tools/call"
	ListTools     = "tools/list"
	Read          = "resources/read"
	ReadDirectory = "resources/directory/read"
	Subscribe     = "resources/subscribe"
	GetSkill      = "skills/get"
	GetPrompt     = "prompts/get"
	Listen        = "subscriptions/listen"
	GetTask       = "tasks/get"
	TaskResult    = "tasks/result"

	Sample    = "sampling/createMessage"
	Elicit    = "elicitation/create"
	ListRoots = "roots/list"

	Initialized  = "notifications/initialized"
	Cancelled    = "notifications/cancelled"
	Progress     = "notifications/progress"
	LogMessage   = "notifications/message"
	ToolsChanged = "notifications/tools/list_changed"
	TaskChanged  = "notifications/tasks"
)

// The members of _meta with which a modern request introduces itself, and with
// which a notification names the request that subscribed to it.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClient       = "io.modelcontextprotocol/clientInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// The error codes of JSON-RPC and MCP, and two of knotrust's outside their range.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
	CodeHeaderMismatch = -32020
	CodeNoCapability   = -32021
	CodeNoVersion      = -32022
	CodeRefused        = -31001
	CodeSignIn         = -31002
)

// Introduction returns the parameters with which to make another request as the
// client that made this one.
func (e *Envelope) Introduction() rawjson.Object {
	var meta rawjson.Object
	theirs := e.Params.Child("_meta")
	for _, name := range []string{MetaVersion, MetaCapabilities, MetaClient} {
		if value := theirs.Value(name); value != nil {
			meta = meta.With(name, value)
		}
	}
	if meta == nil {
		return nil
	}
	return rawjson.Object{}.With("_meta", meta.JSON())
}
