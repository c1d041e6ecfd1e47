package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

const (
	// maxTold is how many refusals are told on standard error, and maxRefusals how many are remembered.
	maxTold     = 10
	maxRefusals = 10_000
	// maxChanges is how many changed paths are remembered.
	maxChanges = 1_000_000
	// builtIn is the policy named for what no sandbox may do.
	builtIn = "sandbox"
	wayOut  = "knotrust run --unconfined, which a person must approve"
)

// report gathers what a sandbox changed, reached and was refused.
type report struct {
	mu     sync.Mutex
	stderr *os.File
	// changed says of each id whether the sandbox made the file.
	changed map[string]bool
	reached []string
	refused []audit.Request
	seen    map[refusalKey]bool
}

type refusalKey struct {
	action   string
	resource audit.Entity
}

func newReport(stderr *os.File) *report {
	return &report{stderr: stderr, changed: map[string]bool{}, seen: map[refusalKey]bool{}}
}

// change notes a change. What the sandbox made and removed again is forgotten.
func (r *report) change(id string, operation broker.Operation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	made, known := r.changed[id]
	switch {
	case made && (operation == broker.Remove || operation == broker.MoveAway):
		delete(r.changed, id)
	case !known && len(r.changed) < maxChanges:
		r.changed[id] = operation == broker.Create
	}
}

func (r *report) created(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed[id]
}

// changedOlder reports whether the sandbox has changed or removed a file that was there before it.
func (r *report) changedOlder(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	made, known := r.changed[id]
	return known && !made
}

func (r *report) reach(endpoint string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.reached, endpoint) && len(r.reached) < maxRefusals {
		r.reached = append(r.reached, endpoint)
	}
}

// refuse notes the request that a verdict explains. remedy, if there is one, replaces its own.
func (r *report) refuse(v judge.Verdict, remedy string) {
	explained := func(request audit.Request) bool {
		return request.Outcome == v.Outcome && request.Reason == string(v.Reason)
	}
	request := audit.Request{Outcome: audit.Deny, Reason: string(v.Reason), Policies: []string{}}
	if at := slices.IndexFunc(v.Requests, explained); at >= 0 {
		request = v.Requests[at]
	} else if len(v.Requests) > 0 {
		request.Action = v.Requests[0].Action
		request.Resource = v.Requests[0].Resource
	}
	request.Remedy = cmp.Or(remedy, request.Remedy)
	r.add(request, cmp.Or(v.Message, "the rules changed while it was judged"))
}

// fail notes an access that could not be judged, or whose content could not be kept.
func (r *report) fail(action model.Action, id string, reason model.Reason, cause error) {
	request := audit.Request{
		Action: string(action), Resource: audit.Entity{Type: "Path", ID: id},
		Outcome: audit.Deny, Reason: string(reason), Policies: []string{builtIn},
	}
	if reason == model.Forbidden {
		request.Remedy = wayOut
	}
	r.add(request, judge.Describe(&request)+": "+cause.Error())
}

// refuseUntil notes a write that will pass once another call has ended.
func (r *report) refuseUntil(id string, latest time.Time, cause error) {
	request := audit.Request{
		Action: string(model.WriteFiles), Resource: audit.Entity{Type: "Path", ID: id},
		Outcome: audit.Deny, Reason: string(model.Forbidden), Policies: []string{builtIn},
		Remedy: "the same command again, once that call has ended or after " + latest.Format(time.DateTime) + "; or " + wayOut,
	}
	r.add(request, judge.Describe(&request)+": "+cause.Error())
}

func (r *report) refuseSocket(id string) {
	request := audit.Request{
		Action: string(model.Fetch), Resource: audit.Entity{Type: "Path", ID: id},
		Outcome: audit.Deny, Reason: string(model.Forbidden), Policies: []string{builtIn},
		Remedy: wayOut,
	}
	r.add(request, fmt.Sprintf("no sandbox of this workspace serves the socket %q, and those of the host are out of reach", id))
}

func (r *report) refuseVariable(name string) {
	request := audit.Request{
		Action: string(model.ReadSecrets), Resource: audit.Entity{Type: "Path", ID: environmentFile},
		Outcome: audit.Deny, Reason: string(model.MissingRole), Policies: []string{builtIn},
		Remedy: "a grant: knotrust grant issue --for 1h --action secrets.read --resource " + environmentFile,
	}
	r.add(request, "the variable "+name+" holds a credential, and is left out of the environment")
}

func (r *report) add(request audit.Request, message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := refusalKey{request.Action, request.Resource}
	if r.seen[key] || len(r.seen) >= maxRefusals {
		return
	}
	r.seen[key] = true
	r.refused = append(r.refused, request)
	text := fmt.Sprintf("knotrust: refused in the sandbox (%s): %s.\n", request.Reason, redact.Visible(strings.TrimSuffix(message, ".")))
	if request.Remedy != "" {
		text += "knotrust: what would allow it: " + redact.Visible(request.Remedy) + "\n"
	}
	if len(r.seen) == maxTold+1 {
		text = "knotrust: more is refused; \"knotrust explain\" lists it when the command has ended.\n"
	}
	if r.stderr != nil && len(r.seen) <= maxTold+1 {
		fmt.Fprint(r.stderr, text)
	}
}

// say tells something that is no refusal.
func (r *report) say(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stderr != nil {
		fmt.Fprintf(r.stderr, "knotrust: %s.\n", text)
	}
}

// silence leaves later refusals to the record.
func (r *report) silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stderr = nil
}

// take returns what has happened since it was last called.
func (r *report) take() gate.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A record has room for few paths, and a project's own files lie less deep than its dependencies.
	changed := slices.Sorted(maps.Keys(r.changed))
	if len(changed) > 100 {
		slices.SortStableFunc(changed, func(a, b string) int { return cmp.Compare(r.rank(a), r.rank(b)) })
	}
	result := gate.Result{Driver: "sandbox", Changed: changed, Reached: r.reached, Refused: r.refused}
	r.changed = map[string]bool{}
	r.reached = nil
	r.refused = nil
	return result
}

// rank puts files that were there before first, and then the new ones by depth.
func (r *report) rank(id string) int {
	if !r.changed[id] {
		return 0
	}
	return 1 + strings.Count(id, "/")
}
