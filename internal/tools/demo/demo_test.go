package demo_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/demo"
)

func TestReceiptMatchesTheExampleAndLeavesNothing(t *testing.T) {
	want, err := os.ReadFile(testenv.Root("examples", "demo-receipt.txt"))
	if err != nil {
		t.Fatal(err)
	}
	empty := t.TempDir()
	w := &testenv.Workspace{T: t, Dir: empty, Env: []string{"HOME=" + empty, "TMPDIR=" + empty}}
	if diff := cmp.Diff(string(want), w.Must("demo")); diff != "" {
		t.Errorf("receipt (-want +got):\n%s", diff)
	}
	if left, err := os.ReadDir(empty); err != nil || len(left) > 0 {
		t.Errorf("left on disk: %v, %v", left, err)
	}
}

func TestFailsWhenThePolicyIsWeakened(t *testing.T) {
	for name, edit := range map[string][2]string{
		"workflows may be written": {`resource in [Label::"protected", Label::"secret"]`, `resource in Label::"secret"`},
		"anybody reads secrets":    {`principal in Role::"secrets_reader"`, `principal`},
		"publishing is free":       {`principal.approved_task_ids.contains(context.task_id)`, `true`},
		"any approved task counts": {`principal.approved_task_ids.contains(context.task_id)`, `!principal.approved_task_ids.isEmpty()`},
	} {
		weakened := strings.Replace(starter.Policy, edit[0], edit[1], 1)
		if weakened == starter.Policy {
			t.Fatalf("%s: the edit changes nothing", name)
		}
		var out strings.Builder
		if err := demo.Run(t.Context(), &out, weakened); err == nil || !strings.Contains(err.Error(), "should") ||
			strings.Contains(out.String(), "PASS") {
			t.Errorf("%s: got %v after:\n%s", name, err, out.String())
		}
	}
}
