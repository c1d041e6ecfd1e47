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
	// Supervised says that a person can be asked.
	Supervised Role = "supervised"
)

// Roles returns the roles that every project has.
func Roles() []Role {
	return []Role{CodeWriter, TestRunner, NetworkRunner, SecretsReader, Admin, Supervised}
}

// Label is the id of a Label entity.
type Label string

// The labels that every project has.
const (
	Secret    Label = "secret"
	Writable  Label = "writable"
	Protected Label = "protected"
	Knotrust  Label = "knotrust"
	// Readable is on system folders, toolchains, dependency caches and the hosts' skills.
	Readable Label = "readable"
	// Sensitive is on what steers an agent or an editor later.
	Sensitive Label = "sensitive"
	// Scratch is on the temporary folders, and on the hosts' plans and memory.
	Scratch Label = "scratch"
)

// Labels returns the labels that every project has.
func Labels() []Label {
	return []Label{Secret, Writable, Protected, Knotrust, Readable, Sensitive, Scratch}
}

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
