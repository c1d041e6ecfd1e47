package mcp

import "syscall"

// dieWithParent ends the server even if the relay is killed outright.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
