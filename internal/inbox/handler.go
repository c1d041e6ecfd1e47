package inbox

import (
	"cmp"
	"embed"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/text/period"
	"github.com/knotrust/knotrust/internal/tools/learn"
	"github.com/knotrust/knotrust/internal/tools/report"
)

// Prefix is where a server mounts the [Handler].
const Prefix = "/inbox/"

const (
	apiPath = "api/v1/"
	maxBody = 2 << 20
	// contentPolicy lets the page load its own files and nothing else, and lets no string become markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

//go:embed page
var page embed.FS

// ErrForbidden marks an error of authentication as "known, but no approver".
var ErrForbidden = errors.New("not allowed")

// Approver is the person behind a request, and the agent that they can act as, if any.
type Approver struct {
	Name, Agent string
	// personal is as in [Local]. Only [Personal] sets it.
	personal bool
}

// Authenticate returns who made a request. Its error is shown to the caller.
type Authenticate func(*http.Request) (Approver, error)

// The bodies of requests, and of a failure.
type (
	approveBody struct {
		// For is a duration such as "1h"; none means once.
		For string `json:"for,omitempty"`
	}
	rejectBody struct {
		Why string `json:"why,omitempty"`
	}
	addBody struct {
		Token string `json:"token"`
	}
	ruleBody struct {
		// Cedar is the rule as the person saw it.
		Cedar string `json:"cedar"`
	}
	nothing struct{}
	failure struct {
		Error string `json:"error"`
	}
)

// Handler serves the page and its API below [Prefix]. The page's files hold
// nothing private and are open to all; every API request is authenticated, and
// one that a browser sends from another origin is refused.
func Handler(g *gate.Gate, authenticate Authenticate) http.Handler {
	a := &api{g, authenticate, http.NewServeMux()}
	files, _ := fs.Sub(page, "page") // the name is valid
	a.mux.Handle("GET "+Prefix, http.StripPrefix(Prefix, http.FileServerFS(files)))

	get(a, "status", func(s Local, r *http.Request) (*Status, error) { return s.Status(r.Context()) })
	get(a, "approvals", func(s Local, r *http.Request) ([]gate.Held, error) { return s.Pending(r.Context()) })
	get(a, "reviews", func(s Local, r *http.Request) ([]*Review, error) { return s.Reviews(r.Context()) })
	get(a, "approvals/{id}", func(s Local, r *http.Request) (*Review, error) { return s.Review(r.Context(), r.PathValue("id")) })
	post(a, "approvals/{id}/approve", approve)
	post(a, "approvals/{id}/reject", func(s Local, r *http.Request, body rejectBody) (nothing, error) {
		return nothing{}, s.Reject(r.Context(), r.PathValue("id"), body.Why)
	})
	get(a, "grants", func(s Local, r *http.Request) ([]Grant, error) { return s.Grants(r.Context()) })
	get(a, "grants/{id}", func(s Local, r *http.Request) (*Grant, error) { return s.Grant(r.Context(), r.PathValue("id")) })
	post(a, "grants/issue", func(s Local, r *http.Request, body grants.Grant) (*Grant, error) { return s.Issue(r.Context(), body) })
	post(a, "grants/add", func(s Local, r *http.Request, body addBody) (*Grant, error) { return s.Add(r.Context(), body.Token) })
	post(a, "grants/{id}/revoke", func(s Local, r *http.Request, _ nothing) (nothing, error) {
		return nothing{}, s.Revoke(r.Context(), r.PathValue("id"))
	})
	get(a, "timeline", timeline)
	get(a, "report", reports)
	get(a, "rules/{id}", propose)
	post(a, "rules/{id}/add", addRule)
	get(a, "decisions/{id}", func(s Local, r *http.Request) (*Explanation, error) {
		return s.Explain(r.Context(), r.PathValue("id"))
	})

	guarded := http.NewCrossOriginProtection().Handler(a.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cache-Control", "no-store")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		guarded.ServeHTTP(w, r)
	})
}

