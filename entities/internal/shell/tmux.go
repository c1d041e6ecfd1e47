package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// plainFormat matches a format of text and of the names and states of sessions, windows and
// panes. Others can run a command, as #(…) does, or print a variable of tmux's environment.
var plainFormat = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([^#%]|#[SIWP]|#\{(session|window|pane)_[a-z_]+\})*$`)
})

// tmuxQuery checks the words of a tmux command that only prints.
func (c *call) tmuxQuery() {
	if slices.ContainsFunc(c.words, func(w word) bool { return w.kind != exact || strings.HasSuffix(w.text, ";") }) {
		c.doubt("a word that ends in a semicolon, or is not known, can start another tmux command")
	}
	for _, format := range slices.Concat(c.given("-F"), c.operands) {
		if !plainFormat().MatchString(format.text) {
			c.doubt("this format of tmux can run a command or print a variable")
		}
	}
}
