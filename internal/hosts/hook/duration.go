package hook

import (
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/hosts"
	"github.com/knotrust/knotrust/internal/hosts/table"
)

// longestCall returns how long a call is taken to be under way if its host never reports its end.
func (x *exchange) longestCall() time.Duration {
	_, isPrefixed := hosts.ReadPrefix(os.Getenv(hosts.PrefixVariable))
	reportsEveryEnd := x.in.sender == table.Claude && isPrefixed
	switch {
	case !reportsEveryEnd && !x.Contain: // it may report none, and none of its own commands run in the sandbox
		return 5 * time.Second
	case !reportsEveryEnd:
		return time.Hour
	}
	return gate.LongestCall
}

// runsInBackground reports whether the host was asked to leave a command running.
func (in *input) runsInBackground() bool {
	var asked struct {
		Claude bool   `json:"run_in_background"`
		Gemini bool   `json:"is_background"`
		Mode   string `json:"mode"`
	}
	if in.shell().Command == "" {
		return false
	}
	err := json.Unmarshal(in.Arguments, &asked)
	return err != nil || asked.Claude || asked.Gemini || asked.Mode != "" && asked.Mode != "sync" || in.Tool == "Monitor"
}
