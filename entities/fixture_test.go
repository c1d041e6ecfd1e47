package entities_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/cedar-policy/cedar-go/types"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/testenv"
)

// fixture is the repository of tests/cases, with the starter's labels.
type fixture struct {
	*testenv.Workspace
	*entities.Resolver
}

// newFixture adds TOML to the starter's, which ends in the [labels] table.
func newFixture(t testing.TB, more string) fixture {
	t.Helper()
	w := testenv.Bare(t)
	w.Write("knotrust.toml", "")
	w.Write("policies/starter.cedar", "")
	w.Write("../state/key", "")
	return fixture{Workspace: w}.with(starter.Config("test", nil)+more, entities.Options{})
}

// with returns the fixture with another knotrust.toml, and further options.
func (f fixture) with(config string, o entities.Options) fixture {
	f.T.Helper()
	if _, err := toml.Decode(config, &o.Config); err != nil {
		f.T.Fatal(err)
	}
	o.Workspace = f.Dir
	o.Home = f.Home
	o.State = f.State
	o.Guarded = []string{f.Path("policies")}
	resolver, err := entities.NewResolver(o)
	if err != nil {
		f.T.Fatal(err)
	}
	return fixture{f.Workspace, resolver}
}

// labelled checks all the labels of some paths, which have spaces between them.
func (f fixture) labelled(want, names string) {
	f.T.Helper()
	for name := range strings.FieldsSeq(names) {
		q := f.resolve(f.call(fmt.Sprintf(`repo.read.files {"path":%q}`, name))).Requests[0]
		if got := strings.Join(model.Strings(q.Labels), " "); got != want {
			f.T.Errorf("%s has the labels %q, want %q", name, got, want)
		}
	}
}

func (f fixture) git(args ...string) {
	f.T.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=dev", "-c", "user.email=dev@example.org"}, args...)...)
	cmd.Dir = f.Dir
	cmd.Env = f.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		f.T.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

func (f fixture) link(name, target string) {
	f.T.Helper()
	if err := os.MkdirAll(filepath.Dir(f.Path(name)), 0o755); err != nil {
		f.T.Fatal(err)
	}
	if err := os.Symlink(target, f.Path(name)); err != nil {
		f.T.Fatal(err)
	}
}

// call reads "server/tool {arguments}". TOP stands for the folder above the workspace.
func (f fixture) call(text string) entities.Call {
	name, arguments, _ := strings.Cut(strings.ReplaceAll(text, "TOP", filepath.Dir(f.Dir)), " ")
	server, tool, ok := strings.Cut(name, "/")
	if !ok {
		server = ""
		tool = name
	}
	return entities.Call{Server: server, Tool: tool, Arguments: json.RawMessage(arguments)}
}

func (f fixture) resolve(call entities.Call) *entities.Resolved {
	f.T.Helper()
	resolved, err := f.Resolve(call, nil)
	if err != nil {
		f.T.Fatal(err)
	}
	return resolved
}

// summary gives the effects as "action id label…", with "!" where self-protection
// forbids one, after "unmapped" if the map does not account for the call.
func (f fixture) summary(call entities.Call) string {
	resolved, err := f.Resolve(call, nil)
	if err != nil {
		return "error: " + err.Error()
	}
	short := strings.NewReplacer("repo.read.files", "read", "repo.write.files", "write", filepath.Dir(f.Dir), "TOP")
	var parts []string
	for _, q := range resolved.Requests {
		if q.Resource.Type == "Tool" {
			tool, _ := q.Get(q.Resource)
			if mapped, _ := tool.Attributes.Get("mapped"); mapped != types.True {
				parts = append(parts, "unmapped")
			}
			continue
		}
		part := strings.Join(append([]string{string(q.Action), string(q.Resource.ID)}, labelsOf(q)...), " ")
		if q.Guarded {
			part += " !"
		}
		parts = append(parts, short.Replace(part))
	}
	return strings.Join(parts, "; ")
}

// labelsOf leaves out scratch, which all that lies beside a test's workspace has.
func labelsOf(q entities.Request) []string {
	return slices.DeleteFunc(model.Strings(q.Labels), func(label string) bool { return label == string(model.Scratch) })
}

// expect checks pairs of a call and its summary. A wanted error is a part of the message.
func (f fixture) expect(cases ...string) {
	f.T.Helper()
	for i := 0; i < len(cases); i += 2 {
		got := f.summary(f.call(cases[i]))
		want := cases[i+1]
		if part, ok := strings.CutPrefix(want, "error: "); ok && strings.HasPrefix(got, "error: ") && strings.Contains(got, part) {
			continue
		}
		if got != want {
			f.T.Errorf("%.200s\n got: %.600s\nwant: %s", cases[i], got, want)
		}
	}
}

const readsEnv = "secrets.read .env secret; read .env secret"
