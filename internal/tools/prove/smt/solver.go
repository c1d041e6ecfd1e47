package smt

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// ErrMissing reports that cvc5 is not installed.
var ErrMissing = errors.New(`the solver cvc5 is not on the PATH; ` +
	`install it with "apt install cvc5", or from https://github.com/cvc5/cvc5/releases`)

// Solver puts questions, one at a time, to a cvc5 process that it starts when needed.
type Solver struct {
	path    string
	timeout time.Duration
	cmd     *exec.Cmd
	in      io.WriteCloser
	pipe    io.Closer
	out     *bufio.Reader
}

// NewSolver finds cvc5. Each question may take as long as timeout.
func NewSolver(timeout time.Duration) (*Solver, error) {
	path, err := exec.LookPath("cvc5")
	if err != nil {
		return nil, ErrMissing
	}
	return &Solver{path: path, timeout: timeout}, nil
}

// Close ends the process. A later question starts another.
func (s *Solver) Close() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it holds nothing of value, and may be gone already
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *Solver) start() error {
	// The solver's own limit ends a search whose parent was killed.
	limit := fmt.Sprintf("--tlimit-per=%d", 2*s.timeout.Milliseconds()+1000)
	cmd := exec.Command(s.path, "--lang=smt2", "--no-incremental", "--produce-models", "--strings-exp", limit)
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting cvc5: %w", err)
	}
	s.cmd, s.in, s.pipe, s.out = cmd, in, out, bufio.NewReader(out)
	return nil
}

// Solve reports whether goal can be true along with the builder's facts, and if
// so lets read look at one way. Any doubt is an error, never false.
func (s *Solver) Solve(ctx context.Context, b *Builder, goal *Term, read func(*Model)) (bool, error) {
	if goal == False {
		return false, nil
	}
	m := &Model{solver: s, script: script{defined: map[*Term]bool{}}}
	if s.cmd == nil {
		if err := s.start(); err != nil {
			return false, err
		}
		m.script.WriteString("(set-logic QF_SNIA)\n")
	} else {
		m.script.WriteString("(reset)\n(set-logic QF_SNIA)\n")
	}
	for _, v := range b.variables {
		fmt.Fprintf(&m.script, "(declare-const t%d %s)\n", v.id, v.sort)
	}
	all := b.And(goal, b.And(b.facts...))
	m.script.define(all)
	fmt.Fprintf(&m.script, "(assert %s)\n(check-sat)\n", m.script.spell(all))

	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fmt.Errorf("the solver timed out after %v", s.timeout))
	defer cancel()
	in, out := s.in, s.pipe
	stop := context.AfterFunc(ctx, func() { _, _ = in.Close(), out.Close() })
	answer, err := s.ask(m.script.String())
	switch {
	case err != nil || answer == "unsat":
	case answer == "sat":
		read(m)
		err = m.err
	default:
		err = fmt.Errorf("the solver answered %.200q", answer)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		s.Close()
		return false, err
	}
	return answer == "sat", nil
}

// ask sends commands of which only the last prints, and returns its one line.
func (s *Solver) ask(commands string) (string, error) {
	_, writeErr := io.WriteString(s.in, commands)
	line, err := s.out.ReadString('\n')
	if err = errors.Join(writeErr, err); err != nil {
		return "", fmt.Errorf("the solver stopped: %.200q: %w", line, err)
	}
	return strings.TrimSpace(line), nil
}

// Model gives each term a value under which the goal is true. After a failure
// the values are zero, and [Solver.Solve] reports it.
type Model struct {
	solver *Solver
	script script
	err    error
}

// Bool returns the value of a boolean term.
func (m *Model) Bool(t *Term) bool { return m.value(t) == "true" }

// Int returns the value of an integer term, which must fit.
func (m *Model) Int(t *Term) int64 {
	n, err := strconv.ParseInt(strings.NewReplacer("(- ", "-", ")", "").Replace(m.value(t)), 10, 64)
	if m.err == nil {
		m.err = err
	}
	return n
}

// Str returns the value of a string term.
func (m *Model) Str(t *Term) string {
	return unquote(strings.TrimSuffix(strings.TrimPrefix(m.value(t), `"`), `"`))
}

func (m *Model) value(t *Term) string {
	if t.constant {
		return t.op
	}
	if m.err != nil {
		return ""
	}
	// The answer is "((TERM VALUE))", with the term in the solver's own spelling.
	answer, err := m.solver.ask("(get-value (" + m.script.spell(t) + "))\n")
	if pair, ok := strings.CutPrefix(answer, "(("); ok {
		depth, quoted := 0, false
		for i, c := range pair {
			switch {
			case c == '"':
				quoted = !quoted
			case quoted:
			case c == '(':
				depth++
			case c == ')':
				depth--
			case c == ' ' && depth == 0:
				return strings.TrimSuffix(pair[i+1:], "))")
			}
		}
	}
	if m.err = err; err == nil {
		m.err = fmt.Errorf("the solver answered %.200q", answer)
	}
	return ""
}
