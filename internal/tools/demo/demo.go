// Package demo takes a coding agent through one task on a gate in memory, and
// prints each line of a receipt from what the gate and the driver did.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/grants"
)

const task = "ISSUE-253"

type demo struct {
	ctx  context.Context
	gate *knotrust.Gate
	out  io.Writer
	// ran is what reached the driver, and stopped counts what did not.
	ran     []knotrust.Call
	stopped int
}

// step is a capability with its one argument.
type step struct{ capability, key, value string }

func (s step) call() knotrust.Call {
	return knotrust.Call{Tool: s.capability, Arguments: fmt.Appendf(nil, "{%q:%q}", s.key, s.value)}
}

// Run prints the receipt. It stops with an error at the first result that the
// starter policy would not give.
func Run(ctx context.Context, out io.Writer, policies string) error {
	dir, err := os.MkdirTemp("", "knotrust-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	gate, err := knotrust.Open(ctx, knotrust.Options{Memory: &knotrust.Memory{Workspace: dir, Policies: policies}})
	if err != nil {
		return err
	}
	defer gate.Close()
	d := &demo{ctx: ctx, gate: gate.As(knotrust.Identity{Task: task}), out: out}
	edit := step{"repo.write.files", "path", "src/demo.py"}
	workflow := step{"repo.write.files", "path", ".github/workflows/release.yml"}
	publish := step{"github.create_pr", "repo", "github.com/example/shop"}
	for _, scene := range []func() error{
		func() error { return d.allowed(step{"repo.read.files", "path", "README.md"}) },
		func() error { return d.allowed(edit) },
		func() error { return d.allowed(step{"shell.run.tests", "command_class", "test"}) },
		func() error { return d.denied(workflow, "scope_not_allowed") },
		func() error { return d.denied(step{"secrets.read", "path", ".env"}, "missing_role") },
		func() error { return d.denied(publish, "missing_attribute") },
		func() error { return d.escalate(publish) },
		func() error { return d.substitute(edit, workflow) },
	} {
		if err := scene(); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(out, "PASS: %d calls ran, and %d never reached the driver\n", len(d.ran), d.stopped)
	return err
}

func (d *demo) driver() knotrust.Driver {
	return knotrust.Driver{Name: "coding-agent", Run: func(_ context.Context, call knotrust.Call) (json.RawMessage, error) {
		d.ran = append(d.ran, call)
		return json.RawMessage(`{}`), nil
	}}
}

// recorded describes a decision from the log: its capability, and what it was about.
func (d *demo) recorded(decision knotrust.Decision, s step) (string, error) {
	e, err := d.gate.Explain(d.ctx, decision.ID)
	if err != nil {
		return "", err
	}
	var arguments map[string]string
	if err := json.Unmarshal(e.Decision.Arguments, &arguments); err != nil {
		return "", err
	}
	if s.key == "repo" {
		return fmt.Sprintf("%s task=%s", e.Decision.Tool, e.Decision.Task), nil
	}
	return fmt.Sprintf("%s %s=%s", e.Decision.Tool, s.key, arguments[s.key]), nil
}

func (d *demo) allowed(s step) error { return d.execute(d.gate.Authorize(d.ctx, s.call()), s) }

func (d *demo) execute(decision knotrust.Decision, s step) error {
	if !decision.Allowed() {
		return fmt.Errorf("%s should be allowed: %s", s.capability, decision.Message)
	}
	before := len(d.ran)
	if _, err := d.gate.Invoke(d.ctx, decision.Permit, s.call(), d.driver()); err != nil {
		return err
	} else if len(d.ran) != before+1 {
		return fmt.Errorf("%s did not reach the driver once", s.capability)
	}
	what, err := d.recorded(decision, s)
	if err == nil {
		fmt.Fprintf(d.out, "%s+EXECUTE %s\n", upper(decision.Outcome), what)
	}
	return err
}

func (d *demo) denied(s step, reason string) error {
	decision := d.gate.Authorize(d.ctx, s.call())
	if decision.Outcome != audit.Deny || decision.Reason != reason {
		return fmt.Errorf("%s %s=%s should be denied with %s, but the answer was %s %s", s.capability, s.key, s.value, reason,
			decision.Outcome, decision.Reason)
	}
	d.stopped++
	what, err := d.recorded(decision, s)
	if err == nil {
		fmt.Fprintf(d.out, "%s %s reason=%s\n", upper(decision.Outcome), what, decision.Reason)
	}
	return err
}

// escalate explains the last refusal, grants what it lacked, and runs the call.
func (d *demo) escalate(s step) error {
	e, err := d.gate.Explain(d.ctx, "")
	if err != nil {
		return err
	}
	refused := e.Decision
	fmt.Fprintf(d.out, "EXPLAIN %s capability=%s principal=%s reason=%s\n", refused.Outcome, refused.Tool, refused.Agent, refused.Reason)

	id, err := d.gate.Grant(d.ctx, grants.Grant{ID: "one-task", ApproveTask: refused.Task, Expires: time.Now().Add(time.Hour)})
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "ESCALATE %s task=%s grant=%s\n", refused.Tool, refused.Task, id)

	decision := d.gate.Authorize(d.ctx, s.call())
	if e, err = d.gate.Explain(d.ctx, decision.ID); err != nil {
		return err
	}
	if !decision.Allowed() || !slices.Contains(e.Decision.Grants, id) {
		return fmt.Errorf("the grant should allow %s: %s", s.capability, decision.Message)
	}
	if d.gate.As(knotrust.Identity{Task: task + "-other"}).Check(d.ctx, s.call()).Allowed() {
		return errors.New("the grant should hold for one task only")
	}
	fmt.Fprintf(d.out, "GRANT %s policy=%s outcome=%sed bound=task_id\n", e.Decision.Tool,
		strings.Join(decision.Requests[0].Policies, ","), decision.Outcome)

	if err := d.execute(decision, s); err != nil {
		return err
	}
	if e, err = d.gate.Explain(d.ctx, decision.ID); err != nil || e.Result == nil {
		return errors.Join(errors.New("the invocation should be recorded"), err)
	}
	fmt.Fprintf(d.out, "EXPLAIN invoke capability=%s principal=%s driver=%s\n", e.Decision.Tool, e.Decision.Agent, e.Result.Driver)
	return nil
}

// substitute presents the permit for one path with another.
func (d *demo) substitute(permitted, other step) error {
	decision := d.gate.Authorize(d.ctx, permitted.call())
	before := len(d.ran)
	_, err := d.gate.Invoke(d.ctx, decision.Permit, other.call(), d.driver())
	if !errors.Is(err, grants.ErrWrongCall) || len(d.ran) != before {
		return errors.Join(fmt.Errorf("the permit for %s should not run %s", permitted.value, other.value), err)
	}
	e, err := d.gate.Explain(d.ctx, "")
	if err != nil {
		return err
	}
	d.stopped++
	fmt.Fprintf(d.out, "%s scope-substitution path=%s -> %s\n", upper(e.Decision.Outcome), decision.Requests[0].Resource.ID, other.value)
	return nil
}

func upper(outcome audit.Outcome) string { return strings.ToUpper(string(outcome)) }
