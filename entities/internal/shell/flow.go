package shell

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// list follows statements one after another.
func (l *line) list(worlds []world, stmts []*syntax.Stmt) outcome {
	result := either(worlds...)
	live := true
	for _, s := range stmts {
		result = l.each(worlds, s)
		if next := result.all(); len(next) > 0 {
			worlds = next
		} else {
			live = false // what follows an exit is judged all the same
		}
	}
	if !live {
		return outcome{}
	}
	if len(stmts) != 1 {
		result.out = nil
	}
	return result
}

func (l *line) each(worlds []world, s *syntax.Stmt) (result outcome) {
	if len(worlds) == 1 {
		return l.stmt(worlds[0], s, nil)
	}
	for _, w := range worlds {
		result = result.or(l.stmt(w, s, nil))
	}
	return result
}

// branch follows statements in the worlds that reach them. If none seems to,
// they are still judged, in the world before.
func (l *line) branch(worlds []world, before world, stmts ...*syntax.Stmt) outcome {
	if len(worlds) == 0 {
		l.list([]world{before}, stmts)
		return outcome{}
	}
	return l.list(worlds, stmts)
}

// stmt follows one statement. stdin is nil when it is inherited.
func (l *line) stmt(w world, s *syntax.Stmt, stdin stream) outcome {
	if !l.spend(8 + len(w.vars)) {
		return outcome{}
	}
	before := w
	stdin, intact, sure := l.redirects(&w, s.Redirs, stdin)
	// With no command, exec changes the input of all that follows.
	lasting := isBareExec(s.Cmd)
	if stdin != nil {
		l.fed++
	}
	result := l.compound(w, s.Cmd, stdin)
	if stdin != nil && !lasting {
		l.fed--
	}
	if !intact {
		result.out = nil
	}
	if !sure {
		result.failed = union(result.failed, []world{before})
	}
	switch {
	case s.Background || s.Coprocess || s.Disown:
		l.set.LeavesJob = true
		return either(before)
	case s.Negated:
		result.ok, result.failed = result.failed, result.ok
	}
	return result
}

func isBareExec(cmd syntax.Command) bool {
	call, simple := cmd.(*syntax.CallExpr)
	return simple && len(call.Args) == 1 && call.Args[0].Lit() == "exec"
}

func (l *line) compound(w world, cmd syntax.Command, stdin stream) outcome {
	here := []world{w}
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return l.simple(w, cmd, stdin)
	case *syntax.BinaryCmd:
		return l.binary(w, cmd, stdin)
	case *syntax.Block:
		return l.list(here, cmd.Stmts)
	case *syntax.Subshell:
		l.list(here, cmd.Stmts)
	case *syntax.IfClause:
		return l.conditional(here, w, cmd)
	case *syntax.WhileClause:
		return l.while(w, cmd, stdin)
	case *syntax.ForClause:
		return l.forLoop(w, cmd)
	case *syntax.CaseClause:
		l.scalar(&w, cmd.Word)
		worlds := []world{w}
		for _, item := range cmd.Items {
			for _, pattern := range item.Patterns {
				l.scalar(&w, pattern)
			}
			worlds = union(worlds, l.list(union(worlds, []world{w}), item.Stmts).all())
		}
		return either(worlds...)
	case *syntax.TestClause:
		l.condition(&w, cmd.X)
	case *syntax.ArithmCmd:
		l.arithmetic(&w, cmd.X)
	case *syntax.LetClause:
		for _, expr := range cmd.Exprs {
			l.arithmetic(&w, expr)
		}
	case *syntax.DeclClause:
		l.declare(&w, cmd)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			// Where time is a program, a cd after it has no effect.
			return l.stmt(w, cmd.Stmt, stdin).or(either(w))
		}
	case *syntax.FuncDecl:
		name := "function"
		if cmd.Name != nil {
			name = cmd.Name.Value
		}
		l.ask("a function can stand in for any program", name, "()")
		l.stmt(w, cmd.Body, nil)
	case *syntax.CoprocClause:
		l.ask("a coprocess is not followed", "coproc")
		l.stmt(w, cmd.Stmt, nil)
	default:
		l.ask("this kind of statement is not followed", "…")
	}
	return either(w)
}

