package prove_test

import (
	"fmt"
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
			before := starter.Policy[:at[0]]
			was := starter.Policy[at[0]:at[1]]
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
			"readable", "scratch", "sensitive", "sensitive writable", "sensitive secret",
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

// question is a request as cedar-go takes it.
type question struct {
	entities types.EntityGetter
	request  types.Request
}

// ranks answers each question: 0 for deny, 1 for ask and 2 for allow.
func ranks(set *cedar.Set, questions []question) []int {
	all := make([]int, len(questions))
	for i, q := range slices.Backward(questions) {
		if d := set.Decide(q.entities, q.request); d.Allow {
			all[i] = 2
		} else if i%2 == 0 && all[i+1] == 2 && !d.Failed {
			all[i] = 1
		}
	}
	return all
}

// oracle gives the verdicts of prove and diff by trying every request, with no solver.
type oracle struct {
	questions []question
	// actions holds the action of each question, as diff names it.
	actions []string
	// forbidden holds the questions that each claim applies to.
	forbidden map[string][]int
	starter   []int
}

func newOracle(t *testing.T) *oracle {
	claims, err := policyast.Parse("claims", []byte(starter.Claims))
	if err != nil {
		t.Fatal(err)
	}
	o := &oracle{forbidden: map[string][]int{}}
	for i, r := range universe() {
		entities, request := r.Cedar()
		o.questions = append(o.questions, question{entities, request})
		o.actions = append(o.actions, string(symbolic.Names{}.ShapeOf(r.Action)))
		for _, claim := range claims {
			if applies, _ := r.Evaluate(claim.AST); applies {
				o.forbidden[claim.ID] = append(o.forbidden[claim.ID], i)
			}
		}
	}
	if len(o.forbidden) != len(claims) {
		t.Fatalf("only %d of %d claims apply to some request", len(o.forbidden), len(claims))
	}
	o.starter = ranks(project(t, starter.Policy).Set, o.questions)
	return o
}

// verdicts returns the verdict on each claim, and on each action's change from the starter.
func (o *oracle) verdicts(mutant *cedar.Set) map[string]prove.Verdict {
	after := ranks(mutant, o.questions)
	verdicts := map[string]prove.Verdict{}
	for id, indexes := range o.forbidden {
		verdicts[id] = prove.Proved
		if slices.ContainsFunc(indexes, func(i int) bool { return after[i] == 2 }) {
			verdicts[id] = prove.Refuted
		}
	}
	moved := map[string]int{} // 1 for narrower, 2 for wider
	for i, action := range o.actions {
		if after[i] < o.starter[i] {
			moved[action] |= 1
		} else if after[i] > o.starter[i] {
			moved[action] |= 2
		}
	}
	for _, action := range model.Strings(append(model.Capabilities(), model.ToolsCall)) {
		verdicts[action] = []prove.Verdict{prove.Equal, prove.Narrower, prove.Wider, prove.Both}[moved[action]]
	}
	return verdicts
}

func solved(t *testing.T, mutant *config.Project) map[string]prove.Verdict {
	p := prover(t, mutant)
	defer p.Close()
	results, err := p.Prove(t.Context(), []config.File{{Name: "claims", Text: []byte(starter.Claims)}})
	if err != nil {
		t.Fatal(err)
	}
	changes, err := p.Diff(t.Context(), []config.File{{Name: "old", Text: []byte(starter.Policy)}})
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[string]prove.Verdict{}
	for _, c := range results {
		verdicts[c.ID] = c.Verdict
	}
	for _, c := range changes {
		verdicts[string(c.Action)] = c.Verdict
	}
	return verdicts
}

// Trying every request gives the same verdicts as prove and diff. The solver is
// asked about one mutant for each distinct set of verdicts.
func TestMutantsOfTheStarterPolicy(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the solver, and is slow")
	}
	t.Parallel()
	o := newOracle(t)
	all := mutants()
	all["unchanged"] = starter.Policy
	asked := map[string]bool{}
	refuted := map[string]bool{}
	given := map[prove.Verdict]bool{}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		mutant := project(t, all[name])
		want := o.verdicts(mutant.Set)
		if asked[fmt.Sprint(want)] {
			continue
		}
		asked[fmt.Sprint(want)] = true
		for id, verdict := range want {
			given[verdict] = true
			if verdict == prove.Refuted {
				refuted[id] = true
			}
		}
		if diff := cmp.Diff(want, solved(t, mutant)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	t.Logf("%d mutants, of which %d were solved", len(all)-1, len(asked))
	if len(refuted) != len(o.forbidden) || len(given) != 6 {
		t.Errorf("the mutants must break every claim, and give every verdict: %v, %v", refuted, given)
	}
}
