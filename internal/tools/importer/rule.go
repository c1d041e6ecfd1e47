package importer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/redact"
)

// Rule is one of a host's rules, and what became of it.
type Rule struct {
	Line int `json:"line"`
	// Outcome is what the host does with a call that matches. It is empty for a setting that is no rule.
	Outcome audit.Outcome `json:"outcome,omitempty"`
	// Text is the rule on one line, without credentials.
	Text string `json:"rule"`
	// Policies are the ids that it has in Cedar. If there are none, LeftOut says why.
	Policies []string `json:"policies,omitempty"`
	LeftOut  string   `json:"left_out,omitempty"`
	// Note says why a call that an imported rule allows is still refused.
	Note string `json:"note,omitempty"`

	subject subject
	advice  string
	// limits, in a rule that restricts more than its policies do, reports the subjects that it may have limited.
	limits func(subject) bool
}

// subject is what a rule is about: commands, paths, a web host or tools.
type subject interface {
	// policies returns the Cedar for a rule that allows, or for one that restricts.
	policies(allows bool) []policy
}

// isKind reports whether a subject is a T.
func isKind[T subject](s subject) bool {
	_, ok := s.(T)
	return ok
}

func newRule(line int, outcome audit.Outcome, text string) *Rule {
	return &Rule{Line: line, Outcome: outcome, Text: displayed(text)}
}

// displayed returns a part of a rule as it may be printed, or put in a comment.
func displayed(text string) string { return redact.Visible(redact.Cut(masked(text), 200)) }

func (r *Rule) allows() bool { return r.Outcome == audit.Allow }

func (r *Rule) leaveOut(format string, a ...any) {
	r.LeftOut = fmt.Sprintf(format, a...)
	r.subject = nil
}

// errCredential is the reason for leaving out a rule that [masked] changes.
var errCredential = errors.New("it holds what may be a credential")

var (
	// opaque finds what may be a token of a kind that has no known shape.
	opaque    = compiledOnce(`[A-Za-z0-9+]{20,}|(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	separator = compiledOnce(`[^a-z0-9]+`)
)

// masked returns the text without its credentials. It errs on the side of masking.
func masked(text string) string {
	text, _ = redact.Text(text)
	return opaque().ReplaceAllStringFunc(text, func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return "[redacted]"
		}
		return word
	})
}

// holdsCredential looks at a command's words both one by one and as a line.
func holdsCredential(words ...string) bool {
	line := strings.Join(words, " ")
	return masked(line) != line || redact.Words(words) != line
}

// slug returns a name of letters, digits and hyphens.
func slug(text string, limit int) string {
	text = strings.Trim(separator().ReplaceAllString(strings.ToLower(text), "-"), "-")
	return strings.TrimSuffix(text[:min(len(text), limit)], "-")
}

// compiledOnce keeps a pattern's cost out of the start of every other command.
func compiledOnce(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
