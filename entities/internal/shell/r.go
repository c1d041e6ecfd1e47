package shell

import (
	"regexp"
	"strings"
)

var (
	rQuieted = regexp.MustCompile(`^suppress(?:Messages|Warnings)\((.*)\)$`)
	rCall    = regexp.MustCompile(`^(\w+::\w+)\((.*)\)$`)
	rPath    = regexp.MustCompile(`^(?:'[\w./-]+'|"[\w./-]+")$`)
	rOption  = regexp.MustCompile(`^(?:(?:quiet|stop_on_failure) *= *(?:TRUE|FALSE)|(?:filter|reporter) *= *(?:'[\w.|-]+'|"[\w.|-]+"))$`)
)

// rCode judges the code of Rscript -e. What is more than known calls stays a setting, which asks.
func (c *call) rCode() {
	for i, f := range c.flags {
		if f.name != "-e" || f.value.kind != exact {
			continue
		}
		paths, known := c.rCalls(f.value.text)
		if !known {
			continue
		}
		c.flags[i].role = "text"
		for _, path := range paths {
			c.source(literal(path))
		}
	}
}

// rCalls reports whether code is only calls that the entry's settings list, each with
// at most a path and harmless options, all literal. It returns the paths.
func (c *call) rCalls(code string) (paths []string, known bool) {
	for statement := range strings.SplitSeq(strings.ReplaceAll(code, "\n", ";"), ";") {
		statement = rQuieted.ReplaceAllString(strings.TrimSpace(statement), "$1")
		if statement == "" {
			continue
		}
		parts := rCall.FindStringSubmatch(statement)
		if parts == nil || !in(parts[1]+"()", c.entry.Settings) {
			return nil, false
		}
		for i, argument := range strings.Split(parts[2], ",") {
			argument = strings.TrimSpace(argument)
			if i == 0 && rPath.MatchString(argument) {
				paths = append(paths, strings.Trim(argument, `'"`))
			} else if argument != "" && !rOption.MatchString(argument) {
				return nil, false
			}
		}
	}
	return paths, true
}
