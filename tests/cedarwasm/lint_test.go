package cedarwasm_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/testenv"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

var (
	seed     = flag.Uint64("seed", 77, "the seed of the generated policies")
	policies = flag.Int("policies", 2500, "how many policies to generate")
)

// A generator writes policies that are mostly well typed, with a slip now and then.
type generator struct{ *rand.Rand }

// forms lists the expressions of each type. A capital letter after $ stands for
// an expression of that type.
var forms = map[byte]string{
	'B': `true ; false ; principal.approved ; principal in Role::"admin" ; resource is Path ; context has input.note ; ` +
		`context has input.opts.force ; resource has name ; context.input has force ; context.tool.mapped ; action == $A ; ` +
		`action != $A ; action in $A ; action in [$A, $A] ; $E in $E ; $E == $E ; $B && $B ; $B && $B ; $B || $B ; !($B) ; ` +
		`if $B then $B else $B ; $L < $L ; $L == $L ; $S == $S ; $S != $S ; $S like "a*" ; $T.contains($S) ; $T.containsAny($T) ; ` +
		`$T.isEmpty() ; $T == $T ; $D.lessThan($D) ; $E in [$E, $E] ; $E is Tool in $E ; $E has name ; principal.hasTag($S) ; ` +
		`context.now > datetime("2020-01-01") ; context.input has note && context.input.note == $S ; ` +
		`resource is Command && resource.args.contains($S) ; principal.hasTag("t") && principal.getTag("t") == $T ; ` +
		`context.input has opts.force && context.input.opts.force ; !(context.input has note) || context.input.note == $S ; ` +
		`{a: $L} == {a: $L} ; [$E].contains($E)`,
	'L': `1 ; 7 ; context.history.count ; context.history.count ; context.input.amount ; $L + $L ; -$L ; if $B then $L else $L ; ` +
		`{a: $L}.a`,
	'S': `"a" ; "b" ; "c" ; context.task_id ; context.tool.name ; resource.name ; context.input.currency ; if $B then $S else $S`,
	'T': `[$S] ; ["a", $S] ; principal.approved_task_ids ; principal.approved_task_ids`,
	'D': `decimal("1.5") ; decimal("2.0") ; context.input.fee`,
	'E': `principal ; resource ; resource ; context.tool ; Path::"src" ; Label::"secret" ; Role::"support" ; Server::"billing" ; ` +
		`Tool::"billing/refund" ; action`,
	'A': `Action::"billing/refund" ; Action::"billing/refund" ; Action::"billing/export" ; Action::"tools.call" ; ` +
		`Action::"shell.run" ; Action::"repo.read.files" ; Action::"net.fetch" ; Action::"remote.read" ; ` +
		`Action::"filesystem/read_file"`,
	'X': `$B ; $L ; $S ; $T ; $D ; $E ; $A ; [] ; {} ; context ; context.input ; context.input.note ; context.input.id ; ` +
		`context.input.meta.a ; context.input.typo ; resource.port ; Role::"typo" ; Label::"typo" ; Typo::"a" ; Action::"typo" ; ` +
		`Action::"crm/delete" ; decimal("x") ; decimal($S) ; decimal("1.0", "2.0") ; ip("1.2.3.4") ; principal.getTag("t") ; ` +
		`[$L, $S] ; $E is Typo ; $E is Action ; if $B then $E else $E ; $L == $S ; 1 == "a" ; $L in $T ; !-!-1 ; action.name`,
	'P': `principal ; principal ; principal ; principal in Role::"admin" ; principal == Agent::"a" ; principal is Agent ; ` +
		`principal is Agent in Role::"support"`,
	'C': `action ; action == $A ; action == Action::"billing/refund" ; action == Action::"billing/refund" ; action in $A ; ` +
		`action in [$A, $A]`,
	'R': `resource ; resource ; resource ; resource ; resource ; resource ; resource is Tool ; resource is Path ; ` +
		`resource in Server::"billing" ; resource == Tool::"billing/refund" ; resource in Label::"secret"`,
	'Y': `principal in Role::"typo" ; principal == Role::"admin" ; principal is Path ; principal is Role ; action in [] ; ` +
		`action == Role::"admin" ; resource is Typo ; resource is Label ; resource in Action::"tools.call"`,
}

func (g generator) expand(text string, depth int) string {
	before, rest, ok := strings.Cut(text, "$")
	if !ok {
		return text
	}
	kind := rest[0]
	scope := strings.ContainsAny(rest[:1], "PCR")
	if slip := g.IntN(25) == 0; slip && scope {
		kind = 'Y'
	} else if slip && kind != 'A' {
		kind = 'X'
	}
	choices := strings.Split(forms[kind], " ; ")
	if depth > 2 {
		choices = slices.DeleteFunc(choices, func(c string) bool { return strings.Contains(c, "$") })
	}
	chosen := g.expand(choices[g.IntN(len(choices))], depth+1)
	if !scope && strings.ContainsAny(chosen, " -") {
		chosen = "(" + chosen + ")"
	}
	return before + chosen + g.expand(rest[1:], depth)
}

func TestLintPassesNothingThatStrictValidationRejects(t *testing.T) {
	t.Parallel()
	file := func(name string) config.File {
		return config.File{Name: name, Text: must(os.ReadFile(testenv.Root("internal", "tools", "lint", "testdata", "project", name)))}
	}
	files := &config.Files{Path: "/project/knotrust.toml", Dir: "/project", Config: file(config.FileName), Lock: new(file(config.LockName))}
	q := questions{Schema: string(must(must(config.BuildIn(files, t.TempDir())).Schema()).Cedar())}
	g := generator{rand.New(rand.NewPCG(*seed, 991))}
	for i := range *policies {
		text := g.expand("forbid ($P, $C, $R) "+[]string{"when { $B };", "unless { $B };", "when { $B } when { $B };"}[i%3], 0)
		q.Validate = append(q.Validate, text)
		files.Policies = append(files.Policies, config.File{Name: fmt.Sprint(i), Text: []byte(text)})
	}
	found := map[string][]lint.Finding{}
	for _, f := range must(lint.Run(files)) {
		found[f.File] = append(found[f.File], f)
	}
	var rejected, passed int
	for i, problem := range ask(t, q).Problems {
		findings := found[fmt.Sprint(i)]
		// What the schema cannot declare is a warning, and fails a strict run.
		refused := slices.ContainsFunc(findings, func(f lint.Finding) bool {
			return f.Severity == lint.Error || f.Rule == "unpinned-tool" || f.Rule == "untyped-argument"
		})
		switch {
		case problem != "":
			rejected++
			if !refused {
				t.Errorf("lint passes %s\ncedar-wasm: %s", q.Validate[i], problem)
			}
		case !refused:
			passed++
		}
	}
	t.Logf("cedar-wasm rejects %d; both pass %d", rejected, passed)
	if min(rejected, passed) < len(q.Validate)/5 {
		t.Error("the generated policies are too one-sided")
	}
}
