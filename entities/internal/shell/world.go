package shell

import (
	"maps"
	"slices"
)

// maxWorlds is how many states are kept apart before they are merged.
const maxWorlds = 8

// world is one state that the shell may be in.
type world struct {
	// dir is the working folder, and previous is where "cd -" leads. They are
	// empty when unknown.
	dir, previous string
	// stack is where popd leads.
	stack []string
	// vars are those that the line has set. Worlds share the map, so set copies it.
	vars map[string]word
}

func (w *world) set(name string, value word) {
	vars := make(map[string]word, len(w.vars)+1)
	maps.Copy(vars, w.vars)
	vars[name] = value
	w.vars = vars
}

func (w world) equal(o world) bool {
	return w.dir == o.dir && w.previous == o.previous && slices.Equal(w.stack, o.stack) && maps.EqualFunc(w.vars, o.vars, word.equal)
}

// merge returns a world that knows only what both know.
func (w world) merge(o world) world {
	if w.dir != o.dir {
		w.dir = ""
	}
	if w.previous != o.previous {
		w.previous = ""
	}
	if !slices.Equal(w.stack, o.stack) {
		w.stack = nil
	}
	vars := map[string]word{}
	for _, side := range []map[string]word{w.vars, o.vars} {
		for name := range side {
			a := w.vars[name]
			b := o.vars[name]
			switch {
			case a.equal(b):
				vars[name] = a
			case a.numeric() && b.numeric():
				vars[name] = word{kind: number}
			default:
				vars[name] = word{}
			}
		}
	}
	w.vars = vars
	return w
}

// union returns the distinct worlds, merged if there are too many.
func union(sets ...[]world) []world {
	var all []world
	for _, w := range slices.Concat(sets...) {
		if !slices.ContainsFunc(all, w.equal) {
			all = append(all, w)
			if len(all) > maxWorlds {
				all = widen(all)
			}
		}
	}
	return all
}

// widen merges the worlds that share a folder, or all if that leaves too many.
func widen(worlds []world) []world {
	var merged []world
	for _, w := range worlds {
		if i := slices.IndexFunc(merged, func(o world) bool { return o.dir == w.dir }); i >= 0 {
			merged[i] = merged[i].merge(w)
		} else {
			merged = append(merged, w)
		}
	}
	if len(merged) <= maxWorlds {
		return merged
	}
	for _, w := range merged[1:] {
		merged[0] = merged[0].merge(w)
	}
	return merged[:1]
}

// outcome holds the worlds after a statement, by its exit status.
type outcome struct {
	ok, failed []world
	// out is what the statement prints, if that is known.
	out stream
}

func either(worlds ...world) outcome { return outcome{ok: worlds, failed: worlds} }

func (o outcome) all() []world { return union(o.ok, o.failed) }

func (o outcome) or(p outcome) outcome {
	return outcome{ok: union(o.ok, p.ok), failed: union(o.failed, p.failed)}
}

// stream describes what flows through a pipe, worked out only if it is used. A
// choice stands for lines, each of which is one of its choices.
type stream func() word

func constant(w word) stream { return func() word { return w } }

func (s stream) value() word {
	if s == nil {
		return word{}
	}
	return s()
}
