package lint_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

func TestCleanAfterInitWithoutState(t *testing.T) {
	w := testenv.New(t)
	if err := os.RemoveAll(w.State); err != nil {
		t.Fatal(err)
	}
	if out := w.Must("lint", "--strict"); !strings.HasPrefix(out, "no findings") {
		t.Errorf("got %q", out)
	}
	if _, err := os.Stat(w.State); err == nil {
		t.Error("lint made a state folder")
	}
}

func TestExitStatus(t *testing.T) {
	w := testenv.New(t)
	codes := func() []int {
		return []int{w.Run("lint").Code, w.Run("lint", "--strict").Code, w.Run("lint", "--format", "xml").Code}
	}
	w.Write("policies/a.cedar", `forbid (principal, action == Action::"crm/delete", resource);`)
	if diff := cmp.Diff([]int{0, 1, 2}, codes()); diff != "" {
		t.Errorf("a warning: %s", diff)
	}
	w.Write("policies/b.cedar", "forbid")
	if diff := cmp.Diff([]int{1, 1, 2}, codes()); diff != "" {
		t.Errorf("an error: %s", diff)
	}
}

func TestFormats(t *testing.T) {
	w := testenv.New(t)
	const file, source = "policies/é, 100%.cedar", "\twhen { \"é\x1b\" == \"\" || principal in Role::\"admin%\" };"
	const message = `unknown role "admin%"; did you mean "admin"?`
	w.Write(file, "@id(\"x\") forbid (principal, action, resource)\n"+source)

	want := []lint.Finding{
		{Rule: "unknown-role", Severity: "error", File: file, Line: 2, Column: 36, Policy: "x", Message: message, Source: source},
	}
	if diff := cmp.Diff(want, testenv.Lines[lint.Finding](t, w.Run("lint", "--json").Stdout)); diff != "" {
		t.Error(diff)
	}
	for format, want := range map[string]string{
		"github": `::error file=policies/é%2C 100%25.cedar,line=2,col=36,title=unknown-role::` +
			`unknown role "admin%25"; did you mean "admin"?` + "\n",
		"text": file + ":2:36: error: " + message + ` [unknown-role]
     when { "é\u{1b}" == "" || principal in Role::"admin%" };
                                            ^

errors: 1, warnings: 0
`,
	} {
		if diff := cmp.Diff(want, w.Run("lint", "--format", format).Stdout); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}

	log, err := sarif.FromString(w.Run("lint", "--format", "sarif").Stdout)
	if err != nil {
		t.Fatal(err)
	}
	if err := log.Validate(); err != nil {
		t.Error(err)
	}
	result := log.Runs[0].Results[0]
	place := result.Locations[0].PhysicalLocation
	got := []any{log.Version, *result.RuleID, result.Level, *place.ArtifactLocation.URI, *place.Region.StartLine, *place.Region.StartColumn}
	if diff := cmp.Diff([]any{"2.1.0", "unknown-role", "error", "policies/%C3%A9,%20100%25.cedar", 2, 36}, got); diff != "" {
		t.Error(diff)
	}
}

func TestConfigSourceIsRedacted(t *testing.T) {
	w := testenv.New(t)
	w.Write("knotrust.toml", "stroe = \"postgres://u:CANARY@db.example.org/x\"\n"+w.Read("knotrust.toml"))
	if out := w.Run("lint"); out.Code != 1 || strings.Contains(out.Stdout, "CANARY") ||
		!strings.Contains(out.Stdout, `did you mean "store"?`) {
		t.Errorf("got %+v", out)
	}
}

func TestEditorsCopyOfTheSchema(t *testing.T) {
	w := testenv.New(t)
	w.Configure(`roles = ["support"]`)
	w.Must("schema", "--write")
	if printed := w.Must("schema"); !strings.Contains(printed, `"admin", "supervised", "support"];`) ||
		!strings.HasSuffix(w.Read("policies/knotrust.cedarschema"), printed) {
		t.Errorf("the copy differs from the schema, or lacks the role:\n%s", printed)
	}
}
