package cell

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// program is a confined process that has just started.
type program struct{ pid, pidfd, listener int }

// onSpareThread runs work on a thread that ends with it, and with all that it did to that thread.
func onSpareThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- work()
	}()
	return <-done
}

// startConfined confines one thread, and starts the program from it.
func startConfined(plan Plan, direct []string) (p program, err error) {
	file, err := findProgram(plan.Argv[0], plan.Env)
	if err != nil {
		return p, err
	}
	ruleset, err := writeRules(plan.ABI, direct)
	if err != nil {
		return p, fmt.Errorf("making the Landlock rules: %w", err)
	}
	defer closeAll(ruleset)
	err = onSpareThread(func() (err error) {
		if err := dropPrivileges(); err != nil {
			return fmt.Errorf("dropping privileges: %w", err)
		}
		if err := ll.LandlockRestrictSelf(ruleset, 0); err != nil {
			return fmt.Errorf("entering the Landlock rules: %w", err)
		}
		if p.listener, err = loadFilter(plan.Filter); err != nil {
			return explainFilter(err)
		}
		attributes := &syscall.ProcAttr{Env: plan.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{PidFD: &p.pidfd}}
		p.pid, err = syscall.ForkExec(file, plan.Argv, attributes)
		if errors.Is(err, unix.ENOEXEC) { // a script with no first line, as execvp has it
			p.pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", file}, plan.Argv[1:]...), attributes)
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return ExecError{errno}
		}
		return err
	})
	return p, err
}

// findProgram searches the PATH of env.
func findProgram(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	folders := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			folders = value
		}
	}
	for folder := range strings.SplitSeq(folders, ":") {
		if folder == "" {
			folder = "."
		}
		info, err := os.Stat(folder + "/" + name)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return folder + "/" + name, nil
		}
	}
	return "", ExecError{unix.ENOENT}
}

// writeRules returns a Landlock ruleset that lets a program change nothing but the direct paths.
// Reading is left to the broker: Landlock would also stop a new program from running.
func writeRules(abi int, direct []string) (int, error) {
	const onFiles = ll.AccessFSWriteFile | ll.AccessFSTruncate
	onFolders := landlock.AccessFSSet(onFiles | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym)
	if abi >= UnixSocketABI {
		onFolders |= ll.AccessFSResolveUnix
	}
	config := landlock.Config{HandledAccessFS: onFolders | ll.AccessFSMakeChar | ll.AccessFSMakeBlock}
	if abi >= SignalScopeABI {
		config.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	var rules []landlock.Rule
	for _, name := range direct {
		info, err := os.Stat(name)
		if err != nil {
			return -1, err
		}
		if info.IsDir() {
			rules = append(rules, landlock.PathAccess(onFolders, name))
		} else {
			rules = append(rules, landlock.PathAccess(onFiles, name))
		}
	}
	ruleset, _, err := config.NewRulesetFD(rules...)
	return ruleset, err
}

// dropPrivileges leaves the thread, and what it starts, no capability. Only root
// keeps its way past file modes, since it often works in another user's folder.
func dropPrivileges() error {
	var kept uint32
	if os.Geteuid() == 0 {
		kept = 1 << unix.CAP_DAC_OVERRIDE
	}
	for capability := range uintptr(64) {
		if uint64(kept)&(1<<capability) != 0 {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // past the last one
			break
		}
		if err != nil {
			return err
		}
	}
	if err := KeepCapabilities(kept); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// loadFilter puts the thread under a seccomp program, and returns its listener.
func loadFilter(filter []byte) (int, error) {
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(unsafe.SliceData(filter))),
	}
	// Once the broker has taken a call, only a fatal signal may interrupt it, or it would be done twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(listener), nil
}
