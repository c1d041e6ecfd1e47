package policy

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/testenv/expect"
)

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func encodedAs(e encoding.Encoding) func(string) string {
	return func(text string) string {
		text, _ = e.NewEncoder().String(crlf(text)) // each has all the letters used here
		return text
	}
}

// harmless holds the ways of saving a file that must change no answer.
var harmless = map[string]func(string) string{
	"no change":         func(s string) string { return s },
	"CRLF":              crlf,
	"a byte order mark": func(s string) string { return "\uFEFF" + s },
	"blank lines":       func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", " \n\t\n") },
	"no last newline":   strings.TrimSpace,
	"UTF-16LE":          encodedAs(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
	"UTF-16BE":          encodedAs(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
}

// Each file has its first accent on line 2, and each answer hangs on the accents.
var accented = map[string]string{
	"knotrust.toml": `version = 1
labels.writable = ["café/**"]
project = "saved"
`,
	"policies/règles.cedar": `permit (principal, action == Action::"repo.write.files", resource in Label::"writable");
@id("privé")
forbid (principal, action, resource in Path::"café/privé");
`,
	"policies/règles.toml": `[[case]]
arguments = { path = "café/privé/a" }
call = "repo.write.files"
outcome = "deny"
policy = "privé"
[[case]]
call = "repo.write.files"
arguments = '''
{"path": "café/a"}'''
outcome = "allow"
`,
	"calls.jsonl": `{"tool":"repo.write.files","arguments":{"path":"cafe/a"}}
{"tool":"repo.write.files","arguments":{"path":"café/a"}}
{"tool":"repo.write.files","arguments":{"path":"café/privé/a"}}
`,
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	w := testenv.Bare(t)
	type answer struct{ Outcome, Reason string }
	for form, save := range harmless {
		t.Run(form, func(t *testing.T) {
			for name, text := range accented {
				w.Write(name, save(text))
			}
			ends(t, w.Run("lint"), 0)
			ends(t, w.Run("test", "--strict"), 0, "2 passed, 0 failed; 2 of 2")
			got := testenv.Lines[answer](t, w.Run("check", "--json", "--calls", "calls.jsonl").Stdout)
			expect.Same(t, "answers", []answer{{"deny", "scope_not_allowed"}, {"allow", ""}, {"deny", "forbidden"}}, got)
		})
	}
}

func TestLegacyEncodingIsNamed(t *testing.T) {
	t.Parallel()
	for name, text := range accented {
		w := testenv.Bare(t)
		for name, text := range accented {
			w.Write(name, text)
		}
		w.Write(name, encodedAs(charmap.Windows1252)(text))
		command := []string{"test"}
		if name == "calls.jsonl" {
			command = []string{"check", "--calls", name}
		}
		ends(t, w.Run(command...), 2, name+":2:", "UTF-8")
	}
}
