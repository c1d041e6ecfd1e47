package symbolic_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/tools/prove/smt"
	"github.com/knotrust/knotrust/internal/tools/prove/symbolic"
	"github.com/knotrust/knotrust/schema"
)

// What the schema gains and the encoding lacks would be proved never to happen.
func TestEncodingCoversTheSchema(t *testing.T) {
	type record struct{ Attributes map[string]json.RawMessage }
	var namespaces map[string]struct {
		CommonTypes map[string]record
		EntityTypes map[types.EntityType]struct{ Shape record }
		Actions     map[string]struct {
			AppliesTo struct{ ResourceTypes []types.EntityType }
		}
	}
	s, err := schema.New(schema.Options{})
	if err != nil {
		t.Fatal(err)
	}
	text, err := s.JSON()
	if err != nil || json.Unmarshal(text, &namespaces) != nil {
		t.Fatalf("%v: %s", err, text)
	}
	declared := namespaces[""]
	want := map[symbolic.Shape]bool{}
	got := map[symbolic.Shape]bool{}
	for action, a := range declared.Actions {
		for _, resource := range a.AppliesTo.ResourceTypes {
			want[symbolic.Shape{Action: model.Action(strings.Replace(action, "tools.other", "tools.call", 1)), Resource: resource}] = true
		}
	}
	checked := 0
	for _, shape := range (symbolic.Names{}).Shapes() {
		got[shape] = true
		context := "Context"
		if shape.Resource == "Tool" {
			context = "ToolContext"
		}
		for of, r := range map[string]record{
			"principal": declared.EntityTypes["Agent"].Shape, "resource": declared.EntityTypes[shape.Resource].Shape,
			"context": declared.CommonTypes[context], "context.history": declared.CommonTypes["History"],
		} {
			for name := range r.Attributes {
				p := parse(t, fmt.Sprintf("permit (principal, action, resource) when { %s has %s };", of, name))[0]
				if has, _ := symbolic.New(shape, symbolic.Names{}).Policy(&p); has != smt.True {
					t.Errorf("%v lacks %s.%s", shape, of, name)
				}
				checked++
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || checked < 11*len(got) {
		t.Errorf("%d attributes checked; shapes (-schema +encoding):\n%s", checked, diff)
	}
}
