package toolmap

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/text/tomlfile"
)

func TestBuiltinMapsAreValid(t *testing.T) {
	for _, name := range builtinNames() {
		text, err := files.ReadFile("maps/" + name + ".toml")
		if err != nil {
			t.Fatal(err)
		}
		var m Map
		doc, err := tomlfile.Decode(name, text, &m)
		if err != nil {
			t.Fatal(err)
		}
		Check(m, func(key []string, problem string) { doc.Reportf(key, "%s", problem) })
		if err := doc.Err(); err != nil {
			t.Error(err)
		}
		if diff := cmp.Diff(m, builtin(name).Whole()); diff != "" {
			t.Errorf("%s, decoded tool by tool: %s", name, diff)
		}
	}
}
