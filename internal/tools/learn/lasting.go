package learn

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/tools/lint"
	"github.com/knotrust/knotrust/internal/tools/replay"
)

// maxPermits keeps a rule short enough for a person to read.
const maxPermits = 20

// Rule is the permits that end one ask for good.
type Rule struct {
	// Name is its file's, without the ending, and starts each permit's id.
	Name string `json:"name"`
	// Words has a sentence for each permit.
	Words []string `json:"words"`
	Cedar string   `json:"cedar"`
	// Warnings are lint's.
	Warnings []string `json:"warnings,omitempty"`
	// NamesURL is true if [Reach.WholeHost] makes a difference.
	NamesURL bool `json:"names_url,omitempty"`
}

// Reach widens a rule beyond the narrowest.
type Reach struct {
	// WholeHost covers every path on a URL's scheme, host and port.
	WholeHost bool
}

// Lasting returns the narrowest rule under which a logged ask would be allowed.
// It has linted the rule, and judged the call under it. An error says why there is none.
func Lasting(p *config.Project, ask *audit.Record, reach Reach) (*Rule, error) {
	if ask.Outcome != audit.Ask {
		return nil, fmt.Errorf("the answer to this call was %s, and only an ask can become a rule", ask.Outcome)
	}
	if err := askedByForbid(ask); err != nil {
		return nil, err
	}
	c := replay.Alone(p, ask)
	switch {
	case c.Unknown != "":
		return nil, fmt.Errorf("%s, because it has a credential in it or is too long", c.Unknown)
	case c.Now == nil:
		return nil, errors.New("no policy made this call ask")
	case c.Now.Outcome == audit.Allow:
		return nil, errors.New("the rules allow this call already")
	case c.Now.Outcome == audit.Deny:
		return nil, fmt.Errorf("the rules now deny this call: %s", c.Now.Message)
	}
	permits, err := permitsFor(p, c, reach)
	if err != nil {
		return nil, err
	}
	rule := ruleOf(permits)
	if err := rule.check(p, ask); err != nil {
		return nil, err
	}
	return rule, nil
}

func askedByForbid(ask *audit.Record) error {
	for _, q := range ask.Requests {
		for _, f := range q.Findings {
			if f.Effect == "forbid" {
				return fmt.Errorf("the policy %q wants an approval of each such call, and no rule lifts a forbid", f.Policy)
			}
		}
	}
	return nil
}

func permitsFor(p *config.Project, c *replay.Call, reach Reach) ([]permit, error) {
	var permits []permit
	var changed string
	for i, answer := range c.Now.Requests {
		if answer.Outcome == audit.Allow {
			continue
		}
		q := &c.Resolved.Requests[i]
		if why := lastingObjection(p, c, q); why != "" {
			return nil, errors.New(why)
		}
		one := narrowPermit(p, c, q, reach)
		_, credentials := redact.Text(one.what)
		if credentials > 0 || !replay.Whole(one.what) || !one.spansHost && !replay.Whole(answer.Resource.ID) {
			return nil, errors.New("the rule would have to hold a credential, or text that the log does not hold in full")
		}
		if !slices.ContainsFunc(c.Was.Requests, func(was audit.Request) bool { return sameRequest(was, answer) }) {
			changed = cmp.Or(changed, one.what)
		}
		if !slices.ContainsFunc(permits, func(other permit) bool { return other.text() == one.text() }) {
			permits = append(permits, one)
		}
	}
	if len(permits) > maxPermits {
		return nil, fmt.Errorf("the call asks about %d things, which is too many to name; write a policy or a label for them", len(permits))
	}
	if changed != "" {
		return nil, fmt.Errorf("the call would now %s, which is not what it asked; have the agent try it again", changed)
	}
	return permits, nil
}

// sameRequest is false once a link, a remote or the current branch has changed what a call means.
func sameRequest(was, now audit.Request) bool {
	return was.Action == now.Action && was.Resource == now.Resource && was.Branch == now.Branch
}

