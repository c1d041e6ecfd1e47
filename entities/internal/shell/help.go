package shell

import "github.com/knotrust/knotrust/entities/internal/effect"

// keepHelpInside leaves a request for a subcommand's help to the sandbox, since it needs neither
// the host nor the network. A program that ignores the flag is confined there like any other.
// It reports whether there is nothing more to judge.
func (c *call) keepHelpInside() (done bool) {
	wantsHelp := len(c.flags) == 1 && c.has("--help") && c.words[len(c.words)-1].is("--help")
	if !c.env.Sandbox || !wantsHelp || c.why != "" || !allExact(c.words) || isKnotrust(c.words[0].text) {
		return false
	}
	if c.class == "" || c.class == classOther {
		c.host = false
		return false
	}
	leaves := c.host || c.class == classNetwork
	onlyReads := c.class == classInspect || c.purpose == effect.Fetch
	if !leaves || onlyReads || len(c.operands) > 0 || c.isGit() {
		return false
	}
	c.class = classOther
	c.host = false
	return true
}
