// Package learn drafts, from logged calls, the narrow permits that they need.
//
// The log is the agent's word: one that was misled while it was observed has
// asked for too much. So a call counts only if it ran by policy, under observation
// or after a host's prompt, and if all that it touches is known and is neither
// secret nor protected. Every other call is listed with the cause.
//
// [From] drafts a whole policy, and [Lasting] the rule that ends one ask.
package learn

import (
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/tools/lint"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// Options says what to draft.
type Options struct {
	// Name starts each policy's id, and names the files.
	Name string
	// Missing leaves out what the working policies already allow.
	Missing bool
}

// Draft is a policy with its test cases. Both are empty if nothing was learned.
type Draft struct {
	// PolicyFile and CasesFile are where they belong: from the workspace or, where
	// that has no files of its own, among the personal rules.
	PolicyFile string `json:"policy_file"`
	Policy     string `json:"policy"`
	CasesFile  string `json:"cases_file"`
	Cases      string `json:"cases"`
	// Calls counts all that were read, and Learned those that the policy is made from.
	Calls   int         `json:"calls"`
	Learned int         `json:"learned"`
	LeftOut []*Omission `json:"left_out"`
}

// Omission is the calls of one tool that were left out for one cause.
type Omission struct {
	Call  string `json:"call"`
	Why   string `json:"why"`
	Count int    `json:"count"`
	// ID is the decision on the first of them.
	ID string `json:"id"`
}

// From drafts a policy for the calls.
func From(p *config.Project, calls iter.Seq2[*replay.Call, error], o Options) (*Draft, error) {
	folder := p.Policies
	if !p.Files.HasRepository() {
		folder = p.Files.PersonalDir()
	}
	base := path.Join(filepath.ToSlash(folder), o.Name)
	d := &Draft{PolicyFile: base + ".cedar", CasesFile: base + ".test.toml", LeftOut: []*Omission{}}
	rules, omissions := ruleSet{}, map[[2]string]*Omission{}
	for c, err := range calls {
		if err != nil {
			return nil, err
		}
		d.Calls++
		if why := objection(p, c); why != "" {
			key := [2]string{gate.CallName(c.Was.Server, c.Was.Tool), why}
			if omissions[key] == nil {
				omissions[key] = &Omission{Call: key[0], Why: why, ID: c.Was.ID}
				d.LeftOut = append(d.LeftOut, omissions[key])
			}
			omissions[key].Count++
		} else if !o.Missing || c.Now.Outcome != audit.Allow {
			d.Learned++
			for i := range c.Resolved.Requests {
				if !o.Missing || c.Now.Requests[i].Outcome != audit.Allow {
					rules.add(c, &c.Resolved.Requests[i])
				}
			}
		}
	}
	if len(rules) == 0 {
		return d, nil
	}
	return d, d.write(p, rules.named(o.Name))
}

// write fills in the texts, and checks them beside the working policies.
func (d *Draft) write(p *config.Project, rules []*rule) error {
	with := func() *config.Files {
		d.Policy = policyText(rules, d.Learned)
		files := *p.Files
		files.Policies = slices.DeleteFunc(slices.Clone(files.Policies), func(f config.File) bool { return f.Name == d.PolicyFile })
		files.Policies = append(files.Policies, config.File{Name: d.PolicyFile, Text: []byte(d.Policy)})
		return &files
	}
	findings, err := lint.Run(with())
	if err != nil {
		return err
	}
	for _, f := range findings {
		// The draft must also stand alone, and its ids are those of real requests.
		i := slices.IndexFunc(rules, func(r *rule) bool { return r.id == f.Policy })
		if i >= 0 && (f.Rule == "shadowed" || f.Rule == "impossible-id") && !slices.Contains(rules[i].ignore, f.Rule) {
			rules[i].ignore = append(rules[i].ignore, f.Rule)
		}
	}
	together, err := config.BuildIn(with(), p.State)
	if err != nil {
		return fmt.Errorf("the draft does not load beside the other policies; try another --name: %w", err)
	}
	d.Cases = casesText(together, rules)
	return nil
}

// CheckName refuses a name that is no plain file name.
func CheckName(name string) error {
	if name == "" || slug(name) != strings.ToLower(name) {
		return fmt.Errorf("the name %q must be letters and digits, with single hyphens between them", name)
	}
	return nil
}

func slug(text string) string {
	separates := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), separates), "-")
}
