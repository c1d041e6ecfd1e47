package importer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts/table"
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
	for _, each := range imports {
		if err := cmp.Or(each.checkPlace(p), each.checkReplaceable()); err != nil {
			return nil, err
		}
	}
	after, err := writePolicies(p, imports)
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

// onThisWorkspace returns copies of the user's rules that name paths in this
// workspace in full, with the relative ids that policies see for them here.
func onThisWorkspace(rules []*Rule) (copies []*Rule) {
	for _, r := range rules {
		f, ok := r.subject.(files)
		if !ok || f.baseInWorkspace == "" && !f.everywhere {
			continue
		}
		f.everywhere = false
		if f.baseInWorkspace != "" {
			f.base = f.baseInWorkspace
			f.baseInWorkspace = ""
		} else if r.allows() || f.inWorkspace() == nil {
			continue
		}
		here := *r
		here.subject = f
		copies = append(copies, &here)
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
