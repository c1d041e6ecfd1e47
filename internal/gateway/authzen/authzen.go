// Package authzen lets a host in any language ask the gate, through the OpenID
// AuthZEN Authorization API 1.0.
//
// An evaluation is a decision like any other: it is recorded, it spends the
// grants that it needs, and an ask waits in the inbox until it is asked again.
package authzen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/mcp"
)

// The paths of the API.
const (
	EvaluationPath  = "/access/v1/evaluation"
	EvaluationsPath = "/access/v1/evaluations"
	MetadataPath    = "/.well-known/authzen-configuration"
)

const maxEvaluations = 100

// Metadata describes the API to a client.
type Metadata struct {
	DecisionPoint string `json:"policy_decision_point"`
	Evaluation    string `json:"access_evaluation_endpoint"`
	Evaluations   string `json:"access_evaluations_endpoint"`
}

// Describe returns the metadata of the API at base, which ends in no slash.
func Describe(base string) Metadata {
	return Metadata{base, base + EvaluationPath, base + EvaluationsPath}
}

// Service answers evaluations.
type Service struct {
	Gate *gate.Gate
	// NoFiles says that the callers' files are not on this machine.
	NoFiles bool
	// Allow counts n further evaluations against the caller's rate.
	Allow func(who *identity.Caller, n int) bool
}

type answer struct {
	Decision bool    `json:"decision"`
	Context  details `json:"context"`
}

type details struct {
	ID       string          `json:"id,omitempty"`
	Outcome  audit.Outcome   `json:"outcome,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Message  string          `json:"message,omitempty"`
	Approval string          `json:"approval,omitempty"`
	CallHash string          `json:"call_hash,omitempty"`
	Requests []audit.Request `json:"requests,omitempty"`
	Error    *failure        `json:"error,omitempty"`
}

// failure is an evaluation that did not reach the gate.
type failure struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

type batch struct {
	evaluation
	Evaluations []evaluation `json:"evaluations"`
	Options     struct {
		Semantic string `json:"evaluations_semantic"`
	} `json:"options"`
}

// Serve answers a request to [EvaluationPath] or [EvaluationsPath].
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte, who *identity.Caller) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the Content-Type must be application/json", http.StatusBadRequest)
		return
	}
	var b batch
	if err := json.Unmarshal(body, &b); err != nil {
		http.Error(w, "the request is not an evaluation: "+err.Error(), http.StatusBadRequest)
		return
	}
	trace := mcp.Traceparent(r.Header.Get("Traceparent"))
	if r.URL.Path == EvaluationPath || len(b.Evaluations) == 0 {
		if a := s.evaluate(r.Context(), b.evaluation, who, trace); a.Context.Error != nil {
			http.Error(w, a.Context.Error.Message, a.Context.Error.Status)
		} else {
			reply(w, a)
		}
		return
	}
	stops, err := b.stops()
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	} else if !s.Allow(who, len(b.Evaluations)-1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many evaluations; the limit is serve.rate", http.StatusTooManyRequests)
		return
	}
	var answers []answer
	for _, e := range b.Evaluations {
		e = evaluation{cmp.Or(e.Subject, b.Subject), cmp.Or(e.Action, b.Action), cmp.Or(e.Resource, b.Resource), cmp.Or(e.Context, b.Context)}
		a := s.evaluate(r.Context(), e, who, trace)
		if answers = append(answers, a); stops(a.Decision) {
			break
		}
	}
	reply(w, struct {
		Evaluations []answer `json:"evaluations"`
	}{answers})
}

// stops returns a test for the decision that ends the batch early.
func (b *batch) stops() (func(decision bool) bool, error) {
	if len(b.Evaluations) > maxEvaluations {
		return nil, fmt.Errorf("a request may hold up to %d evaluations", maxEvaluations)
	}
	switch b.Options.Semantic {
	case "", "execute_all":
		return func(bool) bool { return false }, nil
	case "deny_on_first_deny":
		return func(decision bool) bool { return !decision }, nil
	case "permit_on_first_permit":
		return func(decision bool) bool { return decision }, nil
	}
	return nil, errors.New("options.evaluations_semantic must be execute_all, deny_on_first_deny or permit_on_first_permit")
}

func (s *Service) evaluate(ctx context.Context, e evaluation, who *identity.Caller, trace string) answer {
	req := gate.Request{Door: "authzen", Hold: true, Traceparent: trace}
	rules, unusable := s.Gate.Rules(ctx) // without rules, the gate denies with the cause
	var err error
	req.Identity = &who.Identity
	if req.Call, err = e.call(); err == nil && unusable == nil {
		req.Identity, err = e.Subject.identity(who, rules.Config)
	}
	if errors.Is(err, errOtherAgent) {
		return answer{Context: details{Error: &failure{http.StatusForbidden, err.Error()}}}
	} else if err != nil {
		return answer{Context: details{Error: &failure{http.StatusBadRequest, err.Error()}}}
	}
	req.NoFiles = s.NoFiles
	var d *gate.Decision
	if unusable != nil {
		d = s.Gate.RefuseWithout(ctx, req, unusable)
	} else {
		d = s.Gate.Decide(ctx, req)
	}
	a := answer{d.Next() == gate.Run, details{ID: d.ID, Outcome: d.Outcome, Reason: string(d.Reason), Approval: d.Approval, CallHash: d.CallHash, Requests: d.Requests}}
	if d.Outcome != audit.Allow {
		a.Context.Message = d.Text()
	}
	return a
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, body) // the caller has gone, or gets no decision
}
