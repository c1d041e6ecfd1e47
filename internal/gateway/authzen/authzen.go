// Package authzen lets a host in any language ask the gate, through the OpenID
// AuthZEN Authorization API 1.0.
//
// An evaluation is a decision like any other: it is recorded, it spends the
// grants that it needs, and an ask waits in the inbox until it is asked again.
package authzen

import (
	"errors"
	"fmt"
	"mime"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/gateway/identity"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/text/rawjson"
	"github.com/knotrust/knotrust/internal/upstream"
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
	Reason   model.Reason    `json:"reason,omitempty"`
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

// Serve answers a request to [EvaluationPath] or [EvaluationsPath].
func (s *Service) Serve(w http.ResponseWriter, r *http.Request, body []byte, who *identity.Caller) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the Content-Type must be application/json", http.StatusBadRequest)
		return
	}
	top, err := rawjson.ParseStrict(body)
	var items []jsontext.Value
	list := top.Value("evaluations")
	if r.URL.Path == EvaluationsPath && !rawjson.Absent(list) {
		items, err = rawjson.Items(list)
	}
	if err != nil {
		http.Error(w, "the request is not an evaluation: "+err.Error(), http.StatusBadRequest)
		return
	}
	if len(items) > 0 {
		s.serveBatch(w, r, top, items, who)
		return
	}
	a := s.evaluate(r, readEvaluation(top, nil), who)
	if problem := a.Context.Error; problem != nil {
		http.Error(w, problem.Message, problem.Status)
		return
	}
	reply(w, a)
}

func (s *Service) serveBatch(w http.ResponseWriter, r *http.Request, top rawjson.Object, items []jsontext.Value, who *identity.Caller) {
	stops, err := stopRule(top.Child("options").Value("evaluations_semantic"))
	if len(items) > maxEvaluations {
		err = fmt.Errorf("a request may hold up to %d evaluations", maxEvaluations)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if !s.Allow(who, len(items)-1) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many evaluations; the limit is serve.rate", http.StatusTooManyRequests)
		return
	}
	var answers []answer
	for _, item := range items {
		a := failed(http.StatusBadRequest, errors.New("an evaluation must be an object"))
		if own, err := rawjson.Parse(item); err == nil {
			a = s.evaluate(r, readEvaluation(own, top), who)
		}
		answers = append(answers, a)
		if stops(a.Decision) {
			break
		}
	}
	reply(w, struct {
		Evaluations []answer `json:"evaluations"`
	}{answers})
}

// stopRule returns a test for the decision that ends a batch early.
func stopRule(semantic []byte) (func(decision bool) bool, error) {
	switch name := rawjson.Unquote(semantic); {
	case rawjson.Absent(semantic) || string(semantic) == `""` || name == "execute_all":
		return func(bool) bool { return false }, nil
	case name == "deny_on_first_deny":
		return func(decision bool) bool { return !decision }, nil
	case name == "permit_on_first_permit":
		return func(decision bool) bool { return decision }, nil
	}
	return nil, errors.New("options.evaluations_semantic must be execute_all, deny_on_first_deny or permit_on_first_permit")
}

func (s *Service) evaluate(r *http.Request, e evaluation, who *identity.Caller) answer {
	ctx := r.Context()
	req := gate.Request{Identity: &who.Identity, Door: "authzen", Hold: true, Traceparent: jsonrpc.Traceparent(r.Header.Get("Traceparent"))}
	var callErr error
	req.Call, callErr = e.call()
	req.NoFiles = s.NoFiles
	if callErr != nil && !errors.Is(callErr, errWrongType) {
		return failed(http.StatusBadRequest, callErr)
	}
	rules, err := s.Gate.Rules(ctx)
	if err != nil {
		return answerOf(s.Gate.RefuseWithout(ctx, req, err))
	}
	req.Identity, err = e.identity(who, rules.Config)
	switch {
	case errors.Is(err, errOtherAgent):
		return failed(http.StatusForbidden, err)
	case err != nil:
		return failed(http.StatusBadRequest, err)
	case callErr != nil:
		return answerOf(s.Gate.Refuse(ctx, req, model.BadInput, callErr.Error()))
	}
	if server := rules.Servers[req.Server]; server.URL != "" || len(server.Command) > 0 {
		described := upstream.Describe(rules.Project, upstream.Server{Name: req.Server, AtGateway: true})
		req.Map = described.Map
		req.Roots = described.Roots
		req.NoFiles = req.NoFiles || described.NoFiles
	}
	return answerOf(s.Gate.Advise(ctx, req))
}

func failed(status int, err error) answer {
	return answer{Context: details{Error: &failure{status, err.Error()}}}
}

func answerOf(d *gate.Decision) answer {
	a := answer{Decision: d.Next() == gate.Run}
	a.Context = details{ID: d.ID, Outcome: d.Outcome, Reason: d.Reason, Approval: d.Approval, CallHash: d.CallHash, Requests: d.Requests}
	if d.Outcome != audit.Allow {
		a.Context.Message = d.Text()
	}
	return a
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, body) // the caller has gone, or gets no decision
}
