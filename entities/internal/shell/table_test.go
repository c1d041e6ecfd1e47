package shell

import (
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
)

// The table is cut up by its headers, so check that against a real TOML parser.
func TestBuiltInTable(t *testing.T) {
	table := NewTable(nil)
	files, _ := tableFiles.ReadDir("table")
	seen := map[string]bool{}
	for _, file := range files {
		var entries map[string]definition
		meta, err := toml.DecodeFS(tableFiles, "table/"+file.Name(), &entries)
		if err != nil || len(meta.Undecoded()) > 0 {
			t.Fatalf("%s: %v, unknown keys %v", file.Name(), err, meta.Undecoded())
		}
		for header, d := range entries {
			for _, name := range names(header) {
				if seen[name] {
					t.Errorf("%s has two entries", name)
				}
				seen[name] = true
				if err := table.check(name, d.Program); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				if at := strings.LastIndexByte(name, ' '); at > 0 && !strings.HasPrefix(name, "shared ") && !table.has(name[:at]) {
					t.Errorf("%s cannot be reached: %s has no entry", name, name[:at])
				}
			}
			roles := map[string]string{}
			for role, flags := range d.Flags {
				for flag := range strings.FieldsSeq(flags) {
					if roles[flag] != "" {
						t.Errorf("%s: %s has the roles %s and %s", header, flag, role, roles[flag])
					}
					roles[flag] = role
				}
			}
		}
	}
	if len(seen) != len(sections()) {
		t.Errorf("the files have %d entries, the index %d", len(seen), len(sections()))
	}
}
