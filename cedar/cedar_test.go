package cedar_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/model/policyast"
)

func load(t testing.TB, text string) *cedar.Set {
	t.Helper()
	set, err := cedar.Load(cedar.Source{Name: "p.cedar", Text: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func ids(policies []*cedar.Policy) []string {
	var all []string
	for _, p := range policies {
		all = append(all, p.ID)
	}
	return all
}

func toolCall(action string, input types.RecordMap) (types.EntityMap, types.Request) {
	known := policyast.ToolRequest(action)
	return known.Entities, types.Request{
		Principal: types.NewEntityUID("Agent", "coder"), Action: known.Action, Resource: known.Resource,
		Context: types.NewRecord(types.RecordMap{"tool": known.Resource, "input": types.NewRecord(input)}),
	}
}

func TestLoadReportsEveryFile(t *testing.T) {
	_, err := cedar.Load(
		cedar.Source{Name: "a", Text: []byte("@id(\"x\") permit (principal, action, resource);\nforbid;")},
		cedar.Source{Name: "b", Text: []byte("\n@id(\"x\") forbid (principal, action, resource);")},
	)
	want := "a:2:7: expected `(`, found `;`\nb:2:1: the id \"x\" is already used at a:1"
	if _, ok := errors.AsType[*cedar.Error](err); !ok || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestForbidAfterLoneCarriageReturn(t *testing.T) {
	set := load(t, "permit (principal, action, resource);// note\rforbid (principal, action, resource);")
	if d := set.Decide(toolCall("s/t", nil)); d.Allow {
		t.Error("the forbid was read as part of the comment")
	}
}

func TestErrorsInPolicies(t *testing.T) {
	set := load(t, `
@id("all") permit (principal, action, resource);
@id("broken") permit (principal, action, resource) when { context.missing };
@id("limit") forbid (principal, action, resource) when { context.input.count * 2 > 10 };`)
	type result struct {
		Allow, Failed bool
		Policies      []string
		Errors        int
	}
	for _, tc := range []struct {
		input types.RecordMap
		want  result
	}{
		{types.RecordMap{"count": types.Long(1)}, result{true, false, []string{"all"}, 1}},
		{types.RecordMap{"count": types.Long(9)}, result{false, false, []string{"limit"}, 1}},
		{types.RecordMap{"count": types.String("9")}, result{false, true, []string{"limit"}, 2}},
		{types.RecordMap{"count": types.Long(1 << 62)}, result{false, true, []string{"limit"}, 2}},
		{nil, result{false, true, []string{"limit"}, 2}},
	} {
		d := set.Decide(toolCall("s/t", tc.input))
		if diff := cmp.Diff(tc.want, result{d.Allow, d.Failed, ids(d.Policies), len(d.Errors)}); diff != "" {
			t.Errorf("%v (-want +got):\n%s", tc.input, diff)
		}
	}
}

func TestExplain(t *testing.T) {
	set := load(t, `
@id("role") permit (principal in Role::"admin", action == Action::"s/t", resource);
@id("group") permit (principal, action in Action::"tools.call", resource) when { context.input.n > 1 && context.input.n < 5 };
@id("place") permit (principal, action == Action::"s/t", resource in Server::"other");
@id("unless") permit (principal, action == Action::"s/t", resource) unless { context.input has n };
@id("holds") permit (principal, action == Action::"s/t", resource);
@id("unscoped") permit (principal, action, resource) when { false };
@id("elsewhere") permit (principal, action == Action::"s/u", resource) when { false };
@id("applies") forbid (principal, action, resource) when { context.input.n == 7 };
@id("errs") forbid (principal, action, resource) when { context.input.m == 7 };
@id("idle") forbid (principal, action, resource) when { context.input.n == 8 };`)
	var got []string
	for _, f := range set.Explain(toolCall("s/t", types.RecordMap{"n": types.Long(7)})) {
		got = append(got, fmt.Sprintf("%s|%s|%t", f.Policy.ID, f.Clause, f.Error != ""))
	}
	want := []string{
		"applies||false", "errs|context.input.m == 7|true", "group|context.input.n < 5|false",
		`place|resource in Server::"other"|false`, `role|principal in Role::"admin"|false`, "unless|!(context.input has n)|false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !set.Names("x/y") || set.Names("net.fetch") {
		t.Error("Names must count a group, and not the unscoped action")
	}
}

func TestInputs(t *testing.T) {
	for policy, want := range map[string][][]string{
		`action, resource) when { context.input.b.c > context.input["a b"] }`:       {{"a b"}, {"b", "c"}},
		`action, resource) when { context.input.a.b == 1 || context.input has a }`:  {{"a", "b"}},
		`action, resource) when { context.input has a.b && context.input.a == {} }`: {{"a"}},
		`action, resource) when { context.input has a }`:                            {{"a"}},
		`action, resource) when { context has input && context.task_id == "" }`:     nil,
		`action, resource) when { context.input == {} }`:                            {{}},
		`action, resource) when { {c: context}.c.input.a }`:                         {{}},
		`action == Action::"s/u", resource) when { context.input.a }`:               nil,
		`action, resource in Server::"x") when { context.input.a }`:                 nil,
		`action, resource in Server::"s") unless { context.input.a }`:               {{"a"}},
		`action, resource) when { action == Action::"s/u" && context.input.a }`:     nil,
		`action, resource) when { context.input.a && context.tool == Tool::"s/u" }`: {{"a"}},
	} {
		if diff := cmp.Diff(want, load(t, "forbid (principal, "+policy+";").Inputs("s/t")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", policy, diff)
		}
	}
}

func TestPossible(t *testing.T) {
	const permit = "permit (principal, action, resource) when { principal.granted };"
	for text, want := range map[string]bool{
		"":     false,
		permit: true,
		`permit (principal, action == Action::"s/u", resource);`:                                        false,
		permit + `forbid (principal, action, resource in Server::"s");`:                                 false,
		permit + `forbid (principal, action, resource) unless { resource == Tool::"s/u" };`:             false,
		permit + `forbid (principal in Role::"admin", action, resource);`:                               true,
		permit + `forbid (principal, action == Action::"s/t", resource) unless { principal.approved };`: true,
	} {
		if got := load(t, text).Possible("s/t"); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestHash(t *testing.T) {
	a, b := "@id(\"a\")\npermit (principal, action, resource);\n", "@id(\"b\")\nforbid (principal, action, resource);\n"
	hash := load(t, a+b).Hash()
	if same := load(t, strings.ReplaceAll("// note\n"+b+a, "\n", "\r\n")).Hash(); same != hash {
		t.Error("order, comments or line endings changed the hash")
	}
	if load(t, a).Hash() == hash || load(t, a+strings.Replace(b, "forbid", "permit", 1)).Hash() == hash {
		t.Error("different policies share a hash")
	}
}

func Example() {
	set, err := cedar.Load(cedar.Source{Name: "refunds.cedar", Text: []byte(`
		@id("small-refunds")
		permit (principal, action == Action::"billing/refund", resource)
		when { context.input.amount <= 50 };`)})
	if err != nil {
		fmt.Println(err)
		return
	}
	request := types.Request{
		Action:  types.NewEntityUID("Action", "billing/refund"),
		Context: types.NewRecord(types.RecordMap{"input": types.NewRecord(types.RecordMap{"amount": types.Long(80)})}),
	}
	fmt.Println(set.Decide(nil, request).Allow)
	for _, f := range set.Explain(nil, request) {
		fmt.Printf("%s needs %s\n", f.Policy.ID, f.Clause)
	}
	// Output:
	// false
	// small-refunds needs context.input.amount <= 50
}
