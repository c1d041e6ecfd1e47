// Package suite runs a project's policy tests: TOML files of calls, each with
// the answer that it must get. docs/ci.md describes the format.
//
// Each case starts from an empty state and reads no log and no key. Paths are
// resolved against the workspace's real files.
package suite

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/knotrust/knotrust/audit"
)

// Version is the format of case files.
const Version = 1

// Refuse is the expected outcome that both ask and deny meet.
const Refuse audit.Outcome = "refuse"

// Case is a call, what came before it, and the answer that it must get.
type Case struct {
	Name string `toml:"name"`
	Step
	Time    time.Time `toml:"time"`
	Grants  []Grant   `toml:"grants"`
	Earlier []Earlier `toml:"earlier"`

	File string `toml:"-"`
	Line int    `toml:"-"`
}

// Step is one call and its expected answer.
type Step struct {
	// Call is SERVER/TOOL, a capability or "shell".
	Call      string    `toml:"call"`
	Arguments Arguments `toml:"arguments"`
	Dir       string    `toml:"dir"`
	Map       string    `toml:"map"`
	// Contained judges the call as a door with a sandbox would.
	Contained bool `toml:"contained"`

	Agent   string   `toml:"agent"`
	Profile string   `toml:"profile"`
	Task    string   `toml:"task"`
	Roles   []string `toml:"roles"`
	// Approved is a person's yes to this call; ApprovedBy names the issuers who said it.
	Approved   bool     `toml:"approved"`
	ApprovedBy []string `toml:"approved_by"`

	Outcome audit.Outcome `toml:"outcome"`
	Reason  string        `toml:"reason"`
	Policy  string        `toml:"policy"`
}

// Earlier is a call made before the case's own. It must be allowed, unless it
// says otherwise, and takes from the case what it leaves out of its identity.
type Earlier struct {
	Step
	Times *int `toml:"times"`
}

// Grant is in force from the case's first call on.
type Grant struct {
	Issuer      string              `toml:"issuer"`
	Agent       string              `toml:"agent"`
	Actions     []string            `toml:"actions"`
	Resource    string              `toml:"resource"`
	Roles       []string            `toml:"roles"`
	Claims      map[string][]string `toml:"claims"`
	ApproveTask string              `toml:"approve_task"`
	Task        string              `toml:"task"`
	Uses        *int                `toml:"uses"`
}

// Arguments is a JSON object. A file gives it as a table, or as JSON in a
// string for what TOML cannot say, such as null.
type Arguments json.RawMessage

// UnmarshalTOML implements toml.Unmarshaler.
func (a *Arguments) UnmarshalTOML(value any) (err error) {
	switch value := value.(type) {
	case string:
		text := jsontext.Value(strings.TrimSpace(value))
		if text.Kind() == '{' && text.IsValid(jsontext.AllowDuplicateNames(true)) {
			*a = Arguments(text)
			return nil
		}
	case map[string]any:
		if holdsTime(value) {
			return errors.New("arguments: JSON has no dates or times; put it in quotes")
		}
		if *a, err = json.Marshal(value); err != nil {
			return fmt.Errorf("arguments: %w", err)
		}
		return nil
	}
	return errors.New(`arguments must be a table such as { command = "ls" }, or a JSON object in a string`)
}

func holdsTime(value any) bool {
	var inner []any
	switch value := value.(type) {
	case time.Time:
		return true
	case []any:
		inner = value
	case []map[string]any:
		for _, table := range value {
			inner = append(inner, table)
		}
	case map[string]any:
		for _, member := range value {
			inner = append(inner, member)
		}
	}
	for _, v := range inner {
		if holdsTime(v) {
			return true
		}
	}
	return false
}
