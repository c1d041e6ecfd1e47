// Package cedar loads, indexes, evaluates and explains Cedar policies.
//
// Decisions are Cedar's, with one difference: a forbid that cannot be
// evaluated denies, where Cedar would skip it.
//
// A file may have any line ending and a byte order mark. Templates and
// /* */ comments are errors, as are two policies with one id.
package cedar

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	cedargo "github.com/cedar-policy/cedar-go"
	cedarast "github.com/cedar-policy/cedar-go/ast"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/knotrust/knotrust/internal/model/policyast"
)

// A Source is a policy file.
type Source struct {
	Name string
	Text []byte
	// Layer names where the file comes from, if that is not the repository.
	Layer string
}

// An Error is a mistake in a [Source]. Columns count characters from 1.
type Error struct {
	File         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return (*policyast.Error)(e).Error() }

// A Policy is one permit or forbid. It must not be changed.
type Policy struct {
	ID           string // its @id, or "FILE:LINE"
	Layer        string // as its Source has it
	File         string
	Line, Column int
	Forbid       bool
	Reason       string // its @reason
	Advice       string // its @advice
	Text         string // as written, with its annotations

	tree     *ast.Policy
	compiled *cedargo.Policy
}

// A Set is an immutable set of policies, safe for concurrent use.
type Set struct {
	policies []*Policy
	byID     map[string]*Policy
	index    index
	hash     func() string
	names    func() map[naming]bool
	tools    toolCache
}

// Load parses and indexes policy files. Its error joins an [*Error] for each
// policy that is wrong.
func Load(sources ...Source) (*Set, error) {
	s := &Set{byID: map[string]*Policy{}}
	s.hash, s.names = sync.OnceValue(s.computeHash), sync.OnceValue(s.collectNames)
	var errs []error
	for _, source := range sources {
		parsed, err := policyast.Parse(source.Name, source.Text)
		for _, e := range policyast.Errors(err) {
			errs = append(errs, (*Error)(e))
		}
		for _, p := range parsed {
			if first := s.byID[p.ID]; first != nil {
				message := fmt.Sprintf("the id %q is already used at %s:%d", p.ID, first.File, first.Line)
				errs = append(errs, &Error{p.File, p.Line, p.Column, message})
				continue
			}
			s.add(&p, source.Layer)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return s, nil
}

func (s *Set) add(parsed *policyast.Policy, layer string) {
	p := &Policy{
		ID: parsed.ID, Layer: layer, File: parsed.File, Line: parsed.Line, Column: parsed.Column,
		Forbid: parsed.AST.Effect == ast.EffectForbid,
		Reason: parsed.Annotation("reason"), Advice: parsed.Annotation("advice"), Text: parsed.Text,
		tree: parsed.AST, compiled: cedargo.NewPolicyFromAST((*cedarast.Policy)(parsed.AST)),
	}
	s.policies = append(s.policies, p)
	s.byID[p.ID] = p
	s.index.add(p)
}

// Policies returns the policies in the order of their sources.
func (s *Set) Policies() []*Policy { return slices.Clone(s.policies) }

// Policy returns the policy with an id, or nil.
func (s *Set) Policy(id string) *Policy { return s.byID[id] }

// Hash returns "sha256:" and a hex digest of the policies' ids and texts. Their
// order, their line endings and the comments between them do not count.
func (s *Set) Hash() string { return s.hash() }

func (s *Set) computeHash() string {
	text := []byte("knotrust/policies/v1\x00")
	for _, p := range sorted(s.Policies()) {
		text = fmt.Appendf(text, "%d:%s%d:%s", len(p.ID), p.ID, len(p.Text), p.Text)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}
