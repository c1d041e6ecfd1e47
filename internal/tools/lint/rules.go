package lint

// A Severity says whether a finding fails the run.
type Severity string

// The severities. A Warning fails only a strict run.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Rule is a kind of mistake. Its name is stable.
type Rule struct {
	Name     string
	Severity Severity
	Summary  string
}

const (
	ruleConfig           = "config"
	ruleSyntax           = "syntax"
	ruleDuplicateID      = "duplicate-id"
	ruleType             = "type"
	ruleUnknownRole      = "unknown-role"
	ruleUnknownLabel     = "unknown-label"
	ruleUnknownAction    = "unknown-action"
	ruleUnknownTool      = "unknown-tool"
	ruleUnknownEntity    = "unknown-entity"
	ruleUnknownArgument  = "unknown-argument"
	ruleUnknownAttribute = "unknown-attribute"
	ruleUnguarded        = "unguarded-argument"
	ruleImpossibleID     = "impossible-id"
	ruleNeverApplies     = "never-applies"
	ruleUnknownClass     = "unknown-class"
	ruleUnpinned         = "unpinned-tool"
	ruleUntyped          = "untyped-argument"
	ruleLikeOnPath       = "like-on-path"
	ruleShadowed         = "shadowed"
	ruleBlanket          = "blanket-permit"
	ruleUncovered        = "uncovered-tool"
	ruleAnnotation       = "unknown-annotation"
)

// Rules returns every rule.
func Rules() []Rule {
	return []Rule{
		{ruleConfig, Error, "A mistake in knotrust.toml or knotrust.lock"},
		{ruleSyntax, Error, "A policy that does not parse"},
		{ruleDuplicateID, Error, "Two policies with one id"},
		{ruleType, Error, "An expression that Cedar's strict validation rejects"},
		{ruleUnknownRole, Error, "A role that the project does not have"},
		{ruleUnknownLabel, Error, "A label that the project does not have"},
		{ruleUnknownAction, Error, "An action that is no capability, group or tool"},
		{ruleUnknownTool, Error, "A tool that its server does not have"},
		{ruleUnknownEntity, Error, "An entity type or an issuer that does not exist"},
		{ruleUnknownArgument, Error, "An argument that the tool does not have"},
		{ruleUnknownAttribute, Error, "An attribute that the principal, resource or context does not have"},
		{ruleUnguarded, Error, "An argument that may be missing, read without has"},
		{ruleImpossibleID, Error, "A Path, Domain, Url, Repo or Tool id that no request has"},
		{ruleNeverApplies, Error, "A policy that no request can satisfy"},
		{ruleUnknownClass, Warning, "A class or purpose that no command has"},
		{ruleUnpinned, Warning, "A tool or argument that cannot be checked until its server is pinned"},
		{ruleUntyped, Warning, "An argument whose schema gives it no single type"},
		{ruleLikeOnPath, Warning, "A path matched with like"},
		{ruleShadowed, Warning, "A policy that another makes pointless"},
		{ruleBlanket, Warning, "A permit of everything, every tool or every command, for everyone"},
		{ruleUncovered, Warning, "A pinned tool that no map or policy covers"},
		{ruleAnnotation, Warning, "A misspelt annotation, or an unknown rule in @lint_ignore"},
	}
}

func severity(rule string) Severity {
	for _, r := range Rules() {
		if r.Name == rule {
			return r.Severity
		}
	}
	return Error
}
