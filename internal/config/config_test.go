package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

func load(t *testing.T, text string) (*config.Project, error) {
	t.Helper()
	w := &testenv.Workspace{T: t, Dir: t.TempDir()}
	w.Write(config.FileName, text)
	w.Write(starter.PolicyFile, starter.Policy)
	return config.Load(w.Path(config.FileName))
}

func example(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Root("knotrust.toml.example"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheExampleLoadsAndNamesEveryKey(t *testing.T) {
	text := example(t)
	if _, err := load(t, text); err != nil {
		t.Fatal(err)
	}
	seen := map[reflect.Type]bool{}
	var walk func(at string, kind reflect.Type)
	walk = func(at string, kind reflect.Type) {
		for kind.Kind() == reflect.Map || kind.Kind() == reflect.Slice || kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct || seen[kind] {
			return
		}
		seen[kind] = true
		for key, field := range tomlfile.Fields(kind) {
			if !regexp.MustCompile(`\b` + key + `( +=|[.\]])`).MatchString(text) {
				t.Errorf("knotrust.toml.example does not show %s%s", at, key)
			}
			walk(at+key+".", field)
		}
	}
	walk("", reflect.TypeFor[config.Config]())
}

func TestMistakesHaveALineAndAMend(t *testing.T) {
	for text, want := range map[string]string{
		`durabilty = "sync"`:                       `:2:1: unknown key "durabilty"; did you mean "durability"?`,
		`Trust_Local = false`:                      `did you mean "trust_local"?`,
		"[labels]\nwriteable = []":                 `:3:1: did you mean the label "writable"?`,
		"[labels]\nskip_host_prompt = true":        "move it above the first [table]",
		`profile = "revew"`:                        `:2:1: unknown profile "revew"; did you mean "review"?`,
		"[profiles]\nedit = [\"code_writter\"]":    `:3:1: unknown role "code_writter"; did you mean "code_writer"?`,
		"[approvals]\nhold = 45":                   `:3:1: approvals.hold needs a unit`,
		"[approvals]\nnotify = \"say hi\"":         `:3:1: "approvals.notify"`,
		"[issuers.a]\nkey = \"AAAA\"":              `:3:1: not an OpenSSH public key`,
		"[servers.a]\nmap = \"nothing\"":           `unknown map "nothing"; there are: chrome-devtools, claude`,
		"[servers.a]\n[servers.a.result]\nx = 1":   `did you mean "results"?`,
		"[labels]\nsecret = [\"[a\"]":              `:3:1:`,
		"labels = [\"a\"]":                         `labels must be a table`,
		"agent = “coder”":                          `knotrust.toml:2:`,
		"version = 2\nnew_key = 1":                 `upgrade knotrust`,
		"store = \"postgress://u:CANARY@db/name\"": `store must be a postgres:// URL`,
	} {
		if _, err := load(t, "project = \"p\"\n"+text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s\n got: %v\nwant: %s", text, err, want)
		}
	}
	if _, err := load(t, `project = "../other"`); err == nil {
		t.Error("a project id may leave the state folder")
	}
}

func TestFilesAsPeopleSaveThemGiveTheSameConfiguration(t *testing.T) {
	clean := example(t)
	want, err := load(t, clean)
	if err != nil {
		t.Fatal(err)
	}
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": string(utf16),
		"no last newline": strings.TrimSpace(clean), "accents and blank lines": "\n\n# Équipe\n" + clean + "\n \n",
	} {
		got, err := load(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want.Config, got.Config, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAShortFileKeepsTheStarterLabels(t *testing.T) {
	got, err := load(t, "project = \"p\"\n[labels]\nwritable = []")
	if err != nil {
		t.Fatal(err)
	}
	want, err := config.Build(config.StarterFiles(filepath.Dir(got.Files.Path)))
	if err != nil {
		t.Fatal(err)
	}
	want.Labels["writable"] = []string{}
	if diff := cmp.Diff(want.Labels, got.Labels); diff != "" {
		t.Error(diff)
	}
}

func TestExpand(t *testing.T) {
	lookup := func(name string) (string, bool) { return map[string]string{"A": "${B}"}[name], name == "A" }
	if got, err := config.Expand("$A ${A}-${A} ${", lookup); err != nil || got != "$A ${B}-${B} ${" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := config.Expand("${B}", lookup); !strings.Contains(fmt.Sprint(err), "B is not set") {
		t.Errorf("got %v", err)
	}
}
