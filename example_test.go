package knotrust_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/knotrust/knotrust"
	"github.com/knotrust/knotrust/grants"
)

const refundPolicy = `
@id("small-refunds")
permit (principal, action == Action::"billing/refund", resource)
when { context.input.cents <= 5000 || principal.approved };`

func refund(cents int) knotrust.Call {
	return knotrust.Call{Server: "billing", Tool: "refund", Arguments: fmt.Appendf(nil, `{"cents":%d}`, cents)}
}

var billing = knotrust.Driver{Name: "billing", Run: func(_ context.Context, call knotrust.Call) (json.RawMessage, error) {
	fmt.Println("refunding", string(call.Arguments))
	return json.RawMessage(`{"ok":true}`), nil
}}

func open(policies string) *knotrust.Gate {
	gate, err := knotrust.Open(context.Background(), knotrust.Options{Memory: &knotrust.Memory{Policies: policies}})
	if err != nil {
		log.Fatal(err)
	}
	return gate
}

// A permit runs the call that was authorized, once, and no other.
func Example() {
	ctx, gate := context.Background(), open(refundPolicy)
	defer gate.Close()

	decision := gate.Authorize(ctx, refund(1200))
	fmt.Println(decision.Outcome)

	_, err := gate.Invoke(ctx, decision.Permit, refund(99000), billing)
	fmt.Println(errors.Is(err, grants.ErrWrongCall))
	result, err := gate.Invoke(ctx, decision.Permit, refund(1200), billing)
	fmt.Println(string(result), err)
	_, err = gate.Invoke(ctx, decision.Permit, refund(1200), billing)
	fmt.Println(errors.Is(err, grants.ErrUsed))
	// Output:
	// allow
	// true
	// refunding {"cents":1200}
	// {"ok":true} <nil>
	// true
}

func ExampleGate_Approve() {
	ctx, gate := context.Background(), open(refundPolicy)
	defer gate.Close()

	held := gate.Authorize(ctx, refund(99000))
	fmt.Println(held.Outcome, held.Reason)
	if err := gate.Approve(ctx, held.Approval, "operator"); err != nil {
		fmt.Println(err)
	}
	fmt.Println(gate.Authorize(ctx, refund(99000)).Outcome)
	fmt.Println(gate.Authorize(ctx, refund(99000)).Outcome)
	// Output:
	// ask approval_required
	// allow
	// ask
}

func ExampleGate_Explain() {
	ctx, gate := context.Background(), open("") // the starter policy
	defer gate.Close()

	reviewer := gate.As(knotrust.Identity{Profile: "review"})
	decision := reviewer.Authorize(ctx, knotrust.Call{Tool: "repo.write.files", Arguments: []byte(`{"path":"src/app.go"}`)})
	explanation, err := gate.Explain(ctx, decision.ID)
	if err != nil {
		fmt.Println(err)
		return
	}
	request := explanation.Decision.Requests[0]
	fmt.Println(request.Reason)
	fmt.Println(request.Findings[0].Policy, "needs", request.Findings[0].Clause)
	// Output:
	// missing_role
	// write-sources needs principal in Role::"code_writer"
}

func ExampleGate_Grant() {
	ctx, gate := context.Background(), open("")
	defer gate.Close()

	if _, err := gate.Grant(ctx, grants.Grant{ApproveTask: "ISSUE-1", Expires: time.Now().Add(time.Hour)}); err != nil {
		fmt.Println(err)
	}
	pr := knotrust.Call{Tool: "github.create_pr", Arguments: []byte(`{"repo":"github.com/example/shop"}`)}
	for _, task := range []string{"ISSUE-1", "ISSUE-2"} {
		fmt.Println(task, gate.As(knotrust.Identity{Task: task}).Check(ctx, pr).Outcome)
	}
	// Output:
	// ISSUE-1 allow
	// ISSUE-2 deny
}

// A driver in another process needs only the public key and the project's id.
func ExampleGate_PublicKey() {
	ctx, gate := context.Background(), open(refundPolicy)
	defer gate.Close()
	key, err := gate.PublicKey()
	if err != nil {
		fmt.Println(err)
	}
	permit := gate.Authorize(ctx, refund(1200)).Permit

	redeemer := &grants.Redeemer{Key: key, Project: gate.Project()}
	for _, call := range []knotrust.Call{refund(1201), refund(1200), refund(1200)} {
		_, err := redeemer.Redeem(permit, call.Server, call.Tool, call.Arguments, time.Now())
		fmt.Println(err)
	}
	// Output:
	// the permit is for another call
	// <nil>
	// the permit has been used
}
