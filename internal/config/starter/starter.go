// Package starter holds the files that "knotrust init" writes.
package starter

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

// PolicyFile is where the starter policy goes, relative to the workspace.
const PolicyFile = "policies/starter.cedar"

// Policy is the starter policy.
//
//go:embed starter.cedar
var Policy string

// CasesFile is where the starter policy's test cases go.
const CasesFile = "policies/starter.test.toml"

// Cases is a suite for "knotrust test" that exercises each starter policy.
//
//go:embed starter.test.toml
var Cases string

// ClaimsFile is where the claims go: outside the policy folder, since they are
// to be proved and not enforced.
const ClaimsFile = "claims/starter.cedar"

// Claims says what the starter policy never allows.
//
//go:embed claims.cedar
var Claims string

// Labels is the [labels] table of knotrust.toml.
//
//go:embed labels.toml
var Labels string

// Config returns a knotrust.toml in which the given globs are writable too.
func Config(project string, writable []string) string {
	var more strings.Builder
	for _, glob := range writable {
		more.WriteString(", " + strconv.Quote(glob))
	}
	const last = `"docs/**"`
	before, after, _ := strings.Cut(Labels, "\nwritable = ")
	return fmt.Sprintf(`# After a change here or in policies/, run: knotrust trust
version = 1
project = %q

[profiles]
review = []
edit = ["code_writer", "test_runner"]

%s
writable = %s`, project, before, strings.Replace(after, last, last+more.String(), 1))
}
