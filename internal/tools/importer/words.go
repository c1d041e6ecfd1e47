package importer

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	plainWord       = compiledOnce(`^[\w@%+=:,./-]+$`)
	openEnded       = compiledOnce(`(\w)\x00$`)
	escaped         = compiledOnce(`\\(.)`)
	escapedInQuotes = compiledOnce("\\\\([\"\\\\$`])")
)

// The reasons why a text is not a command that a policy can name.
var (
	errFragment   = errors.New("it is not a whole command")
	errCompound   = errors.New("it has several commands or a redirection, and knotrust judges each part by itself")
	errAssignment = errors.New("it sets a variable, which knotrust judges by itself")
	errExpansion  = errors.New("it has a word that is known only when it runs")
)

// splitCommand returns the words of one simple command, in which "*" is still a
// character. quotedStar is true if one stood inside quotes.
func splitCommand(line, home string) (words []string, quotedStar bool, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || len(file.Stmts) == 0 {
		return nil, false, errFragment
	}
	statement := file.Stmts[0]
	simple, ok := statement.Cmd.(*syntax.CallExpr)
	_, declares := statement.Cmd.(*syntax.DeclClause)
	switch {
	case declares:
		return nil, false, errAssignment
	case !ok || len(file.Stmts) > 1 || len(statement.Redirs) > 0 || statement.Background || statement.Negated:
		return nil, false, errCompound
	case len(simple.Assigns) > 0:
		return nil, false, errAssignment
	case int(simple.End().Offset()) < len(strings.TrimRight(line, " \t")): // a comment, say
		return nil, false, errFragment
	}
	for _, word := range simple.Args {
		text, quoted, err := wordText(word.Parts, home, false)
		if err != nil {
			return nil, false, err
		}
		words = append(words, text)
		quotedStar = quotedStar || strings.Contains(quoted, "*")
	}
	return words, quotedStar, nil
}

// wordText returns what the shell makes of a word, and the part of that which was quoted.
func wordText(parts []syntax.WordPart, home string, inQuotes bool) (text, quoted string, err error) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value := part.Value
			if !inQuotes && i == 0 && home != "" && (value == "~" || strings.HasPrefix(value, "~/")) {
				value = home + value[1:]
			}
			if inQuotes {
				text += escapedInQuotes().ReplaceAllString(value, "$1")
			} else {
				text += escaped().ReplaceAllString(value, "$1")
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", "", errExpansion
			}
			text += part.Value
			quoted += part.Value
		case *syntax.DblQuoted:
			inner, _, err := wordText(part.Parts, home, true)
			if err != nil {
				return "", "", err
			}
			text += inner
			quoted += inner
		case *syntax.ParamExp:
			isHome := part.Param != nil && part.Param.Value == "HOME" && part.End().Offset()-part.Pos().Offset() <= uint(len("${HOME}"))
			if !isHome || home == "" {
				return "", "", errExpansion
			}
			text += home
		default:
			return "", "", errExpansion
		}
	}
	return text, quoted, nil
}

// exampleWord returns a word that fits a pattern. One such as "status*" is taken to mean "status".
func exampleWord(pattern string) string {
	return example(openEnded().ReplaceAllString(pattern, "$1"))
}

// commandLine returns a shell line that fits the patterns.
func commandLine(patterns []string) string {
	words := make([]string, len(patterns))
	for i, pattern := range patterns {
		words[i] = exampleWord(pattern)
		if quoted, err := syntax.Quote(words[i], syntax.LangBash); err == nil && !plainWord().MatchString(words[i]) {
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}
