package cedar_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	cedargo "github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/cedar"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func randomPolicy(r *rand.Rand) string {
	action := func() string {
		return fmt.Sprintf("Action::%q", pick(r, "s/t", "s/u", "x/t", "tools.call", "shell.run", "shell.run.tests", "repo.read.files"))
	}
	resource := pick(r, `Tool::"s/t"`, `Server::"s"`, `Server::"x"`, `Path::"."`, `Path::"a"`, `Path::"a/b"`, `Label::"secret"`)
	condition := func() string {
		return pick(r, "true", "context.input.n > 1", "context.input has m", "context.input.m", `resource.name == "t"`, "principal.approved",
			"action in "+action(), "resource in "+resource, `context.tool in Server::"s"`, `Path::"a/b" in Label::"secret"`, "context.input == {n: 1}")
	}
	return fmt.Sprintf("%s (principal %s, action %s, resource %s) %s;", pick(r, "permit", "permit", "permit", "forbid"),
		pick(r, "", "", `in Role::"admin"`, `== Agent::"coder"`, "is Agent"),
		pick(r, "", "== "+action(), "in "+action(), "in ["+action()+", "+action()+"]", "in []"),
		pick(r, "", "", "== "+resource, "in "+resource, "is Path", "is Path in "+resource),
		pick(r, "", "when { "+condition()+" }", "unless { "+condition()+" }", "when { "+condition()+pick(r, " && ", " || ")+condition()+" }"))
}

func randomRequest(r *rand.Rand) (types.EntityMap, types.Request) {
	input := types.RecordMap{"n": types.Long(r.IntN(3)), pick[types.String](r, "m", "other"): types.Boolean(r.IntN(2) == 0)}
	entities, req := toolCall(pick(r, "s/t", "s/u", "x/t"), input)
	uid := types.NewEntityUID
	add := func(id types.EntityUID, parents ...types.EntityUID) {
		entities[id] = types.Entity{UID: id, Parents: types.NewEntityUIDSet(parents...), Attributes: types.NewRecord(types.RecordMap{"approved": types.Boolean(r.IntN(2) == 0)})}
	}
	add(req.Principal, uid("Role", pick[types.String](r, "admin", "guest")))
	add(uid("Path", "a/b"), uid("Path", "a"), uid("Label", "secret"))
	add(uid("Path", "a"), uid("Path", "."))
	add(uid("Action", "shell.run.tests"), uid("Action", "shell.run"))
	if r.IntN(2) == 0 {
		req.Action = uid("Action", pick[types.String](r, "shell.run.tests", "repo.read.files"))
		req.Resource = uid("Path", pick[types.String](r, "a/b", "a", "/etc"))
	}
	return entities, req
}

type verdict struct {
	Allow, Failed bool
	Policies      []string
	Errors        int
}

func verdictOf(d cedar.Decision) verdict {
	return verdict{d.Allow, d.Failed, ids(d.Policies), len(d.Errors)}
}

// plainVerdict evaluates every policy with cedar-go, then lets a failed forbid deny.
func plainVerdict(plain cedargo.PolicyMap, entities types.EntityMap, req types.Request) verdict {
	decision, diagnostic := cedargo.Authorize(plain, entities, req)
	v := verdict{Errors: len(diagnostic.Errors)}
	for _, e := range diagnostic.Errors {
		if plain[e.PolicyID].Effect() == cedargo.Forbid {
			v.Failed, v.Policies = true, append(v.Policies, string(e.PolicyID))
		}
	}
	if !v.Failed {
		v.Allow = bool(decision)
		for _, reason := range diagnostic.Reasons {
			v.Policies = append(v.Policies, string(reason.PolicyID))
		}
	}
	slices.Sort(v.Policies)
	return v
}

// The same requests also show that Possible never hides an allowed call, and
// that the arguments outside Inputs change nothing.
func TestIndexAgreesWithPlainAuthorize(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	seen := map[string]int{}
	for range 1000 {
		var text strings.Builder
		plain := cedargo.PolicyMap{}
		for i := range 1 + r.IntN(20) {
			one, p := fmt.Sprintf("@id(\"p%d\") %s\n", i, randomPolicy(r)), &cedargo.Policy{}
			if err := p.UnmarshalCedar([]byte(one)); err != nil {
				t.Fatal(err)
			}
			plain[cedargo.PolicyID(fmt.Sprint("p", i))] = p
			text.WriteString(one)
		}
		set := load(t, text.String())
		for range 20 {
			entities, req := randomRequest(r)
			want := plainVerdict(plain, entities, req)
			seen[fmt.Sprint(want.Allow, want.Failed, len(want.Policies) > 0)]++
			if diff := cmp.Diff(want, verdictOf(set.Decide(entities, req))); diff != "" {
				t.Fatalf("%v on\n%s(-plain +indexed):\n%s", req, &text, diff)
			}
			if req.Resource.Type != "Tool" {
				continue
			}
			if want.Allow && !set.Possible(string(req.Action.ID)) {
				t.Fatalf("%v is allowed but not Possible on\n%s", req, &text)
			}
			if diff := cmp.Diff(want, verdictOf(set.Decide(entities, onlyInputs(set, req)))); diff != "" {
				t.Fatalf("%v on\n%s(-all arguments +Inputs):\n%s", req, &text, diff)
			}
		}
	}
	for _, kind := range []string{"true false true", "false false true", "false false false", "false true true"} {
		if seen[kind] < 200 {
			t.Errorf("too few requests with allow, failed, decided = %s: %v", kind, seen)
		}
	}
}

func onlyInputs(set *cedar.Set, req types.Request) types.Request {
	context, kept := req.Context.Map(), types.RecordMap{}
	for name, value := range context["input"].(types.Record).All() {
		if slices.ContainsFunc(set.Inputs(string(req.Action.ID)), func(path []string) bool { return len(path) == 0 || path[0] == string(name) }) {
			kept[name] = value
		}
	}
	context["input"] = types.NewRecord(kept)
	req.Context = types.NewRecord(context)
	return req
}

func BenchmarkDecide(b *testing.B) {
	for name, scope := range map[string]string{"action": `action == Action::"s/t%d", resource`, "resource": `action, resource in Tool::"s/t%d"`} {
		for _, size := range []int{100, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				var text strings.Builder
				for i := range size {
					fmt.Fprintf(&text, "permit (principal, "+scope+") when { context.input.n < 5 };\n", i)
				}
				set := load(b, text.String())
				entities, req := toolCall("s/t7", types.RecordMap{"n": types.Long(1)})
				for b.Loop() {
					if !set.Decide(entities, req).Allow {
						b.Fatal("denied")
					}
				}
			})
		}
	}
}
