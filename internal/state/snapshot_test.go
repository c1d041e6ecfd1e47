package state

import (
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSnapshotKeepsEveryFieldOfAGrant(t *testing.T) {
	g := Grant{Token: "t", Reach: "r", Expires: time.Unix(5, 6).UTC(), Task: "a", ApproveTask: "b", Used: 7, Dead: "revoked"}
	for field, value := range reflect.ValueOf(g).Fields() {
		if value.IsZero() {
			t.Errorf("set Grant.%s here, and store it in Encode", field.Name)
		}
	}
	state := New()
	state.Grants["full"], state.Grants["empty"] = &g, &Grant{}
	data, err := Encode(state)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(state.Grants, got.Grants); diff != "" {
		t.Errorf("grants (-want +got):\n%s", diff)
	}
}
