// Package model names the fixed parts of the Cedar model, which
// schema/model.cedarschema declares, and the reasons for a refusal.
package model

// Role is the id of a Role entity.
type Role string

// The roles that every project has.
const (
	CodeWriter    Role = "code_writer"
	TestRunner    Role = "test_runner"
	NetworkRunner Role = "network_runner"
	SecretsReader Role = "secrets_reader"
	Admin         Role = "admin"
)

// Roles returns the roles that every project has.
func Roles() []Role {
	return []Role{CodeWriter, TestRunner, NetworkRunner, SecretsReader, Admin}
}

// Label is the id of a Label entity.
type Label string

// The labels that every project has.
const (
	Secret    Label = "secret"
	Writable  Label = "writable"
	Protected Label = "protected"
	Knotrust  Label = "knotrust"
)

// Labels returns the labels that every project has.
func Labels() []Label { return []Label{Secret, Writable, Protected, Knotrust} }

// Strings returns typed names as stored formats hold them.
func Strings[Name ~string](names []Name) []string { return convert[string](names) }

// Typed returns the names that a stored format or a command line holds.
func Typed[Name ~string](texts []string) []Name { return convert[Name](texts) }

func convert[To, From ~string](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, name := range from {
		to[i] = To(name)
	}
	return to
}
