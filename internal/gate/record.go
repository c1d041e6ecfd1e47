package gate

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/redact"
)

// maxRoots is the most roots that a record keeps.
const maxRoots = 32

// Record returns the decision as the log holds it.
func (d *Decision) Record() *audit.Record {
	workspace := ""
	if d.Rules != nil {
		workspace = d.Rules.Dir
	}
	return d.recordFrom(recordOfRequest(&d.request, workspace, d.Rules))
}

// recordOfRequest returns the part of a decision's record that says what was
// asked. Redacting takes time, so it is made before the log is locked.
func recordOfRequest(req *Request, workspace string, rules *judge.Rules) audit.Record {
	name := func(text string) string { return redact.Excerpt(text, judge.MaxName) }
	r := audit.Record{
		Kind: audit.KindDecision, Door: req.Door, Workspace: workspace,
		Server: name(req.Server), Tool: name(req.Tool), Method: req.Method, NoFiles: req.NoFiles,
		Dir:      redact.Excerpt(req.Dir, judge.MaxMessage),
		HostCall: name(req.HostCall), Session: name(req.Session), Subagent: name(req.Subagent), Traceparent: name(req.Traceparent),
	}
	toolMap := req.Map
	if rules != nil {
		r.PolicySet = rules.Set.Hash()
		toolMap = cmp.Or(toolMap, rules.MapName(req.Server))
	}
	if toolMap != req.Server {
		r.Map = toolMap
	}
	if len(req.Roots) != 1 || req.Roots[0] != cmp.Or(req.Dir, workspace) {
		for _, root := range req.Roots[:min(len(req.Roots), maxRoots)] {
			r.Roots = append(r.Roots, redact.Excerpt(root, judge.MaxMessage))
		}
	}
	if len(req.Arguments) > 0 {
		r.Arguments, r.Redacted = redact.Arguments(req.Arguments)
	}
	if len(req.Responses) > 0 {
		r.Responses, _ = redact.Arguments(req.Responses)
	}
	return r
}

// recordFrom adds the answer to the record of the request.
func (d *Decision) recordFrom(r audit.Record) *audit.Record {
	r.ID, r.Time = d.ID, d.Time
	r.Agent, r.By, r.Task = d.Agent, d.By, d.Task
	r.Profile, r.Roles = d.Profile, d.Roles
	r.Outcome, r.Reason, r.Message = d.Outcome, string(d.Reason), d.Message
	r.CallHash, r.Requests = d.CallHash, d.Requests
	r.Grants, r.Spent, r.Continuation = d.Grants, d.Spent, d.Continuation
	r.Prompted, r.Observed, r.Contained = d.Prompted, d.Observed, d.Contained
	r.Approval, r.Expires = d.Approval, d.Expires
	if d.Approval != "" || len(d.Spent) > 0 {
		r.FileState = d.resolved.FileState
	}
	if r.HostCall != "" && d.CallHash != "" {
		r.Terms = d.terms()
	}
	return &r
}

// terms digests all that, beside the call itself, its answer depends on.
func (d *Decision) terms() string {
	call := d.resolved.Call
	text := fmt.Appendf(nil, "%s %q %t %t %t %q %q %t",
		d.Rules.Digest(), d.Roles, call.Observe, call.CanPrompt, call.Sandbox, call.Map, call.Roots, call.NoFiles)
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:16])
}
