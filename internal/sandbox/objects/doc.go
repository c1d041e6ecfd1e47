// Package objects keeps the secrets in a git repository's history from a
// sandbox, and checks what the sandbox adds to that history.
//
// A [Store] lists the blobs that were committed under a hidden name. A loose one
// is a file of its own, which can be refused. A pack that holds one is shown as a
// copy of the same size, in which that entry cannot be unpacked. Git still finds
// that the blob exists, so commits work. When it wants the content, it looks for
// a loose object in its place, and that open can be judged.
package objects
