package symbolic_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

var (
	seed   = flag.Uint64("seed", 1, "the first seed of the generated cases")
	rounds = flag.Uint64("rounds", 300, "how many cases to generate")
)

var names = symbolic.Names{Labels: model.Strings(model.Labels()), Tools: []string{"billing/refund"}, Mapped: []string{"refund"}}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func subset(r *rand.Rand, from ...types.Value) types.Set {
	return types.NewSet(slices.DeleteFunc(from, func(types.Value) bool { return r.IntN(2) == 0 })...)
}

func newSolver(t *testing.T) *smt.Solver {
	if testing.Short() {
		t.Skip("it needs the solver")
	}
	solver, err := smt.NewSolver(10 * time.Second)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(solver.Close)
	return solver
}

func newResolver(t *testing.T) *entities.Resolver {
	var config entities.Config
	if _, err := toml.Decode(`
labels.writable = ["src/**"]
maps.billing.tools.refund = { harmless = true, decimals = ["price"] }`, &config); err != nil {
		t.Fatal(err)
	}
	resolver, err := entities.NewResolver(entities.Options{Workspace: t.TempDir(), Config: config})
	if err != nil {
		t.Fatal(err)
	}
	return resolver
}

// randomCall returns a call. It is only ever resolved.
func randomCall(r *rand.Rand) entities.Call {
	direct := func(tool, name string, values ...string) entities.Call {
		return entities.Call{Tool: tool, Arguments: fmt.Appendf(nil, "{%q:%q}", name, pick(r, values...))}
	}
	var input []string
	for _, name := range []string{"n", "s", "list", "opts", "price", "force"} {
		usual := map[string][]string{
			"n": {"0", "5000", "5001", "-1", "9223372036854775807", "-9223372036854775808"}, "s": {
				`"a"`, `"aa"`, `"T-1"`, `"*"`, `"é\"\\\udbff\udfff"`,
			},
			"list": {`[]`, `["a"]`, `["a","T-1",1]`, `[["a"],{"force":true}]`}, "opts": {
				`{}`, `{"force":true}`, `{"n":1,"s":"a"}`, `{"force":true,"z":1}`,
			},
			"price": {"1.5", "-0.0001", "2"}, "force": {"true", "false"},
		}[name]
		if name != "price" && r.IntN(8) == 0 {
			usual = []string{`"a"`, "1", "true", "[]", "{}"}
		}
		if r.IntN(8) > 0 {
			input = append(input, fmt.Sprintf("%q:%s", name, pick(r, usual...)))
		}
	}
	refund := entities.Call{Server: "billing", Tool: "refund", Arguments: json.RawMessage("{" + strings.Join(input, ",") + "}")}
	return pick(r, refund, refund, refund, refund, refund,
		entities.Call{Server: pick(r, "other", "billing"), Tool: pick(r, "a", "a/b"), Arguments: json.RawMessage(`{"n":1,"list":["a"]}`)},
		direct(pick(r, "repo.read.files", "repo.write.files", "secrets.read"), "path", ".", "/", "src", "src/app.go", "src/.env",
			"src/a:/b", "srcs/é", "knotrust.toml", "/etc/example"),
		direct("repo.write.files", "path", "src/app.go", "a", ".git/config"),
		direct("shell", "command", "ls src", "go test", "knotrust trust", "a --token=abcdefgh12345678"),
		direct("net.fetch", "url", "https://example.org", "https://api.example.org/a", "http://badexample.org:81", "http://192.0.2.1",
			"http://[2001:db8::1]/a", "file:///etc", "https://example.org/ghp_"+strings.Repeat("a1B", 12)),
		direct(pick(r, "git.push", "remote.read"), "repo", "acme/shop", "gitlab.com/a/b/c"),
		entities.Call{
			Server: "other", Method: true, Tool: pick(r, "resources/read", "prompts/get", "sampling/createMessage"),
			Arguments: json.RawMessage(`{"uri":"note://a","name":"greet"}`),
		},
	)
}