func approve(s Local, r *http.Request, body approveBody) (*Grant, error) {
	length, err := period.Parse(cmp.Or(body.For, "0"))
	if err != nil || length < 0 {
		return nil, fmt.Errorf(`"for" is %q; want a duration such as "1h"`, body.For)
	}
	return s.Approve(r.Context(), r.PathValue("id"), length)
}

func timeline(s Local, r *http.Request) (*Timeline, error) {
	values := r.URL.Query()
	span, spanErr := period.Parse(cmp.Or(values.Get("span"), "24h"))
	before, beforeErr := strconv.ParseUint(cmp.Or(values.Get("before"), "0"), 10, 64)
	if spanErr != nil || beforeErr != nil {
		return nil, errors.New(`"span" is a duration such as "24h", and "before" a record's number`)
	}
	return s.Timeline(r.Context(), Query{Span: span, Text: values.Get("text"), Outcome: values.Get("outcome"), Before: before})
}

func reports(s Local, r *http.Request) ([]*report.Report, error) {
	span, err := period.Parse(cmp.Or(r.URL.Query().Get("since"), "1d"))
	if err != nil {
		return nil, err
	}
	all := r.URL.Query().Get("all") == "true"
	if all && !s.Personal {
		return nil, fmt.Errorf("%w: a gateway shows only its own project", ErrForbidden)
	}
	return s.Reports(r.Context(), time.Now().Add(-span), all)
}

func propose(s Local, r *http.Request) (*Proposal, error) {
	if !s.Personal {
		return nil, fmt.Errorf("%w: a gateway's policies are changed in its own files", ErrForbidden)
	}
	return s.Propose(r.Context(), r.PathValue("id"), learn.Reach{WholeHost: r.URL.Query().Get("host") == "true"})
}

func addRule(s Local, r *http.Request, body ruleBody) (nothing, error) {
	proposal, err := propose(s, r)
	if err != nil {
		return nothing{}, err
	}
	if proposal.Cedar != body.Cedar {
		return nothing{}, errors.New("the rule is no longer the one that was shown; look at it again")
	}
	return nothing{}, s.AddPersonal(r.Context(), proposal)
}

type api struct {
	gate         *gate.Gate
	authenticate Authenticate
	mux          *http.ServeMux
}

func get[Out any](a *api, path string, serve func(Local, *http.Request) (Out, error)) {
	route(a, http.MethodGet, path, serve)
}

func post[In, Out any](a *api, path string, serve func(Local, *http.Request, In) (Out, error)) {
	route(a, http.MethodPost, path, func(s Local, r *http.Request) (out Out, err error) {
		// No form can send this type, so no other site can post without asking first.
		kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if kind != "application/json" {
			return out, errors.New("the Content-Type must be application/json")
		}
		var body In
		if err := json.UnmarshalRead(r.Body, &body, json.RejectUnknownMembers(true)); err != nil {
			return out, fmt.Errorf("reading the request: %w", err)
		}
		return serve(s, r, body)
	})
}

func route[Out any](a *api, method, path string, serve func(Local, *http.Request) (Out, error)) {
	a.mux.HandleFunc(method+" "+Prefix+apiPath+path, func(w http.ResponseWriter, r *http.Request) {
		approver, err := a.authenticate(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, err, http.StatusUnauthorized)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		out, err := serve(Local{Gate: a.gate, By: approver.Name, OwnAgent: approver.Agent, Personal: approver.personal}, r)
		if err != nil {
			fail(w, err, http.StatusBadRequest)
			return
		}
		reply(w, http.StatusOK, out)
	})
}

func fail(w http.ResponseWriter, err error, status int) {
	switch {
	case errors.Is(err, gate.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, gate.ErrOwnCall), errors.Is(err, ErrForbidden):
		status = http.StatusForbidden
	}
	reply(w, status, failure{err.Error()})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	enc := stdjson.NewEncoder(w)
	enc.SetEscapeHTML(false) // arguments keep their bytes
	_ = enc.Encode(body)     // it fails only when the caller has gone
}
