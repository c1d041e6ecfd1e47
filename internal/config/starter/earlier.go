package starter

import _ "embed"

// File is a starter file that releases change.
type File struct {
	// Name is where init puts it, and Text what it writes.
	Name, Text string
	// Earlier holds what earlier releases wrote, from which an upgrade merges.
	Earlier []string
}

var (
	//go:embed v1/starter.cedar
	policyV1 string
	//go:embed v1/starter.test.toml
	casesV1 string
	//go:embed v1/claims.cedar
	claimsV1 string
)

// ListsV1 is the part of an earlier knotrust.toml that spelled out the globs of
// secret and protected, which are now built in.
//
//go:embed v1/lists.toml
var ListsV1 string

// Files returns the policy, its cases and its claims.
func Files() []File {
	return []File{
		{PolicyFile, Policy, []string{policyV1}},
		{CasesFile, Cases, []string{casesV1}},
		{ClaimsFile, Claims, []string{claimsV1}},
	}
}