// randomRequest returns a request whose resource, tool and input are the resolver's own.
func randomRequest(t *testing.T, r *rand.Rand, resolver *entities.Resolver) symbolic.Request {
	made := randomCall(r)
	made.Sandbox = r.IntN(2) == 0
	call, err := resolver.Resolve(made, func(string) [][]string { return [][]string{{}} })
	if err != nil {
		t.Fatal(err)
	}
	texts := func() types.Set {
		return subset(r, types.String("a"), types.String("T-1"), types.String("secrets.read"))
	}
	issuers := func() types.Set {
		return subset(r, types.NewEntityUID("Issuer", "local"), types.NewEntityUID("Issuer", "security"))
	}
	var roles []types.EntityUID
	for role := range subset(r, types.NewEntityUID("Role", "admin"), types.NewEntityUID("Role", "code_writer")).All() {
		roles = append(roles, role.(types.EntityUID))
	}
	grantedBy := issuers()
	request := symbolic.Request{
		Principal: types.Entity{
			UID: types.NewEntityUID("Agent", pick[types.String](r, "coder", "other")), Parents: types.NewEntityUIDSet(roles...),
			Attributes: types.NewRecord(types.RecordMap{
				"granted": types.Boolean(grantedBy.Len() > 0), "granted_by": grantedBy, "approved_task_ids": texts(),
			}),
			Tags: types.NewRecord(types.RecordMap{pick[types.String](r, "team", "team", "a"): texts()}),
		},
		Context: types.NewRecord(types.RecordMap{
			"task_id": pick[types.String](r, "", "T-1", "team"),
			"now":     types.NewDatetimeFromMillis(pick[int64](r, 0, -1, 1893456000000, 1893490000123, -9e18)),
		}),
	}
	return request.Approving(issuers()).Resolved(call, &call.Requests[r.IntN(len(call.Requests))]).After(texts(),
		pick[types.Long](r, 0, 1, 5000, math.MaxInt64))
}

// describe returns a policy that applies to just the requests that the policies
// cannot tell from this one.
func describe(r symbolic.Request, policies string) string {
	_, request := r.Cedar()
	var clauses []string
	add := func(format string, args ...any) { clauses = append(clauses, fmt.Sprintf(format, args...)) }
	add("action == %s && context == %s", request.Action, request.Context.MarshalCedar())
	for name, e := range map[string]types.Entity{"principal": r.Principal, "resource": r.Resource, "context.tool": r.Tool} {
		add("%s == %s", name, e.UID.MarshalCedar())
		for attribute, v := range e.Attributes.All() {
			add("%s.%s == %s", name, string(attribute), v.MarshalCedar())
		}
	}
	for _, role := range model.Roles() {
		add("(principal in Role::%q) == %t", role, r.Principal.Parents.Contains(types.NewEntityUID("Role", types.String(role))))
	}
	for _, label := range model.Labels() {
		add("(resource in Label::%q) == %t", label, r.Resource.Parents.Contains(types.NewEntityUID("Label", types.String(label))))
	}
	// A tag's name can be any string of the grammar or the request.
	keys := []string{
		"context.task_id", "context.tool.name", `""`, `"a"`, `"T-1"`, `"team"`, `"src"`, `"app.go"`, `"refund"`, `"secrets.read"`,
		`"é\"\\\u{10FFFF}"`, `"aa"`, `"*"`,
	}
	for _, v := range r.Resource.Attributes.All() {
		if text, ok := v.(types.String); ok {
			keys = append(keys, string(text.MarshalCedar()))
		}
	}
	if !strings.Contains(policies, "Tag(") {
		keys = nil
	}
	for name, tag := range r.Principal.Tags.All() {
		add("principal.getTag(%s) == %s", name.MarshalCedar(), tag.MarshalCedar())
		for _, key := range keys {
			add("principal.hasTag(%s) == (%[1]s == %s)", key, name.MarshalCedar())
		}
	}
	slices.Sort(clauses)
	return "permit (principal, action, resource) when { " + strings.Join(clauses, " } when { ") + " };"
}