// lastingObjection says why a request must go on asking, or "".
func lastingObjection(p *config.Project, c *replay.Call, q *entities.Request) string {
	switch {
	case q.Action == model.ReadSecrets || slices.Contains(model.Strings(q.Labels), string(model.Secret)):
		return "it touches a secret"
	case q.Action == model.WriteFiles && (isFolder(p, q) || makesFolders(c) && attribute(q, "exists") == "false"):
		return "a policy cannot tell this change to a folder from deleting it with all that it holds"
	case q.Action == model.MergePR:
		return "merging is left to a person"
	case writesRemoteByCommand(c, q):
		return remoteCommandObjection
	case q.Action == model.Push && (attribute(q, "branch") == "" || attribute(q, "force") == "true"):
		return "the push is forced, or its branch is not known"
	case q.Resource.Type == "Url" && !strings.HasPrefix(attribute(q, "scheme"), "http"):
		return "it fetches something other than a web address"
	case q.Resource.Type == "Tool" && q.Why != "":
		return unmappedObjection(p, c, q)
	case q.Resource.Type == "Command":
		return commandObjection(c, q)
	}
	return ""
}

func isFolder(p *config.Project, q *entities.Request) bool {
	path := filepath.FromSlash(string(q.Resource.ID))
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Dir, path)
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func makesFolders(c *replay.Call) bool {
	return c.Was.Tool == "create_directory" || slices.ContainsFunc(c.Resolved.Requests, func(q entities.Request) bool {
		return attribute(&q, "program") == "mkdir"
	})
}

// plainNetworkTools run none of the workspace's code, unlike a package manager.
var plainNetworkTools = []string{"git", "gh", "curl", "wget"}

func commandObjection(c *replay.Call, q *entities.Request) string {
	program := attribute(q, "program")
	switch {
	case q.Action == model.RunOther && attribute(q, "class") != "other":
		return "it may destroy work or reach files that were not checked, so a person decides each time"
	case c.Resolved.Contained, q.Action == model.RunLocal && !q.UnseenCode:
		return ""
	case q.Action == model.RunNetworked && !q.UnseenCode && slices.Contains(plainNetworkTools, program):
		return ""
	case q.Why != "":
		return "it would run unseen code outside the sandbox: " + q.Why
	}
	return fmt.Sprintf("%.40q would run unseen code outside the sandbox", program)
}

func ruleOf(permits []permit) *Rule {
	digest := sha256.New()
	for _, one := range permits {
		fmt.Fprint(digest, one.text())
	}
	topic := slug(fmt.Sprintf("%.40s", permits[len(permits)-1].topic))
	rule := &Rule{Name: slug(fmt.Sprintf("allow %s %x", topic, digest.Sum(nil)[:3]))}
	var texts []string
	for i, one := range permits {
		id := rule.Name
		if i > 0 {
			id = fmt.Sprintf("%s-%d", id, i+1)
		}
		sentence := one.sentence()
		rule.Words = append(rule.Words, sentence)
		rule.NamesURL = rule.NamesURL || one.action == model.Fetch
		texts = append(texts, fmt.Sprintf("// %s\n@id(%q)\n%s", redact.Visible(sentence), id, one.text()))
	}
	rule.Cedar = strings.Join(texts, "\n")
	return rule
}

// FileName returns the name of the file that holds the rule.
func (r *Rule) FileName() string { return r.Name + ".cedar" }

// check lints the rule beside the other policies, and judges the call again.
func (r *Rule) check(p *config.Project, ask *audit.Record) error {
	files := *p.Files
	files.Policies = append(slices.Clip(files.Policies), config.File{Name: r.FileName(), Text: []byte(r.Cedar)})
	findings, err := lint.Run(&files)
	if err != nil {
		return err
	}
	for _, f := range findings {
		switch {
		case f.File != r.FileName():
		case f.Severity == lint.Error:
			return fmt.Errorf("lint refuses the rule: %s", f.Message)
		default:
			r.Warnings = append(r.Warnings, f.Message)
		}
	}
	with, err := config.BuildIn(&files, p.State)
	if err != nil {
		return err
	}
	now := replay.Alone(with, ask).Now
	switch {
	case now == nil:
		return errors.New("the rule would read text that the log does not hold in full")
	case now.Outcome != audit.Allow:
		return cmp.Or(askedByForbid(now), fmt.Errorf("the call would still be refused: %s", now.Message))
	}
	return nil
}
