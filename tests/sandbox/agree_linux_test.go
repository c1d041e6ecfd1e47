package sandbox

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

var (
	folderNames = strings.Fields("src docs gen vault Vault lib .github workflows .claude skills secrets node_modules é")
	fileNames   = strings.Fields(`a.go b.go c.go d.md e.md f.txt g.txt h.lock .env.local .envrc id_rsa id_rsa.bak x.pem CLAUDE.md
		settings.json Jenkinsfile knotrust.toml ü.go`)
)

// world is a generated workspace.
type world struct {
	*rand.Rand
	// files says of each path whether it exists.
	files map[string]bool
}

func (w *world) pick(names ...string) string { return names[w.IntN(len(names))] }

func (w *world) file() string { return w.pick(slices.Sorted(maps.Keys(w.files))...) }

func (w *world) glob() string {
	folder := path.Dir(w.file())
	return w.pick(folder+"/**", folder+"/*", "**/*"+path.Ext(w.file()), w.file(), "**/"+w.pick(folderNames...)+"/**")
}

func (w *world) policy() string {
	condition := w.pick(
		fmt.Sprintf("resource in Path::%q", path.Dir(w.file())), fmt.Sprintf("resource == Path::%q", w.file()),
		fmt.Sprintf("resource in Path::%q && !resource.exists", path.Dir(w.file())), `resource in Label::"mine"`,
		fmt.Sprintf("Path::%q in resource", w.file()+"/below"),
		w.pick(`resource.name like "*.md"`, `resource.path like "*/a.go"`, `resource in Label::"mine" && context.contained`))
	return fmt.Sprintf("%s (principal, action == Action::%q, resource) when { %s }%s;\n", w.pick("forbid", "forbid", "permit"),
		w.pick("repo.read.files", "repo.write.files"), condition, w.pick("", " unless { principal.granted }"))
}

// build writes the files, labels, policies and a grant.
func (w *world) build(b *box) {
	for range 14 {
		folder := w.pick(folderNames...)
		for range w.IntN(3) {
			folder += "/" + w.pick(folderNames...)
		}
		must(b.T, os.MkdirAll(b.Path(folder), 0o755))
		for range 8 {
			w.files[folder+"/"+w.pick(fileNames...)] = w.IntN(3) > 0
		}
	}
	for file, exists := range w.files {
		if exists {
			b.Write(file, "text")
		}
	}
	labels := fmt.Sprintf("[labels]\nmine = [%q, %q, %q]\n", w.glob(), w.glob(), "!"+w.glob())
	b.Write("knotrust.toml", strings.Replace(b.Read("knotrust.toml"), "[labels]\n", labels, 1))
	b.Policy("generated", w.policy()+w.policy()+w.policy()+w.policy())
	b.Must("grant", "issue", "--for", "1h", "--action", "repo.write.files", "--resource", path.Dir(w.file())+"/*.go")
}

func TestTheSandboxAgreesWithCheck(t *testing.T) {
	t.Parallel()
	answers := map[bool]int{}
	for seed := range uint64(10) {
		b := newBox(t, bothEnds[seed/2%2])
		if seed%2 == 1 {
			b.underEdit()
		}
		w := &world{rand.New(rand.NewPCG(seed, 0)), map[string]bool{}}
		w.build(b)
		var calls string
		var steps []string
		for _, verb := range []string{"read", "write"} {
			for _, file := range slices.Sorted(maps.Keys(w.files)) {
				if w.files[file] || verb == "write" {
					calls += fmt.Sprintf(`{"tool": "repo.%s.files", "arguments": {"path": %q}}`+"\n", verb, file)
					steps = append(steps, verb+" "+file)
				}
			}
		}
		verdicts := testenv.Lines[audit.Record](t, b.Pipe(calls, "check", "--contained", "--json", "--calls", "-").Stdout)
		outcomes, _ := b.probe(steps...)
		for i, verdict := range verdicts {
			allowed := strings.HasPrefix(outcomes[i], "ok")
			answers[allowed]++
			if allowed != (verdict.Outcome == audit.Allow) {
				t.Errorf("seed %d: %s: %s inside, and %s by check\n%s",
					seed, steps[i], outcomes[i], verdict.Outcome, b.Read("policies/generated.cedar"))
			}
		}
	}
	if answers[true] < 300 || answers[false] < 300 {
		t.Errorf("%d steps passed and %d were refused, which tests too little", answers[true], answers[false])
	}
}
