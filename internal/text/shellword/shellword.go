// Package shellword writes text into a command that a person is shown.
package shellword

import "mvdan.cc/sh/v3/syntax"

// Quote returns text as one word for bash.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''" // no shell word can hold a zero byte
	}
	return quoted
}
