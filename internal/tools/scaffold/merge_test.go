package scaffold

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/config/starter"
)

func TestMerge(t *testing.T) {
	f := starter.File{Name: "f", Earlier: []string{"a\nb\nc\nd\ne\n"}, Text: "a\nnew b\nc\nd\ne\nadded at the end\n"}
	for _, tc := range []struct {
		name, users, want string
		conflicts         []Conflict
	}{
		{"unchanged", "a\nb\nc\nd\ne\n", f.Text, nil},
		{"no last line end", "a\nb\nc\nd\ne", f.Text, nil},
		{"both append", "a\nb\nc\nd\ne\nmine\n", "a\nnew b\nc\nd\ne\nmine\nadded at the end\n", nil},
		{"an edit elsewhere", "a\nb\nc\nD\ne\n", "a\nnew b\nc\nD\ne\nadded at the end\n", nil},
		{"the same edit", "a\nnew b\nc\nd\ne\n", f.Text, nil},
		{"edited since the upgrade", "a\nmy b\nc\nd\ne\nadded at the end\n", "a\nmy b\nc\nd\ne\nadded at the end\n", nil},
		{"a conflict", "1\n2\na\nB\nc\nd\ne\n", "1\n2\na\nB\nc\nd\ne\nadded at the end\n", []Conflict{{"f", 4, "b\n", "new b\n"}}},
		{"removed lines stay removed", "d\ne\n", "d\ne\nadded at the end\n", []Conflict{{"f", 1, "b\n", "new b\n"}}},
	} {
		got, conflicts, err := merge(f, tc.users)
		if diff := cmp.Diff(tc.want, got) + cmp.Diff(tc.conflicts, conflicts); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", tc.name, err, diff)
		}
	}
}

func TestEachEarlierStarterBecomesThisOne(t *testing.T) {
	for _, f := range starter.Files() {
		for _, earlier := range f.Earlier {
			got, conflicts, err := merge(f, earlier)
			if got != f.Text || conflicts != nil || err != nil {
				t.Errorf("%s: %v, %v\n%s", f.Name, conflicts, err, cmp.Diff(f.Text, got))
			}
		}
	}
}

func TestWhatIsAFixture(t *testing.T) {
	for name := range strings.FieldsSeq("tests/test_apps/.env testdata/certificate/key.pem a/__fixtures__/a.key e2e-tests/config/.env") {
		if !isFixture(name) {
			t.Errorf("%s is a fixture", name)
		}
	}
	for name := range strings.FieldsSeq(".env.test deploy/.env envs/test/terraform.tfvars latest/key.pem") {
		if isFixture(name) {
			t.Errorf("%s is no fixture", name)
		}
	}
}
