// Package starter holds the files that "knotrust init" writes.
package starter

import (
	_ "embed"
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

// Writable returns the globs of that label in a configuration that lists none.
func Writable() []string { return []string{"src/**", "tests/**", "docs/**"} }

// Settings is what differs between the knotrust.toml files that init writes.
type Settings struct {
	Project string
	// Profile is the default profile. If it is empty, the file names none.
	Profile string
	// Sources are writable beside [Writable].
	Sources []string
	// Fixtures are committed test files that are named like secrets, as globs.
	Fixtures []string
}

//go:embed knotrust.toml.tmpl
var configText string

// Text returns the knotrust.toml.
func (s Settings) Text() string {
	var profile string
	if s.Profile != "" {
		profile = "profile = " + strconv.Quote(s.Profile) + "\n"
	}
	var writable []string
	for _, glob := range append(Writable(), s.Sources...) {
		writable = append(writable, strconv.Quote(glob))
	}
	return strings.NewReplacer(
		"{project}", strconv.Quote(s.Project),
		"{profile}\n", profile,
		"{writable}", strings.Join(writable, ", "),
		"{fixtures}", s.Exceptions(),
	).Replace(configText)
}

// Lists returns the end of the file: the lists that add to built-in globs.
func (s Settings) Lists() string {
	_, lists, _ := strings.Cut(configText, "[{writable}]\n")
	return strings.Replace(lists, "{fixtures}", s.Exceptions(), 1)
}

// Exceptions returns the fixtures as the start of the list of secrets.
func (s Settings) Exceptions() string {
	if len(s.Fixtures) == 0 {
		return ""
	}
	var list strings.Builder
	list.WriteString("\n  # Test fixtures that are committed.\n")
	for _, glob := range s.Fixtures {
		list.WriteString("  " + strconv.Quote("!"+glob) + ",\n")
	}
	return list.String()
}

//go:embed user.toml.tmpl
var userText string

// UserConfig returns the knotrust.toml of the user's layer. It lists nothing as
// writable, since a repository without a list of its own would inherit that.
func UserConfig(profile string) string {
	return strings.Replace(userText, "{profile}", strconv.Quote(profile), 1) + Settings{}.Lists()
}

// Config returns a knotrust.toml that names no profile, in which the given globs are writable too.
func Config(project string, writable []string) string {
	return Settings{Project: project, Sources: writable}.Text()
}
