package lint_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// project returns testdata/project with one policy file.
func project(t testing.TB, policies string) *config.Files {
	t.Helper()
	return &config.Files{
		Path: "/project/knotrust.toml", Dir: "/project",
		Config:   config.File{Name: config.FileName, Text: []byte(read(t, "testdata/project/knotrust.toml"))},
		Lock:     &config.File{Name: config.LockName, Text: []byte(read(t, "testdata/project/knotrust.lock"))},
		Policies: []config.File{{Name: "policies/p.cedar", Text: []byte(policies)}},
	}
}

func run(t testing.TB, files *config.Files) []lint.Finding {
	t.Helper()
	findings, err := lint.Run(files)
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

func inPolicies(findings []lint.Finding) []lint.Finding {
	return slices.DeleteFunc(findings, func(f lint.Finding) bool { return f.File != "policies/p.cedar" })
}

var marker = regexp.MustCompile(`^(// *)\^ ([a-z-]+): (.*)`)

func TestSeededMistakes(t *testing.T) {
	seen := map[string]bool{"config": true, "uncovered-tool": true} // tested below
	for paragraph := range strings.SplitSeq(read(t, "testdata/mistakes.cedar"), "\n\n") {
		var want, got, words []string
		line := 0
		for i, text := range strings.Split(paragraph, "\n") {
			if m := marker.FindStringSubmatch(text); m != nil {
				want = append(want, fmt.Sprintf("%d:%d %s", line, len(m[1])+1, m[2]))
				words = append(words, m[3])
				seen[m[2]] = true
			} else {
				line = i + 1
			}
		}
		findings := inPolicies(run(t, project(t, paragraph)))
		for _, f := range findings {
			got = append(got, fmt.Sprintf("%d:%d %s", f.Line, f.Column, f.Rule))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s\n(-want +got):\n%s%v", paragraph, diff, findings)
			continue
		}
		for i, f := range findings {
			if !strings.Contains(f.Message, words[i]) || f.Source != strings.Split(paragraph, "\n")[f.Line-1] {
				t.Errorf("want %q and its source line in %+v", words[i], f)
			}
		}
		saved := "\uFEFF" + strings.ReplaceAll(paragraph, "\n", "\r\n")
		if diff := cmp.Diff(findings, inPolicies(run(t, project(t, saved)))); diff != "" {
			t.Errorf("with a byte order mark and CRLF:\n%s", diff)
		}
	}
	manual := read(t, testenv.Root("docs", "lint.md"))
	for _, r := range lint.Rules() {
		if !seen[r.Name] || !strings.Contains(manual, fmt.Sprintf("| `%s` | %s |", r.Name, r.Severity)) {
			t.Errorf("the rule %s needs a case, and a row in docs/lint.md", r.Name)
		}
	}
}

func places(findings []lint.Finding) []string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s:%d %s", f.File, f.Line, f.Rule))
	}
	return all
}

func TestUncoveredTool(t *testing.T) {
	got := run(t, project(t, `forbid (principal, action == Action::"billing/export", resource);`))
	if len(got) != 1 || got[0].Rule != "uncovered-tool" || got[0].File != "knotrust.lock" ||
		got[0].Source[got[0].Column-1:] != `"forgotten",` {
		t.Errorf("got %+v", got)
	}
	if got := run(t, project(t, `forbid (principal, action, resource in Server::"billing");`)); len(got) != 0 {
		t.Errorf("naming the server covers its tools; got %+v", got)
	}
}

func TestBrokenSettingsHideNoPolicyMistake(t *testing.T) {
	const policy = `forbid (principal in Role::"support", action, resource in Server::"billing") when { principal.aproved };`
	for _, tc := range []struct {
		config, lock string
		want         []string
	}{
		{config: "project = \"p\"\nprofil = \"edit\"\nroles = [\"support\"]\n[profiles]\nx = [\"admn\"]\n[labels]\na = [\"[\"]\n",
			want: []string{"knotrust.toml:2 config", "knotrust.toml:5 config", "knotrust.toml:7 config",
				"policies/p.cedar:1 unknown-attribute"}},
		{
			config: "project = \"p\"\n\nroles = [\"support\" \"x\"]\n", want: []string{
				"knotrust.toml:3 config", "policies/p.cedar:1 unknown-attribute",
			},
		},
		{
			config: "project = \"p\"\nroles = [\"support\"]\n[servers.a]\nmap = \"nothing\"\n", want: []string{
				"knotrust.toml:4 config", "policies/p.cedar:1 unknown-attribute",
			},
		},
		{
			config: "project = \"p\"\nroles = [\"support\"]\n[commands.a]\nlike = \"no-such-program\"\n", want: []string{
				"knotrust.toml:3 config", "policies/p.cedar:1 unknown-attribute",
			},
		},
		{lock: "{\n<<<<<<< ours\n", want: []string{"policies/p.cedar:1 unknown-attribute", "knotrust.lock:2 config"}},
		{
			lock: `{"version":1,"servers":{"billing":{"tools":[{"name":"a"},{"name":"a"}]}}}`, want: []string{
				"policies/p.cedar:1 unknown-attribute", "knotrust.lock:1 config",
			},
		},
	} {
		files := project(t, policy)
		if tc.config != "" {
			files.Config.Text = []byte(tc.config)
		} else {
			files.Lock.Text = []byte(tc.lock)
		}
		findings := run(t, files)
		if diff := cmp.Diff(tc.want, places(findings)); diff != "" {
			t.Errorf("%s%s (-want +got):\n%s%v", tc.config, tc.lock, diff, findings)
		}
	}
}

func FuzzLint(f *testing.F) {
	for paragraph := range strings.SplitSeq(read(f, "testdata/mistakes.cedar"), "\n\n") {
		f.Add(paragraph)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, finding := range run(t, project(t, text)) {
			if finding.Line < 1 || finding.Column < 1 || finding.Message == "" {
				t.Errorf("%+v", finding)
			}
		}
	})
}

func BenchmarkLint(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var text strings.Builder
			for i := range size {
				fmt.Fprintf(&text, "permit (principal in Role::\"admin\", action == Action::\"repo.write.files\", "+
					"resource in Path::\"d%d\") when { principal.approved };\n", i)
			}
			files := project(b, text.String())
			for b.Loop() {
				if findings := inPolicies(run(b, files)); len(findings) > 0 {
					b.Fatal(findings[0])
				}
			}
		})
	}
}
