package importer

import (
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/tools/lint"
)

// writePolicies works out the Cedar of the imports, without the rules in whose
// policies lint finds an error, and returns the project as it would then be.
func writePolicies(p *config.Project, imports []*Import) (*config.Project, error) {
	var rules []*Rule
	for _, each := range imports {
		rules = append(rules, each.Rules...)
	}
	for {
		leaveOutWhatWasLimited(rules)
		for _, each := range imports {
			each.writeCedar()
		}
		files := withImports(p, imports)
		findings, err := lint.Run(files)
		if err != nil {
			return nil, err
		}
		if !leaveOutRefused(rules, findings) {
			return config.BuildIn(files, p.State)
		}
	}
}

// leaveOutRefused leaves out the rules that lint finds an error in, and reports whether there were any.
func leaveOutRefused(rules []*Rule, findings []lint.Finding) (found bool) {
	for _, f := range findings {
		i := slices.IndexFunc(rules, func(r *Rule) bool { return r.subject != nil && slices.Contains(r.Policies, f.Policy) })
		if f.Severity != lint.Error || i < 0 {
			continue
		}
		kind := reflect.TypeOf(rules[i].subject)
		rules[i].limits = func(s subject) bool { return reflect.TypeOf(s) == kind }
		rules[i].leaveOut("lint refuses its policy: %s", displayed(f.Message))
		found = true
	}
	return found
}

func (i *Import) writeCedar() {
	i.policies = nil
	i.Cedar = ""
	var texts []string
	taken := map[string]bool{}
	written := map[string]int{} // the line of each policy, by its text without a name
	for _, r := range i.Rules {
		r.Policies = nil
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

// withImports returns the project's files as they would be.
func withImports(p *config.Project, imports []*Import) *config.Files {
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
	return &files
}
