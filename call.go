package knotrust

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gate"
)

// Call is one use of a tool.
type Call struct {
	// Server names the tool's server. Without one, Tool is a capability such as
	// "repo.read.files", with the argument path, command_class, url or repo, or
	// it is "shell", with the argument command.
	Server, Tool string
	// Arguments is a JSON object.
	Arguments json.RawMessage
	// Dir is the absolute working directory; by default the workspace.
	Dir string
}

// Decision is the answer to a call. Its zero value allows nothing.
type Decision struct {
	// ID names the decision in the log. A dry run has none.
	ID      string
	Outcome audit.Outcome
	// Reason is a short code for a refusal, such as [ReasonMissingRole]. Message
	// says the same for a model or a person, with what would allow the call.
	Reason, Message string
	CallHash        string
	Requests        []audit.Request
	// Permit lets [Gate.Invoke] run an allowed call, once and within a minute.
	Permit string
	// Approval is the id under which an ask waits for a person. Once it is
	// approved, authorize the same call again.
	Approval string
}

// Allowed reports whether the call may run.
func (d Decision) Allowed() bool { return d.Outcome == audit.Allow }

// Driver runs calls for the host.
type Driver struct {
	// Name goes into the log.
	Name string
	Run  func(context.Context, Call) (json.RawMessage, error)
}

// Explanation is what the log holds on one decision.
type Explanation struct {
	Decision *audit.Record
	// Result is nil unless the call has run.
	Result *audit.Record
}

// String returns the explanation as "knotrust explain" prints it.
func (e *Explanation) String() string {
	return (&gate.Explanation{Decision: e.Decision, Result: e.Result}).Text()
}

// Check says how a call would be answered now. It records and spends nothing,
// and gives no permit.
func (g *Gate) Check(ctx context.Context, call Call) Decision {
	return decision(g.gate.Check(ctx, g.request(call)))
}

// Authorize decides a call and records the answer. An allowed call has spent
// the grants that it needed, and comes with a permit.
func (g *Gate) Authorize(ctx context.Context, call Call) Decision {
	req := g.request(call)
	req.Hold = true
	d, permit := g.gate.Authorize(ctx, req)
	out := decision(d)
	out.Permit = permit
	return out
}

// Invoke runs the driver if the permit is for exactly this call and caller, and
// records how it ended. Otherwise it records a denial; the error then matches
// grants.ErrWrongCall, grants.ErrUsed, grants.ErrRefused or [ErrUntrusted], or says
// what else is wrong.
func (g *Gate) Invoke(ctx context.Context, permit string, call Call, driver Driver) (json.RawMessage, error) {
	call.Arguments = bytes.Clone(call.Arguments) // the bytes that run are the bytes that were hashed
	d, err := g.gate.Redeem(ctx, permit, g.request(call))
	if err != nil {
		return nil, err
	}
	result := gate.Result{Driver: driver.Name, Message: "the driver panicked"}
	start := time.Now()
	defer func() {
		result.Duration = time.Since(start)
		g.gate.Finish(d, result)
	}()
	out, err := driver.Run(ctx, call)
	result.Success, result.Message = err == nil, ""
	if err != nil {
		result.Message = err.Error()
	}
	return out, err
}

// Explain returns the decision with the given id, or with none the last refusal.
func (g *Gate) Explain(ctx context.Context, id string) (*Explanation, error) {
	e, err := g.gate.Explain(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Explanation{e.Decision, e.Result}, nil
}

func (g *Gate) request(call Call) gate.Request {
	return gate.Request{
		Call:     entities.Call{Server: call.Server, Tool: call.Tool, Arguments: call.Arguments, Dir: call.Dir},
		Identity: &g.who,
	}
}

func decision(d *gate.Decision) Decision {
	out := Decision{
		ID: d.ID, Outcome: d.Outcome, Reason: string(d.Reason),
		CallHash: d.CallHash, Requests: d.Requests, Approval: d.Approval,
	}
	if !out.Allowed() {
		out.Message = d.Text()
	}
	return out
}
