package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv/expect"
	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

const issuerKey = `key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDBWINZj2ONLWWUXbyaqjc0bi1YbqUXc9+J+pcBhR9VO"`

// mergeCase sets a key in a higher layer and in the repository. underUser and
// underOrganisation are what comes of it when the higher layer is that one.
type mergeCase struct {
	higher, repository           string
	read                         func(*Config) any
	underUser, underOrganisation string
}

var mergeCases = map[string]mergeCase{
	"version":     {"version = 1", "", func(c *Config) any { return c.Version }, "1", "1"},
	"project":     {`project = "higher"`, "", func(c *Config) any { return c.Project }, "p", "p"},
	"agent":       {`agent = "higher"`, "", func(c *Config) any { return c.Agent }, "coder", "coder"},
	"profile":     {`profile = "pair"`, "", func(c *Config) any { return c.Profile }, "edit", "edit"},
	"policies":    {`policies = "rules"`, "", func(c *Config) any { return c.Policies }, "policies", "policies"},
	"roles":       {`roles = ["a"]`, `roles = ["b"]`, func(c *Config) any { return c.Roles }, "[a b]", "[a b]"},
	"trust_local": {`trust_local = false`, `trust_local = true`, func(c *Config) any { return c.TrustLocal }, "false", "false"},
	"durability":  {`durability = "sync"`, `durability = "authority"`, func(c *Config) any { return c.Durability }, "sync", "sync"},
	"store":       {`store = "${A}"`, `store = ""`, func(c *Config) any { return c.Store }, "", "${A}"},
	"labels": {
		"labels = {secret = ['a'], writable = ['a']}", "labels = {secret = ['b'], writable = ['b']}",
		func(c *Config) any { return [][]string{c.Labels["secret"], c.Labels["writable"]} }, "[[a b] [b]]", "[[a b] [b]]",
	},
	"skip_host_prompt": {`skip_host_prompt = false`, `skip_host_prompt = true`, func(c *Config) any { return c.SkipHostPrompt }, "true", "false"},
	"approvals.hold":   {`approvals.hold = "1s"`, `approvals.hold = "2s"`, func(c *Config) any { return c.Approvals.Hold }, "2s", "2s"},
	"approvals.expire": {`approvals.expire = "1s"`, `approvals.expire = "2s"`, func(c *Config) any { return c.Approvals.Expire }, "2s", "1s"},
	"approvals.notify": {`approvals.notify = ["a"]`, `approvals.notify = ["b"]`, func(c *Config) any { return c.Approvals.Notify }, "[b]", "[a]"},
	"approvals.elicitation": {
		`approvals.elicitation = false`, `approvals.elicitation = true`, func(c *Config) any { return c.Approvals.Elicitation }, "true", "false",
	},
	"audit.keep":    {`audit.keep = "2s"`, `audit.keep = "1s"`, func(c *Config) any { return c.Audit.Keep / 1e9 }, "1", "2"},
	"audit.archive": {`audit.archive = "a"`, `audit.archive = "b"`, func(c *Config) any { return c.Audit.Archive }, "b", "a"},
	"serve":         {`serve.rate = 1`, `serve.rate = 2`, func(c *Config) any { return c.Serve.Rate }, "2", "1"},
	"profiles": {
		"profiles = {a = [], b = []}", "profiles = {a = ['admin'], c = []}",
		func(c *Config) any { return [][]string{c.Profiles["a"], c.ProfileNames()[:3]} }, "[[admin] [a b c]]", "[[] [a b c]]",
	},
	"issuers": {
		"issuers.a = {" + issuerKey + "}", "issuers.a = {roles = ['admin'], " + issuerKey + "}",
		func(c *Config) any { return c.Issuers["a"].Roles }, "[admin]", "[]",
	},
	"servers":  {"servers.a.command = ['a']", "servers.a.command = ['b']", func(c *Config) any { return c.Servers["a"].Command }, "[b]", "[a]"},
	"commands": {"commands.a.class = 'other'", "commands.a.class = 'inspect'", func(c *Config) any { return c.Commands["a"].Class }, "inspect", "other"},
	"maps": {
		"maps.a.tools.t.harmless = true", "maps.a.tools.u.harmless = true", func(c *Config) any { return c.Maps["a"].Tools["u"].Harmless }, "true", "false",
	},
}

func TestEveryKeyHasARuleForMergingAndACase(t *testing.T) {
	hasRule := func(key string) bool {
		return slices.ContainsFunc(mergeRules, func(r mergeRule) bool { return r.key == key })
	}
	for key, kind := range tomlfile.Fields(reflect.TypeFor[Config]()) {
		if hasRule(key) {
			continue
		}
		if kind.Kind() != reflect.Struct {
			t.Errorf("%s has no rule", key)
			continue
		}
		for inner := range tomlfile.Fields(kind) {
			if !hasRule(key + "." + inner) {
				t.Errorf("%s.%s has no rule", key, inner)
			}
		}
	}
	for _, rule := range mergeRules {
		if _, ok := mergeCases[rule.key]; !ok {
			t.Errorf("%s has no case", rule.key)
		}
	}
}

func TestEachKeyMergesByItsRule(t *testing.T) {
	for key, test := range mergeCases {
		for layer, want := range map[LayerName]string{User: test.underUser, Organisation: test.underOrganisation} {
			files := &Files{
				Layers: []Layer{{Name: layer, Config: &File{Name: "higher", Layer: layer, Text: []byte(test.higher)}}},
				Config: File{Name: FileName, Text: []byte("project = 'p'\n" + test.repository)},
			}
			c, err := files.Settings()
			if err != nil {
				t.Errorf("%s: %v", key, err)
				continue
			}
			expect.Same(t, fmt.Sprint(key, " under the ", layer), want, fmt.Sprint(test.read(c)))
		}
	}
}

func TestWithoutARepositoryTheUserOwnsThePolicy(t *testing.T) {
	config := &File{Name: "user", Layer: User, Text: []byte("profile = 'pair'\nproject = 'claimed'")}
	c, err := (&Files{Dir: "/code/my shop", Layers: []Layer{{Name: User, Config: config}}}).Settings()
	if err != nil || c.Profile != "pair" || !strings.HasPrefix(c.Project, "my-shop+") {
		t.Errorf("got %+v, %v", c, err)
	}
}
