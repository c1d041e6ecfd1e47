package audit

import (
	"encoding/json"
	"time"
)

// Version is the record format that this release writes.
const Version = 1

// Kind says what a record is about.
type Kind string

// The kinds of record.
const (
	KindDecision Kind = "decision" // a call was judged
	KindResult   Kind = "result"   // an allowed call ended
	KindRedeem   Kind = "redeem"   // a permit was used
	KindGrant    Kind = "grant"    // a signed grant was added
	KindRevoke   Kind = "revoke"   // a grant was withdrawn
	KindApproval Kind = "approval" // a person answered a held call
	KindTask     Kind = "task"     // a task started or ended
	KindTrust    Kind = "trust"    // a workspace's configuration was trusted
	KindRecovery Kind = "recovery" // a torn line or damaged records were set aside
)

// Outcome is the answer to a call. Only [Allow] lets it run.
type Outcome string

// The outcomes.
const (
	Allow Outcome = "allow"
	Ask   Outcome = "ask" // refused until a person approves
	Deny  Outcome = "deny"
)

// Record is one line of the log. Which members are set depends on Kind.
type Record struct {
	V    int       `json:"v"`
	Seq  uint64    `json:"seq"`
	Prev string    `json:"prev"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`

	// ID names the decision, or the grant, approval or permit concerned.
	ID        string `json:"id,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Task      string `json:"task,omitempty"`
	Profile   string `json:"profile,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// By is the person or verified caller behind the record.
	By string `json:"by,omitempty"`
	// Message says in words why a call was refused or failed, or what happened.
	Message string `json:"message,omitempty"`

	// Door is how the call arrived: "wrap", "hook", "run", "serve", "authzen" or "embed".
	Door   string `json:"door,omitempty"`
	Server string `json:"server,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Map names the tool map used, when it is not the server's own.
	Map string `json:"map,omitempty"`
	// Method is true when Tool is an MCP method, such as resources/read.
	Method bool   `json:"method,omitempty"`
	Dir    string `json:"dir,omitempty"`
	// Roots are where the server resolves relative paths, if that is not just Dir.
	// NoFiles is true when its files are on another machine.
	Roots   []string `json:"roots,omitempty"`
	NoFiles bool     `json:"no_files,omitempty"`
	// Arguments are redacted and bounded. Redacted holds a JSON pointer for
	// each value that differs from what was sent.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Redacted  []string        `json:"redacted,omitempty"`
	// Responses are the client's redacted answers to a server's request for input.
	Responses json.RawMessage `json:"input_responses,omitempty"`
	Outcome   Outcome         `json:"outcome,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	CallHash  string          `json:"call_hash,omitempty"`
	Requests  []Request       `json:"requests,omitempty"`
	// Roles came with the agent's profile or identity, not from grants.
	Roles []string `json:"roles,omitempty"`
	// Grants made the call allowed; Spent lists those that lost one use.
	Grants    []string `json:"grants,omitempty"`
	Spent     []string `json:"spent,omitempty"`
	PolicySet string   `json:"policy_set,omitempty"`
	// Approval is the id under which the call waits for a person.
	Approval string `json:"approval,omitempty"`
	// Expires ends that wait, or the grant, permit or continuation concerned.
	Expires time.Time `json:"expires,omitzero"`
	// Prompted is true when an ask went to the host's own prompt, and Observed
	// when a refusal was recorded but not enforced. Both count as done.
	Prompted bool `json:"prompted,omitempty"`
	Observed bool `json:"observed,omitempty"`
	// HostCall is the host's own id for the call.
	HostCall string `json:"host_call,omitempty"`
	// Terms digests the mode, rules and roles under which a HostCall was judged.
	Terms string `json:"terms,omitempty"`
	// Session and Subagent say where in the host the call was made.
	Session  string `json:"session,omitempty"`
	Subagent string `json:"subagent,omitempty"`
	// Contained is true when the call was judged as one that runs in the sandbox.
	Contained bool `json:"contained,omitempty"`
	// FileState digests the files that a held or approved call writes, as they were.
	FileState   string `json:"file_state,omitempty"`
	Traceparent string `json:"traceparent,omitempty"`
	// Continuation is the digest of an input_required state: a result hands it
	// out, and the decision on the next round uses it up.
	Continuation string `json:"continuation,omitempty"`

	// Decision is the id of the decision that a result belongs to.
	Decision   string `json:"decision,omitempty"`
	Driver     string `json:"driver,omitempty"`
	Success    *bool  `json:"success,omitempty"`
	DurationUS int64  `json:"duration_us,omitempty"`
	// Redactions and CutBytes say what the result firewall took out.
	Redactions int `json:"redactions,omitempty"`
	CutBytes   int `json:"cut_bytes,omitempty"`
	// Changed, Reached and Refused say what a call did in the sandbox: the paths
	// that it wrote, the hosts that it connected to, and what it was refused.
	// Omitted counts the entries for which there was no room.
	Changed []string  `json:"changed,omitempty"`
	Reached []string  `json:"reached,omitempty"`
	Refused []Request `json:"refused,omitempty"`
	Omitted int       `json:"omitted,omitempty"`

	// Token is the signed grant, and ApproveTask the task that it approves.
	Token       string `json:"token,omitempty"`
	ApproveTask string `json:"approve_task,omitempty"`
	// Event is "start" or "end" for a task; "approved", "rejected", "outdated" or "settled"
	// (by a lasting rule) for an approval; and "ran" or "declined" for the result of a prompted call.
	Event string `json:"event,omitempty"`
	// Digest covers the trusted files, or the bytes that a recovery set aside.
	Digest string `json:"digest,omitempty"`
}

// Request is one Cedar request of a call, with its answer.
type Request struct {
	Action   string  `json:"action"`
	Resource Entity  `json:"resource"`
	Outcome  Outcome `json:"outcome"`
	// Branch is the remote branch of a push, if that is known.
	Branch string `json:"branch,omitempty"`
	// Policies holds the ids of the policies that decided.
	Policies []string `json:"policies"`
	// Layer is where they come from, if that is not the repository.
	Layer  string   `json:"layer,omitempty"`
	Labels []string `json:"labels,omitempty"`
	Reason string   `json:"reason,omitempty"`
	// Findings and Remedy explain a refusal: what each relevant policy made of
	// the request, and the narrowest change that would allow it.
	Findings []Finding `json:"findings,omitempty"`
	Remedy   string    `json:"remedy,omitempty"`
}

// Entity names a Cedar entity.
type Entity struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// Finding is what one policy made of a refused request.
type Finding struct {
	Policy string `json:"policy"`
	Layer  string `json:"layer,omitempty"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	// Effect is "forbid" for a forbid that applied, and "permit" for a permit
	// that names the action but did not apply.
	Effect string `json:"effect"`
	// Clause is the condition of a forbid that held, or of a permit that failed.
	Clause string `json:"clause,omitempty"`
	Error  string `json:"error,omitempty"`
	Advice string `json:"advice,omitempty"`
}
