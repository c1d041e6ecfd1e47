// Package limits tests input past the documented limits, and measures how the
// cost grows below them.
package limits

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func nest(n int, open, inner, end string) string {
	return strings.Repeat(open, n) + inner + strings.Repeat(end, n)
}

func call(tool, input string) string {
	return `{"tool_name":"` + tool + `","tool_input":` + input + "}"
}

func shell(line string) string {
	command, _ := json.Marshal(line)
	return call("Bash", `{"command":`+string(command)+"}")
}

func readFiles(n int) string {
	return call("mcp__filesystem__read_multiple_files", `{"paths":[`+repeat(n, `"src/f#",`)+`"README.md"]}`)
}

func wideObject(keys int) string {
	return call("mcp__everything__echo", `{"message":{`+repeat(keys, `"key#":1,`)+`"last":1}}`)
}

// refuses runs a hook that the kernel ends past 10 s of processor time or 1 GiB.
func refuses(t *testing.T, w *testenv.Workspace, input, cause string) {
	t.Helper()
	caps := []string{"--cpu=10", fmt.Sprint("--data=", 1<<30)}
	if os.Getenv("KNOTRUST_TEST_RACE") != "" { // the detector needs many times as much
		caps = nil
	}
	cmd := exec.Command("prlimit", append(caps, testenv.Binary(t), "hook", "claude", "--deadline", "5m")...)
	cmd.Dir, cmd.Env, cmd.Stdin = w.Dir, w.Env, strings.NewReader(input)
	out, _ := cmd.CombinedOutput()
	if text := string(out); !strings.Contains(text, `"permissionDecision":"deny"`) || !strings.Contains(text, cause) || len(text) > 20_000 {
		t.Errorf("%v, want a short denial with %q; got %d bytes: %.400s", cmd.ProcessState, cause, len(text), text)
	}
}

func TestCallsPastTheLimits(t *testing.T) {
	w := testenv.New(t)
	for name, tc := range map[string]struct{ input, cause string }{
		"message":       {call("Write", `{"file_path":"src/a","content":"`+strings.Repeat("x", 64<<20)+`"}`), "64 MiB"},
		"JSON width":    {wideObject(1_000_000), "more than 200000 members"},
		"JSON depth":    {call("Write", `{"a":`+nest(1<<20, "[", "", "]")+"}"), "max depth"},
		"effects":       {readFiles(500_000), "10000"},
		"line":          {shell("echo " + strings.Repeat("x", 1<<20)), "1 MiB"},
		"subshells":     {shell(nest(100_000, "( ", "ls", " )")), "200"},
		"substitutions": {shell(nest(100_000, "echo $(", "ls", ")")), "200"},
		"arithmetic":    {shell("echo $((" + nest(300_000, "(", "1", ")") + "))"), "200"},
		"parameters":    {shell("echo " + nest(100_000, "${a:-", "x", "}")), "200"},
		"conditions":    {shell(nest(50_000, "if :; then ", "ls", "; fi")), "200"},
		"wrappers":      {shell(strings.Repeat("env ", 100_000) + "ls"), "shell line"},
		"files":         {shell("cat" + repeat(100_000, " f#")), "effects"},
		"commands":      {shell(repeat(80_000, "echo #;")), "effects"},
	} {
		t.Run(name, func(t *testing.T) { refuses(t, w, tc.input, tc.cause) })
	}
}

// These are short, and stand for more than any machine could spell out.
func TestLinesThatMultiply(t *testing.T) {
	w := testenv.New(t)
	for name, line := range map[string]string{
		"braces":    "cat " + strings.Repeat("{a,b}", 60),
		"range":     "cat f{1..9999999999}",
		"doubling":  "a=xx;" + strings.Repeat("a=$a$a;", 80) + "cat $a",
		"branches":  repeat(200, "true && v#=a || v#=b;") + "cat " + repeat(200, "$v#"),
		"loops":     nest(40, "for a in 1 2 3; do ", "cd $a", "; done"),
		"functions": "f0() { ls; };" + repeat(60, "f1#() { f0; f1#; f1#; };") + "f159",
		"globs":     "cat " + strings.Repeat("*/../", 100) + "*",
		"printf":    "cat $(printf %999999999999s x)",
	} {
		t.Run(name, func(t *testing.T) { refuses(t, w, shell("cat .env; "+line), "") })
	}
}

func TestPoliciesPastTheLimits(t *testing.T) {
	w := testenv.New(t)
	when := func(condition string) string {
		return "permit (principal, action, resource) when { " + condition + " };"
	}
	for name, tc := range map[string]struct{ text, cause string }{
		"size":      {strings.Repeat("// a comment\n", 17<<20/13), "16 MiB"},
		"brackets":  {when(nest(1<<20, "(", "true", ")")), "200"},
		"ifs":       {when(nest(100_000, "if true then ", "true", " else true")), "200"},
		"operators": {when("1" + strings.Repeat("+1", 2<<20) + " > 0"), "10000 operators"},
	} {
		t.Run(name, func(t *testing.T) {
			w.Write("policies/large.cedar", tc.text)
			refuses(t, w, shell("ls"), tc.cause)
		})
	}
}
