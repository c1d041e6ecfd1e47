package importer

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/table"
	"github.com/knotrust/knotrust/internal/tools/lint"
	"github.com/knotrust/knotrust/internal/tools/suite"
)

// Import is what becomes of one source.
type Import struct {
	Source string  `json:"source"`
	Rules  []*Rule `json:"rules"`
	// PolicyFile and CasesFile are absolute. Cedar and Cases are their text, or "" if there is nothing to write.
	PolicyFile string `json:"policy_file"`
	CasesFile  string `json:"cases_file"`
	Cedar      string `json:"cedar"`
	Cases      string `json:"cases"`
	// InRepository is true if the files are the repository's own, which need trust.
	InRepository bool `json:"in_repository"`

	source   Source
	policies []namedPolicy
}

type namedPolicy struct {
	policy
	id   string
	rule *Rule
}

// Plan is what importing some sources would do.
type Plan struct {
	Imports []*Import `json:"imports"`
	// Overturned are the project's own test cases that would no longer hold.
	Overturned []suite.Result `json:"overturned,omitempty"`
}

// NewPlan reads the sources and works out their policies and cases. It changes nothing.
func NewPlan(p *config.Project, sources []Source) (*Plan, error) {
	imports := []*Import{}
	for _, source := range sources {
		rules, err := source.read()
		if err != nil {
			return nil, err
		}
		for _, r := range rules {
			r.screen(p)
		}
		imports = append(imports, importsOf(p, source, rules)...)
	}
	var all []*Rule
	for _, each := range imports {
		all = append(all, each.Rules...)
	}
	leaveOutWhatWasLimited(all)
	for _, each := range imports {
		if err := each.checkReplaceable(); err != nil {
			return nil, err
		}
		each.writeCedar()
	}
	after, err := withImports(p, imports)
	if err != nil {
		return nil, err
	}
	for _, each := range imports {
		each.writeCases(after)
	}
	imports = slices.DeleteFunc(imports, func(i *Import) bool { return len(i.Rules) == 0 && !i.hasWork() })
	return &Plan{Imports: imports, Overturned: overturned(p, after, imports)}, nil
}

// importsOf sends a project's shared rules to its policies, and the others to
// the user's own folders. A shared rule is the user's too if its policy would
// name a folder of this machine, as one on "~/notes" does.
func importsOf(p *config.Project, source Source, rules []*Rule) []*Import {
	if source.Scope == table.User {
		everywhere := newImport(source, p.Files.UserPolicyDir(), rules)
		source.stem += "-here"
		return []*Import{everywhere, newImport(source, p.Files.PersonalDir(), onThisWorkspace(rules))}
	}
	if source.Scope == table.Private || !p.Files.HasRepository() {
		return []*Import{newImport(source, p.Files.PersonalDir(), rules)}
	}
	var shared, personal []*Rule
	for _, r := range rules {
		if r.namesFolder(source.home) || r.namesFolder(filepath.Dir(source.workspace)) {
			personal = append(personal, r)
		} else {
			shared = append(shared, r)
		}
	}
	committed := newImport(source, p.Files.Abs(p.Policies), shared)
	committed.InRepository = true
	source.stem += "-personal"
	return []*Import{committed, newImport(source, p.Files.PersonalDir(), personal)}
}

// onThisWorkspace returns copies of the user's rules that name a path in this
// workspace in full, with the relative id that policies see for it here.
func onThisWorkspace(rules []*Rule) (copies []*Rule) {
	for _, r := range rules {
		f, ok := r.subject.(files)
		if ok && f.baseInWorkspace != "" {
			f.base = f.baseInWorkspace
			here := *r
			here.subject = f
			copies = append(copies, &here)
		}
	}
	return copies
}

func newImport(source Source, dir string, rules []*Rule) *Import {
	return &Import{
		Source: source.Name, Rules: rules, source: source,
		PolicyFile: filepath.Join(dir, source.stem+".cedar"),
		CasesFile:  filepath.Join(dir, source.stem+".test.toml"),
	}
}

// namesFolder reports whether the rule's policies hold a folder's path that the rule does not spell out.
func (r *Rule) namesFolder(dir string) bool {
	if r.subject == nil || dir == "" || dir == filepath.Dir(dir) || strings.Contains(r.Text, filepath.ToSlash(dir)) {
		return false
	}
	return slices.ContainsFunc(r.subject.policies(r.allows()), func(p policy) bool {
		return strings.Contains(p.text("", r), filepath.ToSlash(dir))
	})
}

func (i *Import) writeCedar() {
	var texts []string
	taken := map[string]bool{}
	written := map[string]int{} // the line of each policy, by its text without a name
	for _, r := range i.Rules {
		if r.subject == nil {
			continue
		}
		for _, p := range r.subject.policies(r.allows()) {
			essence := p.text("", &Rule{Outcome: r.Outcome})
			if line, ok := written[essence]; ok {
				r.LeftOut = fmt.Sprintf("it says the same as the rule on line %d", line)
				continue
			}
			written[essence] = r.Line
			id := freeID(taken, i.source.stem+"-"+slug(string(r.Outcome)+" "+p.topic, 48))
			r.Policies = append(r.Policies, id)
			i.policies = append(i.policies, namedPolicy{p, id, r})
			texts = append(texts, p.text(id, r))
		}
		if r.Policies != nil {
			r.LeftOut = ""
		}
	}
	if texts != nil {
		i.Cedar = sealed("//", i.Source, strings.Join(texts, "\n"))
	}
}

func freeID(taken map[string]bool, wanted string) string {
	id := wanted
	for n := 2; taken[id]; n++ {
		id = fmt.Sprintf("%s-%d", wanted, n)
	}
	taken[id] = true
	return id
}

// withImports returns the project as it would be, after lint has found no error in the new files.
func withImports(p *config.Project, imports []*Import) (*config.Project, error) {
	isImported := func(name string) bool {
		return slices.ContainsFunc(imports, func(i *Import) bool { return path.Base(name) == filepath.Base(i.PolicyFile) })
	}
	without := func(files []config.File) []config.File {
		return slices.DeleteFunc(slices.Clone(files), func(f config.File) bool { return isImported(f.Name) })
	}
	files := *p.Files
	files.Policies = without(files.Policies)
	files.Layers = slices.Clone(files.Layers)
	for n := range files.Layers {
		if files.Layers[n].Name != config.Organisation {
			files.Layers[n].Policies = without(files.Layers[n].Policies)
		}
	}
	for _, each := range imports {
		if each.Cedar != "" {
			files.Policies = append(files.Policies, config.File{Name: filepath.Base(each.PolicyFile), Text: []byte(each.Cedar)})
		}
	}
	findings, err := lint.Run(&files)
	for _, f := range findings {
		if f.Severity == lint.Error && isImported(f.File) {
			err = errors.Join(err, fmt.Errorf("lint refuses the policy %q: %s", f.Policy, f.Message))
		}
	}
	if err != nil {
		return nil, err
	}
	return config.BuildIn(&files, p.State)
}
