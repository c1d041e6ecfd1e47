// Package audit defines the audit log and checks it. It stores nothing.
//
// A log is JSON Lines, one [Record] a line. Each line starts with exactly
//
//	{"v":1,"seq":N,"prev":"sha256:HEX"
//
// where N counts from 1, and HEX is the lower-case SHA-256 of the line before,
// without its newline; 64 zeros in the first record.
//
// [Verify] detects a record that was altered, removed or put in. A log that was
// cut short, or rewritten from some record to its end, is a valid chain too:
// only a [Checkpoint] kept elsewhere exposes it.
//
// A signed checkpoint is a compact JWS with alg "EdDSA", typ
// "knotrust-checkpoint+jwt", the key's OpenSSH fingerprint as kid, and the payload
//
//	{"v":1,"project":"…","size":N,"head":"sha256:HEX","time":"2030-01-02T03:04:05Z"}
//
// A pruned log starts after record 1, and holds a record of the kind [KindBase].
// Its token is such a JWS too, with typ "knotrust-base+jwt" and the payload
//
//	{"v":1,"project":"…","size":N,"head":"sha256:HEX","prev":"sha256:HEX","state":{…}}
//
// It lets the log lack its first N records, the last of which had the hash head,
// and which added up to state. prev is that of the base record itself.
// [VerifyPruned] checks such a log.
package audit

// KindBase is the kind of the record that a prune adds.
const KindBase Kind = "base"