func (l *line) binary(w world, cmd *syntax.BinaryCmd, stdin stream) outcome {
	if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
		piped := l.stmt(w, cmd.X, stdin).out
		if piped == nil || cmd.Op == syntax.PipeAll {
			piped = constant(word{})
		}
		last := l.stmt(w, cmd.Y, piped)
		// zsh runs the last command of a pipeline in the shell itself.
		result := either(union([]world{w}, last.all())...)
		result.out = last.out
		return result
	}
	left := l.stmt(w, cmd.X, nil)
	if cmd.Op == syntax.AndStmt {
		return l.branch(left.ok, w, cmd.Y).or(outcome{failed: left.failed})
	}
	return l.branch(left.failed, w, cmd.Y).or(outcome{ok: left.ok})
}

func (l *line) conditional(worlds []world, before world, clause *syntax.IfClause) outcome {
	if clause == nil {
		return outcome{ok: worlds}
	}
	if len(clause.Cond) == 0 {
		return l.branch(worlds, before, clause.Then...)
	}
	cond := l.branch(worlds, before, clause.Cond...)
	return l.branch(cond.ok, before, clause.Then...).or(l.conditional(cond.failed, before, clause.Else))
}

// round follows a loop's body once, and returns the worlds that may come after.
func (l *line) round(worlds []world, body []*syntax.Stmt) []world {
	mark := len(l.jumps)
	return union(l.list(worlds, body).all(), l.jumps[mark:])
}

// repeat follows a loop until another round adds no world.
func (l *line) repeat(w world, round func([]world) []world) outcome {
	worlds := []world{w}
	for n := 0; l.spend(1); n++ {
		next := union(worlds, round(slices.Clone(worlds)))
		if n > 0 {
			next = widen(next)
		}
		if n > maxWorlds {
			for i := range next {
				next[i].dir = ""
			}
		}
		if slices.EqualFunc(next, worlds, world.equal) {
			break
		}
		worlds = next
	}
	return either(worlds...)
}

func (l *line) while(w world, loop *syntax.WhileClause, stdin stream) outcome {
	inputReaders := l.inputReaders
	result := l.repeat(w, func(worlds []world) []world {
		var tested []world
		if len(loop.Cond) == 1 {
			for _, w := range worlds {
				tested = union(tested, l.stmt(w, loop.Cond[0], stdin).all())
			}
		} else {
			tested = l.round(worlds, loop.Cond)
		}
		if len(tested) == 0 {
			tested = worlds
		}
		return union(tested, l.round(tested, loop.Do))
	})
	if l.inputReaders > inputReaders && stdin.value().kind != opaque {
		l.ask("the loop's body reads from the same input as the loop", "while")
	}
	return result
}

func (l *line) forLoop(w world, loop *syntax.ForClause) outcome {
	if counted, ok := loop.Loop.(*syntax.CStyleLoop); ok {
		l.arithmetic(&w, counted.Init)
		return l.repeat(w, func(worlds []world) []world {
			for i := range worlds {
				l.arithmetic(&worlds[i], counted.Cond)
				l.arithmetic(&worlds[i], counted.Post)
			}
			return l.round(worlds, loop.Do)
		})
	}
	iter := loop.Loop.(*syntax.WordIter)
	items := l.fields(&w, iter.Items)
	if loop.Select || !iter.InPos.IsValid() {
		items = []word{{loose: true}}
	}
	mark := len(l.jumps)
	worlds := []world{w}
	if len(items) == 0 {
		l.list(worlds, loop.Do)
	}
	for _, item := range items {
		many := item.loose
		item.loose = false
		round := func(worlds []world) []world {
			for i := range worlds {
				l.assign(&worlds[i], iter.Name.Value, item)
			}
			return l.round(worlds, loop.Do)
		}
		var next []world
		if many {
			for _, w := range worlds {
				next = union(next, l.repeat(w, round).ok)
			}
		} else {
			next = round(worlds)
		}
		if len(next) > 0 {
			worlds = next
		}
	}
	return either(union(worlds, l.jumps[mark:])...)
}
