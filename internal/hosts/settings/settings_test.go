package settings

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEdits(t *testing.T) {
	set := func(path ...string) func(*Document) { return func(d *Document) { Set(d, path, "v") } }
	remove := func(path ...string) func(*Document) { return func(d *Document) { d.Remove(path) } }
	head := func(n int, items ...string) func(*Document) {
		return func(d *Document) { d.ReplaceHead(Path{"s", "args"}, n, items) }
	}
	for _, tc := range []struct {
		name, before, after string
		edit, undo          func(*Document)
	}{
		{"one line.json", `{"a": 1}`, `{"a": 1, "b": "v"}`, set("b"), remove("b")},
		{"empty object.json", "{}\n", "{\n  \"b\": {\n    \"c\": \"v\"\n  }\n}\n", set("b", "c"), remove("b")},
		{"tabs.json", "{\n\t\"a\": 1\n}", "{\n\t\"a\": 1,\n\t\"b\": {\n\t\t\"c\": \"v\"\n\t}\n}", set("b", "c"), remove("b")},
		{
			"comment stays with its line.json", "{\n  \"a\": 1 // é\n}\n// end", "{\n  \"a\": 1, // é\n  \"b\": \"v\"\n}\n// end",
			set("b"), remove("b"),
		},
		{"trailing comma.json", "{\n  \"a\": 1,\n}", "{\n  \"a\": 1,\n  \"b\": \"v\",\n}", set("b"), remove("b")},
		{
			"mark and CRLF.json", "\uFEFF{\r\n  \"a\": 1 // c\r\n}\r\n", "\uFEFF{\r\n  \"a\": 1, // c\r\n  \"b\": \"v\"\r\n}\r\n",
			set("b"), remove("b"),
		},
		{"array.json", "{\"a\": [\n  1\n]}", "{\"a\": [\n  1,\n  \"v\"\n]}", set("a", "1"), remove("a", "1")},
		{"odd key.json", `{"/a~b.c": {"x": 1}}`, `{"/a~b.c": {"x": "v"}}`, set("/a~b.c", "x"), nil},
		{"null.json", `{"a": null}`, "{\"a\": {\n  \"b\": \"v\"\n}}", set("a", "b"), nil},
		{"blank.json", "", "{\n  \"b\": \"v\"\n}\n", set("b"), nil},
		{"only a comment.json", "// c", "// c\n{\n  \"b\": \"v\"\n}\n", set("b"), nil},
		{"first member.json", "{\n  // about a\n  \"a\": 1,\n  \"b\": 2\n}", "{\n  // about a\n  \"b\": 2\n}", remove("a"), nil},
		{"head.json", `{"s": {"args": ["x"]}}`, `{"s": {"args": ["a", "b", "x"]}}`, head(0, "a", "b"), head(2)},
		{
			"head of lines.json", "{\"s\": {\"args\": [\n  \"x\" // c\n]}}", "{\"s\": {\"args\": [\n  \"a\", \"b\",\n  \"x\" // c\n]}}",
			head(0, "a", "b"), head(2),
		},
		{"head of nothing.json", `{"s": {"args": []}}`, `{"s": {"args": ["a", "b"]}}`, head(0, "a", "b"), head(2)},

		{"value.toml", "[s]\nk = 'a#b' # c\n", "[s]\nk = \"v\" # c\n", set("s", "k"), nil},
		{"new key.toml", "[s]\na = 1\n\n# t\n[t]\n", "[s]\na = 1\nk = \"v\"\n\n# t\n[t]\n", set("s", "k"), remove("s", "k")},
		{"no last newline.toml", "[s]\r\na = 1", "[s]\r\na = 1\r\nk = \"v\"", set("s", "k"), remove("s", "k")},
		{"new table.toml", "[s]\na = 1\n", "[s]\na = 1\nenv = { K = \"v\" }\n", set("s", "env", "K"), remove("s", "env")},
		{
			"subtable.toml", "[s]\na = 1\n[s.env]\nJ = 1\n", "[s]\na = 1\n[s.env]\nJ = 1\nK = \"v\"\n",
			set("s", "env", "K"), remove("s", "env", "K"),
		},
		{
			"above a subtable.toml", "[s]\na = 1\n[s.env]\nJ = 1\n", "[s]\na = 1\nk = \"v\"\n[s.env]\nJ = 1\n",
			set("s", "k"), remove("s", "k"),
		},
		{
			"dotted.toml", "[m]\n\"a=b\".x = 1\nc.x = 1\n", "[m]\n\"a=b\".x = 1\n\"a=b\".k = \"v\"\nc.x = 1\n",
			set("m", "a=b", "k"), remove("m", "a=b", "k"),
		},
		{"inline.toml", "s = { a = 1 } # c\n", "s = { a = 1, k = \"v\" } # c\n", set("s", "k"), remove("s", "k")},
		{
			"header in a string.toml", "n = '''\n[s]\nk = 1\n'''\n[s]\nk = 1\n", "n = '''\n[s]\nk = 1\n'''\n[s]\nk = \"v\"\n",
			set("s", "k"), nil,
		},
		{"removal keeps a comment.toml", "[s]\nk = 1 # c\n[s.h]\nx = 1\n", "[s]\n# c\n[s.h]\nx = 1\n", remove("s", "k"), nil},
		{"head.toml", "[s]\nargs = [\"x,y\"]\n", "[s]\nargs = [\"a,\", \"b\", \"x,y\"]\n", head(0, "a,", "b"), head(2)},
		{
			"head of lines.toml", "[s]\r\nargs = [\r\n  'x', # c, d\r\n]\r\n", "[s]\r\nargs = [\"a\",\r\n  'x', # c, d\r\n]\r\n",
			head(0, "a"), head(1),
		},
		{"head of nothing.toml", "[s]\nargs = []\n", "[s]\nargs = [\"a\", \"b\"]\n", head(0, "a", "b"), head(2)},
		{"head inline.toml", "s = { args = [\"x\"] }\n", "s = { args = [\"a\", \"x\"] }\n", head(0, "a"), head(1)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			d, err := Parse(tc.name, tc.before)
			if err != nil {
				t.Fatal(err)
			}
			check := func(edit func(*Document), want string) {
				t.Helper()
				edit(d)
				got, err := d.Text()
				if diff := cmp.Diff(want, got); diff != "" || err != nil {
					t.Fatalf("error %v; text (-want +got):\n%s", err, diff)
				}
			}
			check(func(d *Document) { d.Remove(Path{"absent"}) }, tc.before)
			check(tc.edit, tc.after)
			if tc.undo != nil {
				check(tc.undo, tc.before)
			}
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"a.json", "{\n\"a\": 1\n\"b\": 2}", "a.json: line 3"},
		{"a.json", "{\"a\": 1,\n\"a\": 2}", "a.json: line 2: duplicate"},
		{"a.json", "[]", "must hold a JSON object"},
		{"a.json", "\xff\xfe{\x00}\x00", "not UTF-8"},
		{"a.json", `{"s": []}`, "s must be an object"},
		{"a.json", `{"s": {"args": [1]}}`, "s.args.0 has the wrong type"},
		{"a.toml", "a = 1\nb = \n", "a.toml: line 2"},
	} {
		d, err := Parse(tc.name, tc.text)
		if err == nil {
			_, err = Get[[]string](d, Path{"s", "args"})
		}
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v, want %q", tc.text, err, tc.want)
		}
	}
}

// FuzzSetAndRemove checks that an edit changes its own value and nothing else.
func FuzzSetAndRemove(f *testing.F) {
	f.Add("{\"s\": {\"args\": [/* c */ \"x\",], // d\n}}", false, "v")
	f.Add("[s]\nargs = [ # c\n'x']", true, "a\"\n#")
	f.Fuzz(func(t *testing.T, text string, isTOML bool, value string) {
		name := map[bool]string{false: "a.json", true: "a.toml"}[isTOML]
		path, value := Path{"s", "args"}, strings.ToValidUTF8(value, "")
		d, _ := Parse(name, text)
		if d == nil {
			return
		}
		old, err := Get[[]string](d, path)
		if err != nil || old == nil {
			return
		}
		before, _ := Get[any](d, nil)
		d.ReplaceHead(path, 0, []string{value})
		if got, err := Get[[]string](d, path); !cmp.Equal(got, append([]string{value}, old...)) {
			t.Fatalf("got %q, %v", got, err)
		}
		d.ReplaceHead(path, 1, nil)
		if after, err := Get[any](d, nil); !cmp.Equal(before, after) {
			t.Fatalf("got %v, %v; want %v", after, err, before)
		}
	})
}