func parse(t *testing.T, text string) []policyast.Policy {
	policies, err := policyast.Parse("generated.cedar", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return policies
}

func shapeOf(r symbolic.Request) symbolic.Shape {
	return symbolic.Shape{Action: names.ShapeOf(r.Action), Resource: r.Resource.UID.Type}
}

func solve(t *testing.T, solver *smt.Solver, w *symbolic.World, goal *smt.Term) (example symbolic.Request, found bool) {
	goal, err := w.Settle(goal)
	if err == nil {
		found, err = solver.Solve(t.Context(), w.Builder, goal, func(m *smt.Model) { example = w.Request(m) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return example, found
}

func randomPolicies(r *rand.Rand, n int) (text string) {
	for range n {
		text += expand(r, "<policy>", 0) + "\n"
	}
	return text
}

// For a given request, the encoding admits cedar-go's result for each policy and
// for the whole set, and no other result.
func TestEncodingAgreesWithCedar(t *testing.T) {
	t.Parallel()
	solver := newSolver(t)
	resolver := newResolver(t)
	tally := map[string]int{}
	for n := *seed; n < *seed+*rounds; n++ {
		r := rand.New(rand.NewPCG(n, 0))
		request := randomRequest(t, r, resolver)
		text := randomPolicies(r, 1+r.IntN(8))
		set, err := cedar.Load(cedar.Source{Name: "generated.cedar", Text: []byte(text)})
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		w := symbolic.New(shapeOf(request), names)
		policies := parse(t, text)
		description := parse(t, describe(request, text))[0]
		if ok, err := request.Evaluate(description.AST); !ok {
			t.Fatalf("seed %d: the request does not fit its description: %v\n%s", n, err, description.Text)
		}
		this, _ := w.Policy(&description)
		decision := set.Decide(request.Cedar())
		allows, failed := w.Allows(policies)
		agree := []*smt.Term{w.Equal(allows, smt.Truth(decision.Allow)), w.Equal(failed, smt.Truth(decision.Failed))}
		tally[fmt.Sprint("allowed ", decision.Allow)]++
		for _, p := range policies {
			applies, fails := w.Policy(&p)
			want, err := request.Evaluate(p.AST)
			agree = append(agree, w.Equal(applies, smt.Truth(want)), w.Equal(fails, smt.Truth(err != nil)))
			tally[fmt.Sprintf("applies %t, fails %t", want, err != nil)]++
		}
		if _, found := solve(t, solver, w, w.And(this, w.And(agree...))); !found {
			t.Errorf("seed %d: the encoding excludes cedar-go's result\n%s%s", n, text, describe(request, text))
		}
		if len(w.Gaps) > 0 {
			tally["with a gap"]++
		} else if _, found := solve(t, solver, w, w.And(this, w.Not(w.And(agree...)))); found {
			t.Errorf("seed %d: the encoding admits another result than cedar-go's\n%s%s", n, text, describe(request, text))
		}
	}
	t.Log(tally)
	for _, kind := range []string{
		"allowed true", "allowed false", "applies true, fails false", "applies false, fails false", "applies false, fails true",
	} {
		if tally[kind] < int(*rounds)/10 {
			t.Errorf("only %d cases of %q", tally[kind], kind)
		}
	}
	if tally["with a gap"] > int(*rounds)/3 {
		t.Errorf("%d cases have a gap, and so are checked in one direction only", tally["with a gap"])
	}
}

// When the solver chooses the request, cedar-go gives the result that was asked for.
func TestModelsReplay(t *testing.T) {
	t.Parallel()
	solver := newSolver(t)
	replayed := 0
	for n := *seed; n < *seed+*rounds; n++ {
		r := rand.New(rand.NewPCG(n, 1))
		shape := pick(r, pick(r, names.Shapes()...), symbolic.Shape{Action: "billing/refund", Resource: "Tool"})
		text := expand(r, "permit (principal, action, resource) when { <bool> };", 0)
		w := symbolic.New(shape, names)
		p := parse(t, text)[0]
		applies, fails := w.Policy(&p)
		for i, goal := range []*smt.Term{applies, fails, w.Not(w.Or(applies, fails))} {
			if request, found := solve(t, solver, w, goal); found && len(w.Gaps) == 0 {
				replayed++
				if got, err := request.Evaluate(p.AST); got != (i == 0) || (err != nil) != (i == 1) {
					t.Errorf("seed %d, goal %d: cedar-go gives %t, %v\n%s\n%s", n, i, got, err, text, describe(request, text))
				}
			}
		}
	}
	if replayed < int(*rounds) {
		t.Errorf("only %d models were replayed", replayed)
	}
}
