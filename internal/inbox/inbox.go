// Package inbox is what a person does with a gate: answer held calls, give and
// revoke grants, and see what happened. [Local] does it on this machine,
// [Handler] offers that over HTTP with a page, and [Client] calls such a handler.
package inbox

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/model"
)

// Service acts for one approver. An id may be any unique prefix.
type Service interface {
	Status(ctx context.Context) (*Status, error)

	// Pending returns the calls that wait, oldest first.
	Pending(ctx context.Context) ([]gate.Held, error)
	// Reviews is [Service.Review] of each of those.
	Reviews(ctx context.Context) ([]*Review, error)
	Review(ctx context.Context, id string) (*Review, error)
	// Approve lets the call run once or, given a period, signs its [Review.Offer].
	Approve(ctx context.Context, id string, period time.Duration) (*Grant, error)
	Reject(ctx context.Context, id, why string) error

	Grants(ctx context.Context) ([]Grant, error)
	Grant(ctx context.Context, id string) (*Grant, error)
	// Issue signs a grant and adds it. Its id, agent, project and time may be empty.
	Issue(ctx context.Context, grant grants.Grant) (*Grant, error)
	// Add adds a grant that was signed elsewhere.
	Add(ctx context.Context, token string) (*Grant, error)
	Revoke(ctx context.Context, id string) error

	Timeline(ctx context.Context, q Query) (*Timeline, error)
	Explain(ctx context.Context, id string) (*Explanation, error)
}

// Status says whose inbox this is.
type Status struct {
	Project  string `json:"project"`
	Approver string `json:"approver"`
	Task     string `json:"task,omitempty"`
	// Seq is the log's length: while it stays, things change only by expiring.
	Seq uint64 `json:"seq"`
	// Problem says why every call is denied now, if it is.
	Problem string `json:"problem,omitempty"`
	// Notice says that the files in force are not those in the workspace.
	Notice string `json:"notice,omitempty"`
	// Personal is as in [Local].
	Personal bool `json:"personal,omitempty"`
}

// Grant is a grant, what has become of it, and what it gives in words.
type Grant struct {
	gate.GrantStatus
	Gives string `json:"gives"`
	// Call is the one call that an approval is for.
	Call *Call `json:"call,omitempty"`
}

// Explanation is a decision, and its result if it ran.
type Explanation struct {
	gate.Explanation
	// Fields are the recorded arguments: redacted and bounded.
	Fields []Field `json:"fields"`
}

// Gives says in one line what a grant gives, and what narrows it.
func Gives(g *grants.Grant) string { return gives(g, nil) }

func gives(g *grants.Grant, approved *Call) string {
	var parts []string
	for _, s := range g.Scopes {
		actions := strings.Join(s.Actions, ", ")
		onlyTools := !slices.ContainsFunc(s.Actions, func(a string) bool { return !model.Action(a).IsTool() })
		if onlyTools && (s.Resource == "*" || s.Resource == actions) {
			parts = append(parts, actions+" with any arguments")
		} else {
			parts = append(parts, actions+" on "+s.Resource)
		}
	}
	for _, role := range g.Roles {
		parts = append(parts, "role "+role)
	}
	if g.ApproveTask != "" {
		parts = append(parts, "approval of task "+g.ApproveTask)
	}
	for _, name := range slices.Sorted(maps.Keys(g.Claims)) {
		parts = append(parts, "claim "+name+"="+strings.Join(g.Claims[name], ","))
	}
	if approved != nil {
		parts = append(parts, "only the call "+approved.String())
	} else if g.CallHash != "" {
		parts = append(parts, fmt.Sprintf("only the call %.19s…", g.CallHash))
	}
	if g.Person != "" {
		parts = append(parts, "only for "+g.Person)
	}
	if g.Task != "" {
		parts = append(parts, "only in task "+g.Task)
	}
	return strings.Join(parts, "; ")
}
