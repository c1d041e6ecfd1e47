package hook

import (
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"mvdan.cc/sh/v3/syntax"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// longestCall returns how long a call is taken to be under way if its host never reports its end.
func (x *exchange) longestCall(background bool) time.Duration {
	_, isPrefixed := hosts.ReadPrefix(os.Getenv(hosts.PrefixVariable))
	reportsEveryEnd := x.in.sender == table.Claude && isPrefixed
	switch {
	case !reportsEveryEnd && !x.Contain: // it may report none, and none of its own commands run in the sandbox
		return 5 * time.Second
	case !reportsEveryEnd || background:
		return time.Hour
	}
	return gate.LongestCall
}

// runsInBackground reports whether a command may go on after its host has reported its end.
func (in *input) runsInBackground() bool {
	var asked struct {
		Claude bool   `json:"run_in_background"`
		Gemini bool   `json:"is_background"`
		Mode   string `json:"mode"`
	}
	command := in.shell().Command
	if command == "" {
		return false
	}
	err := json.Unmarshal(in.Arguments, &asked)
	return err != nil || asked.Claude || asked.Gemini || asked.Mode != "" && asked.Mode != "sync" || in.Tool == "Monitor" || leavesAJob(command)
}

func leavesAJob(command string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return true
	}
	found := false
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			found = found || n.Background
		case *syntax.CoprocClause, *syntax.ProcSubst:
			found = true
		}
		return !found
	})
	return found
}
