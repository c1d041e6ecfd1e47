package prove_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/cedar"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/model/policyast"
	"github.com/knotrust/knotrust/internal/tools/prove"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
)

// mutants returns the starter policy with each small change, at each place where it fits.
func mutants() map[string]string {
	all := map[string]string{}
	for _, change := range [][2]string{
		{`(?s)@id[^;]*;`, ""}, {`\b(when|unless) \{[^}]*\}`, ""}, {`\bforbid\b`, "permit"}, {`\bunless\b`, "when"},
		{`when \{`, "when { principal.approved ||"}, {`\|\|`, "&&"}, {`&&`, "||"},
		{`principal in Role::"\w+",`, "principal,"}, {`Role::"\w+"`, `Role::"test_runner"`}, {`action == Action::"[\w.]+",`, "action,"},
		{`(Label|Action)::"[\w.]+",\s+(Label|Action)::`, "$2::"}, {`,\s+(Label|Action)::"[\w.]+"\s*\]`, "]"},
		{`principal\.approved\b`, "principal.granted"}, {`principal\.granted`, "principal.approved"},
		{`Path::"\."`, `Path::"/"`}, {`Label::"writable"`, `Path::"."`}, {`contains\("secrets.read"\)`, `isEmpty()`},
		{`\.contains\(context.task_id\)`, ".isEmpty()"}, {`context\.history\.actions`, "context.history.action"},
	} {
		pattern := regexp.MustCompile(change[0])
		for _, at := range pattern.FindAllStringIndex(starter.Policy, -1) {
			before, was := starter.Policy[:at[0]], starter.Policy[at[0]:at[1]]
			now := pattern.ReplaceAllString(was, change[1])
			id := strings.Split(starter.Policy[strings.LastIndex(starter.Policy[:at[1]], "@id"):], `"`)[1]
			name := id + ": " + strings.Join(strings.Fields(was[:min(len(was), 40)]+" → "+now), " ")
			for all[name] != "" {
				name += "'"
			}
			all[name] = before + now + starter.Policy[at[1]:]
		}
	}
	return all
}

func uids(typ types.EntityType, ids ...string) (all []types.EntityUID) {
	for _, id := range ids {
		all = append(all, types.NewEntityUID(typ, types.String(id)))
	}
	return all
}

func resources(shape symbolic.Shape) (all []types.Entity) {
	add := func(id string, attributes types.RecordMap, parents ...types.EntityUID) {
		entity := types.Entity{UID: uids(shape.Resource, id)[0], Attributes: types.NewRecord(attributes)}
		entity.Parents = types.NewEntityUIDSet(parents...)
		all = append(all, entity)
	}
	switch shape.Resource {
	case "Path":
		labelSets := []string{
			"", "writable", "protected", "secret", "protected writable", "secret writable",
			"readable", "scratch", "sensitive", "sensitive writable",
		}
		for id, folder := range map[string]string{"a": ".", "/a": "/"} {
			for _, labels := range labelSets {
				parents := append(uids("Label", strings.Fields(labels)...), uids("Path", folder)...)
				add(id, types.RecordMap{"exists": types.True}, parents...)
				if strings.Contains(labels, "secret") {
					add(id, types.RecordMap{"exists": types.False}, parents...)
				}
			}
		}
	case "Command":
		for _, class := range []types.String{"inspect", "vcs", "test", "other", "discard"} {
			add("a", types.RecordMap{"class": class, "purpose": types.String("")})
		}
		add("a", types.RecordMap{"class": types.String("network"), "purpose": types.String("fetch")})
	case "Tool":
		add("a/b", types.RecordMap{"mapped": types.True})
		add("a/b", types.RecordMap{"mapped": types.False})
	default:
		add("a", nil)
	}
	return all
}

// The facts of a request beside its resource and roles.
const (
	approved = 1 << iota
	granted
	taskApproved
	afterSecret
	contained
	allFacts
)

func request(shape symbolic.Shape, resource types.Entity, roles string, facts int) symbolic.Request {
	is := func(fact int) types.Boolean { return facts&fact != 0 }
	setIf := func(fact int, text types.String) types.Set {
		if is(fact) {
			return types.NewSet(text)
		}
		return types.NewSet()
	}
	attributes := types.RecordMap{"approved": is(approved), "granted": is(granted), "approved_task_ids": setIf(taskApproved, "T-1")}
	history := types.NewRecord(types.RecordMap{"actions": setIf(afterSecret, "secrets.read")})
	return symbolic.Request{
		Action:   model.Action(strings.Replace(string(shape.Action), "tools.call", "a/b", 1)),
		Resource: resource,
		Principal: types.Entity{
			UID:        uids("Agent", "coder")[0],
			Parents:    types.NewEntityUIDSet(uids("Role", strings.Fields(roles)...)...),
			Attributes: types.NewRecord(attributes),
		},
		Context: types.NewRecord(types.RecordMap{"task_id": types.String("T-1"), "history": history, "contained": is(contained)}),
	}
}

