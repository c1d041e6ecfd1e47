package inbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/state"
	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/text/calltext"
)

const maxMade = 160

// Call names a logged call in a line.
type Call struct {
	// ID is the decision's, Name the tool's, and Made what the tool was given.
	ID   string `json:"id"`
	Name string `json:"name"`
	Made string `json:"made"`
	// Why says why it was refused, if it was.
	Why string `json:"why,omitempty"`
}

// CallOf returns the call of a decision.
func CallOf(decision *audit.Record) *Call {
	return &Call{
		ID: decision.ID, Name: gate.CallName(decision.Server, decision.Tool),
		Made: calltext.Made(decision, maxMade), Why: calltext.Cut(withoutResource(decision.Message), 2*maxMade),
	}
}

var leadingResource = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\S+) on \w+::"(?:[^"\\]|\\.)*"`) })

// withoutResource shortens a refusal's message for a place that shows the call beside it.
func withoutResource(message string) string { return leadingResource().ReplaceAllString(message, "$1") }

func (c *Call) String() string { return strings.TrimSpace(c.Name + " " + c.Made) }

// callsOfRequests returns the call that asked under each request's id, in one pass over the log.
func (l Local) callsOfRequests(ctx context.Context, requests map[string]bool) (map[string]*Call, error) {
	calls := map[string]*Call{}
	if len(requests) == 0 {
		return calls, nil
	}
	for r, err := range l.Gate.SelectBackward(ctx, &store.Filter{Outcome: string(audit.Ask)}) {
		if err != nil {
			return nil, err
		}
		if requests[r.Approval] && calls[r.Approval] == nil {
			calls[r.Approval] = CallOf(r)
		}
		if len(calls) == len(requests) {
			break
		}
	}
	return calls, nil
}

// describe says in words what each grant gives, and for an approval which call it is for.
func (l Local) describe(ctx context.Context, statuses ...gate.GrantStatus) ([]Grant, error) {
	calls, err := l.approvedCalls(ctx, statuses)
	described := make([]Grant, len(statuses))
	for i, status := range statuses {
		call := calls[status.ID]
		described[i] = Grant{GrantStatus: status, Gives: gives(&status.Grant, call), Call: call}
	}
	return described, err
}

// approvedCalls returns, by a grant's id, the one call that a person approved with it.
func (l Local) approvedCalls(ctx context.Context, statuses []gate.GrantStatus) (map[string]*Call, error) {
	once := slices.DeleteFunc(slices.Clone(statuses), func(s gate.GrantStatus) bool { return s.CallHash == "" })
	if len(once) == 0 {
		return nil, nil
	}
	oldest := slices.MinFunc(once, func(a, b gate.GrantStatus) int { return a.IssuedAt.Compare(b.IssuedAt) })
	requestOf := map[string]string{}
	for r, err := range l.Gate.Select(ctx, &store.Filter{Kind: string(audit.KindApproval), Since: oldest.IssuedAt}) {
		if err != nil {
			return nil, err
		}
		for _, grant := range r.Grants {
			requestOf[grant] = r.ID
		}
	}
	requests := map[string]bool{}
	for _, s := range once {
		if requestOf[s.ID] != "" {
			requests[requestOf[s.ID]] = true
		}
	}
	byRequest, err := l.callsOfRequests(ctx, requests)
	byGrant := map[string]*Call{}
	for _, s := range once {
		byGrant[s.ID] = byRequest[requestOf[s.ID]]
	}
	return byGrant, err
}

// closedError says what became of a request that no longer waits.
type closedError struct{ text string }

func (e closedError) Error() string { return e.text }
func (e closedError) Unwrap() error { return gate.ErrNotFound }

// withFate replaces a bare "not found" with what the log says of the request.
func (l Local) withFate(ctx context.Context, id string, cause error) error {
	if !errors.Is(cause, gate.ErrNotFound) || !strings.HasPrefix(id, "a-") {
		return cause
	}
	for r, err := range l.Gate.SelectBackward(ctx, &store.Filter{ID: id}) {
		switch {
		case err != nil:
			return errors.Join(cause, err)
		case r.Kind == audit.KindApproval:
			return closedError{answerText(r)}
		case r.Outcome == audit.Ask:
			return closedError{fmt.Sprintf("the request %s no longer waits: it expired, its task ended, or its call ran", r.Approval)}
		}
	}
	return cause
}

func answerText(answer *audit.Record) string {
	if answer.Event == state.Outdated {
		return fmt.Sprintf("the request %s is closed, because a file that it writes changed after it was held", answer.ID)
	}
	text := fmt.Sprintf("the request %s was already %s", answer.ID, answer.Event)
	if answer.By != "" {
		text += " by " + answer.By
	}
	return text + " at " + answer.Time.Local().Format(time.DateTime)
}
