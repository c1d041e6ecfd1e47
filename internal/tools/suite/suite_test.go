package suite

import (
	"fmt"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func starterProject(t *testing.T) *config.Project {
	t.Helper()
	p, err := config.BuildIn(config.StarterFiles(t.TempDir()), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestACaseCanBeContained(t *testing.T) {
	p := starterProject(t)
	for _, tc := range []struct {
		line      string
		contained bool
		failure   string
	}{
		{"python3 tool.py", true, ""},
		{"python3 tool.py", false, "want allow, got ask"},
		{"python3 tool.py && gh pr list", true, "want allow, got ask"}, // gh needs the host
	} {
		const text = "[[case]]\nprofile = 'pair'\ncall = 'shell'\narguments = { command = %q }\ncontained = %t\noutcome = 'allow'\n"
		cases, err := Parse(p, "cases.toml", fmt.Sprintf(text, tc.line, tc.contained))
		if err != nil {
			t.Fatal(err)
		}
		expect.Same(t, fmt.Sprint(tc), tc.failure, Run(p, cases[0]).Failure)
	}
}

func TestAMistakeNamesTheLineOfItsOwnCase(t *testing.T) {
	const text = "[[case]]\ncall = 'shell'\noutcome = 'alow'\n\n[[case]]\ncall = 'shell'\noutcome = 'deny'\nprofile = 'edti'\n"
	_, err := Parse(starterProject(t), "cases.toml", text)
	expect.Holds(t, fmt.Sprint(err), "cases.toml:3:", `"alow"`, "cases.toml:8:", `"edti"`)
}
