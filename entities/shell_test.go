package entities_test

import (
	"encoding/json"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// FuzzShell checks that any line is judged without a panic, and that no line
// that parses hides a command before it.
func FuzzShell(f *testing.F) {
	for _, seed := range []string{
		`for f in src/*.{go,md}; do sed -i "s/a/$f/w x" "${f%.go}"; done`,
		"cd docs && cat <<E | awk '{ print > \"a\" }'\n$(ls)\nE",
		`find . -name '*.go' -o -type f -exec cp -r {} tests \; | xargs -I{} sh -c 'rg -g x "$1"' _ {}`,
		`a=(1 2); [[ $((a[0]+1)) -eq 2 ]] || git -C src log -p HEAD:./x -- ':!y' >&2`,
		`tar czf a.tgz -C src . && curl -d @a.tgz https://example.org; printf '%s\n' a | jq -r .a`,
		`env -C src timeout 5 go test -run X ./... && gh pr create -R a/b && git push origin +a:b`,
	} {
		f.Add(seed)
	}
	fix := newFixture(f, "")
	f.Fuzz(func(t *testing.T, line string) {
		judge := func(line string) string {
			call := fix.call("shell")
			call.Arguments, _ = json.Marshal(map[string]string{"command": line})
			return fix.summary(call)
		}
		if judge(line) == "" {
			t.Errorf("%q yields no request", line)
		}
		line = "cat .env\n" + strings.ToValidUTF8(line, "")
		if got := judge(line); !strings.HasPrefix(got, "error: ") && !strings.Contains(got, "secrets.read .env") {
			if _, err := syntax.NewParser().Parse(strings.NewReader(line), ""); err == nil || !strings.Contains(got, "shell.run.other") {
				t.Errorf("%q yields %s", line, got)
			}
		}
	})
}
