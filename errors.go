package knotrust

import (
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// The values of [Decision.Reason]. A forbid may give its own with @reason.
const (
	ReasonApprovalRequired = string(model.ApprovalRequired) // a person's approval would allow the call
	ReasonBadInput         = string(model.BadInput)         // the call is malformed
	ReasonCallMismatch     = string(model.CallMismatch)     // a permit did not fit its call
	ReasonConfigError      = string(model.ConfigError)      // a policy or configuration file has a mistake
	ReasonForbidden        = string(model.Forbidden)        // a forbid applies
	ReasonMissingAttribute = string(model.MissingAttribute) // the task is not approved
	ReasonMissingRole      = string(model.MissingRole)      // a role would allow the call
	ReasonNoMatchingPolicy = string(model.NoMatchingPolicy) // no permit names the action
	ReasonPolicyError      = string(model.PolicyError)      // a forbid could not be evaluated
	ReasonRejected         = string(model.Rejected)         // a person said no to this call
	ReasonScopeNotAllowed  = string(model.ScopeNotAllowed)  // no permit covers the resource
	ReasonSelfProtection   = string(model.SelfProtection)   // the call would reach knotrust's own files or authority
	ReasonStoreError       = string(model.StoreError)       // the decision could not be recorded
	ReasonToolChanged      = string(model.ToolChanged)      // the tool differs from its pin
	ReasonUntrustedConfig  = string(model.UntrustedConfig)  // no person has trusted the files
)

// Errors that a host can match with [errors.Is]. Package grants has those of tokens.
var (
	// ErrNoConfig reports that [Open] found no knotrust.toml.
	ErrNoConfig = config.ErrNotFound
	// ErrUntrusted reports files that no person has reviewed with "knotrust trust".
	ErrUntrusted = gate.ErrUntrusted
	// ErrNotFound reports an id that names no decision, grant or waiting call.
	ErrNotFound = gate.ErrNotFound
	// ErrOutdated reports that a file changed between a call's ask and its approval.
	// Authorize the call again, and show it anew.
	ErrOutdated = gate.ErrOutdated
)