// universe lists a request for each case that the starter policy and its mutants
// tell apart. Each comes twice in a row: as it is, and approved.
func universe() (all []symbolic.Request) {
	roleSets := append(model.Strings(model.Roles()), "", "code_writer test_runner", "supervised code_writer", "supervised test_runner")
	for _, shape := range (symbolic.Names{}).Shapes() {
		telling := approved | granted | taskApproved | afterSecret
		switch shape.Resource {
		case "Path":
			telling = approved | granted
		case "Command":
			telling = approved | granted | afterSecret | contained
		}
		for _, resource := range resources(shape) {
			for _, roles := range roleSets {
				for facts := range allFacts {
					if facts&^telling == 0 {
						all = append(all, request(shape, resource, roles, facts))
					}
				}
			}
		}
	}
	return all
}

// ranks answers each request: 0 for deny, 1 for ask and 2 for allow.
func ranks(set *cedar.Set, requests []symbolic.Request) []int {
	all := make([]int, len(requests))
	for i := len(all) - 1; i >= 0; i-- {
		if d := set.Decide(requests[i].Cedar()); d.Allow {
			all[i] = 2
		} else if i%2 == 0 && all[i+1] == 2 && !d.Failed {
			all[i] = 1
		}
	}
	return all
}

// Trying every request, with no solver, gives the same verdicts as prove and diff.
func TestMutantsOfTheStarterPolicy(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the solver, and is slow")
	}
	t.Parallel()
	claims, err := policyast.Parse("claims", []byte(starter.Claims))
	if err != nil {
		t.Fatal(err)
	}
	requests, matched := universe(), map[string][]int{}
	for _, claim := range claims {
		for i, r := range requests {
			if applies, _ := r.Evaluate(claim.AST); applies {
				matched[claim.ID] = append(matched[claim.ID], i)
			}
		}
	}
	before := ranks(project(t, starter.Policy).Set, requests)
	all, holes, tally := mutants(), map[string]int{}, map[prove.Verdict]int{}
	all["unchanged"] = starter.Policy
	for _, name := range slices.Sorted(maps.Keys(all)) {
		mutant := project(t, all[name])
		after, want, got := ranks(mutant.Set, requests), map[string]prove.Verdict{}, map[string]prove.Verdict{}
		for id, indexes := range matched {
			want[id] = prove.Proved
			if slices.ContainsFunc(indexes, func(i int) bool { return after[i] == 2 }) {
				want[id] = prove.Refuted
				holes[id]++
			}
		}
		moved := map[string]int{} // 1 for narrower, 2 for wider
		for i, r := range requests {
			action := string(symbolic.Names{}.ShapeOf(r.Action))
			if after[i] < before[i] {
				moved[action] |= 1
			} else if after[i] > before[i] {
				moved[action] |= 2
			}
		}
		for _, action := range model.Strings(append(model.Capabilities(), model.ToolsCall)) {
			want[action] = []prove.Verdict{prove.Equal, prove.Narrower, prove.Wider, prove.Both}[moved[action]]
			tally[want[action]]++
		}
		if slices.Contains(slices.Collect(maps.Values(want)), prove.Refuted) {
			tally[prove.Refuted]++
		}

		p := prover(t, mutant)
		results, err := p.Prove(t.Context(), []config.File{{Name: "claims", Text: []byte(starter.Claims)}})
		for _, c := range results {
			got[c.ID] = c.Verdict
		}
		changes, diffErr := p.Diff(t.Context(), []config.File{{Name: "old", Text: []byte(starter.Policy)}})
		for _, c := range changes {
			got[string(c.Action)] = c.Verdict
		}
		p.Close()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %v, %v (-want +got):\n%s", name, err, diffErr, diff)
		}
	}
	t.Logf("%d mutants; %v; holes by claim: %v", len(all)-1, tally, holes)
	if len(holes) != len(claims) || len(tally) != 5 {
		t.Errorf("the mutants must break every claim, and give every verdict")
	}
}
