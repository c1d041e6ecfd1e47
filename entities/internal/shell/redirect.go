package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// fromFile is the text of an unknown input that is no pipe.
const fromFile = "<"

// redirects judges a statement's redirections and returns its standard input.
// intact says that its output is its own; sure that no redirection can fail.
func (l *line) redirects(w *world, redirs []*syntax.Redirect, stdin stream) (_ stream, intact, sure bool) {
	intact = true
	sure = true
	for _, r := range redirs {
		fd := ""
		if r.N != nil {
			fd = r.N.Value
		}
		op := fd + r.Op.String()
		if strings.HasPrefix(fd, "{") {
			l.ask("the redirection sets a variable", op)
		}
		input := word{text: fromFile}
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = l.heredoc(w, r)
		case syntax.WordHdoc:
			input = l.scalar(w, r.Word)
		default:
			for _, target := range l.fields(w, []*syntax.Word{r.Word}) {
				quiet := target.is("/dev/null")
				intact = intact && (quiet && fd == "2" || op == "<")
				sure = sure && (quiet || r.Op == syntax.DplOut && in(target.text, "1 2"))
				l.redirect(*w, r.Op, fd, target)
				if target.kind == pipe && r.Op == syntax.RdrIn {
					input = target.source.value()
				}
			}
		}
		if fd == "0" || fd == "" && op[0] == '<' {
			stdin = constant(input)
		}
	}
	return stdin, intact, sure
}

func (l *line) redirect(w world, op syntax.RedirOperator, fd string, target word) {
	shown := []string{fd + op.String(), target.text}
	touch := func(access effect.Access) {
		if why := l.touch(w, target, effect.File{Access: access}); why != "" {
			l.ask(why, shown...)
		}
	}
	switch {
	case target.kind == exact && (strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/")):
		l.command(effect.Command{Action: model.RunNetworked, Class: classNetwork, Words: shown})
	case (op == syntax.DplOut || op == syntax.DplIn) && isDescriptor(target):
		// Through /dev/stdout, a file opened for reading could be opened again for writing.
		if !in(target.text, "1 2 -") {
			l.ask("the file behind this descriptor is not followed", shown...)
		}
	case strings.HasPrefix(target.text, "!"):
		l.ask("zsh takes the ! for a part of the operator", shown...)
	case op == syntax.RdrIn && !in(fd, "1 2"):
		touch(effect.Read)
	case op == syntax.RdrIn || op == syntax.RdrInOut || op == syntax.DplIn:
		touch(effect.Read)
		touch(effect.Write)
	default:
		touch(effect.Write)
	}
}

func isDescriptor(target word) bool {
	return target.kind == exact && (target.text == "-" || digits(strings.TrimSuffix(target.text, "-")))
}

func (l *line) heredoc(w *world, r *syntax.Redirect) word {
	if r.Hdoc == nil {
		return literal("")
	}
	delimiter := r.Word.Lit()
	quoted := delimiter == "" || strings.Contains(delimiter, `\`)
	body := literal(r.Hdoc.Lit())
	if !quoted {
		body = join(l.pieces(w, r.Hdoc.Parts, "$`\\"))
	}
	if r.Op == syntax.DashHdoc && body.kind == exact {
		var b strings.Builder
		for text := range strings.Lines(body.text) {
			b.WriteString(strings.TrimLeft(text, "\t"))
		}
		body.text = b.String()
	}
	if body.kind != exact {
		return word{}
	}
	return body
}
