//go:build unix && !linux

package mcp

import "syscall"

// dieWithParent has no means here: if the relay is killed outright, the server
// sees only the end of its input.
func dieWithParent(*syscall.SysProcAttr) {}
