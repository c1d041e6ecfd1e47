package model

// Reason is the short code of a refusal. A forbid may give its own with @reason.
type Reason string

// The reasons that knotrust itself gives.
const (
	ApprovalRequired Reason = "approval_required"
	BadInput         Reason = "bad_input"
	CallMismatch     Reason = "call_mismatch"
	ConfigError      Reason = "config_error"
	Forbidden        Reason = "forbidden"
	MissingAttribute Reason = "missing_attribute"
	MissingRole      Reason = "missing_role"
	NoMatchingPolicy Reason = "no_matching_policy"
	PolicyError      Reason = "policy_error"
	Rejected         Reason = "rejected"
	ScopeNotAllowed  Reason = "scope_not_allowed"
	SelfProtection   Reason = "self_protection"
	StoreError       Reason = "store_error"
	ToolChanged      Reason = "tool_changed"
	UntrustedConfig  Reason = "untrusted_config"
)

// IsFault reports whether the reason is a failure of knotrust's own files or
// store, which says nothing about the call.
func (r Reason) IsFault() bool { return r == ConfigError || r == StoreError || r == UntrustedConfig }
