package cell

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// capVariable names the newest Landlock version to use, so that an older kernel's ways can be tested.
const capVariable = "KNOTRUST_LANDLOCK_ABI"

// ABI returns the Landlock version to use.
func ABI() (int, error) {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0, fmt.Errorf("this kernel offers no Landlock (%w); boot Linux 6.2 or later with landlock in its lsm= list", err)
	}
	if abi < MinimumABI {
		return 0, fmt.Errorf("this kernel has Landlock ABI %d, and the sandbox needs %d; use Linux 6.2 or later", abi, MinimumABI)
	}
	text := os.Getenv(capVariable)
	if text == "" {
		return abi, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < MinimumABI {
		return 0, fmt.Errorf("%s is %q, and the sandbox needs Landlock ABI %d; unset it", capVariable, text, MinimumABI)
	}
	return min(abi, limit), nil
}

// Supported tries each thing that a cell needs of the system, without starting a program.
func Supported() error {
	if err := checkKernel(); err != nil {
		return err
	}
	// The child makes the namespaces and a mount, and then finds no program to run.
	attributes := namespaces(0)
	attributes.Unshareflags = unix.CLONE_NEWNS
	_, err := syscall.ForkExec("", []string{keeperName}, &syscall.ProcAttr{Sys: attributes})
	if !errors.Is(err, unix.ENOENT) {
		return explainNamespaces(err)
	}
	return onSpareThread(tryListener)
}

// Supported is the function of that name, tried by a keeper that has not been launched yet.
func (c *Cell) Supported() error {
	if err := checkKernel(); err != nil {
		return err
	}
	answer, _, err := c.ask(message{Verb: checkSupport})
	if err == nil && answer.Problem != "" {
		return errors.New(answer.Problem)
	}
	return err
}

func checkKernel() error {
	if setting("kernel/yama/ptrace_scope") == "3" {
		return errors.New("kernel.yama.ptrace_scope is 3, so the sandbox cannot see a call's arguments; boot with it at 2 or less")
	}
	_, err := ABI()
	return err
}

func tryListener() error {
	allowAll, err := binary.Append(nil, binary.NativeEndian, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	listener, err := loadFilter(allowAll)
	if err != nil {
		return explainFilter(err)
	}
	return unix.Close(listener)
}

func setting(name string) string {
	text, _ := os.ReadFile("/proc/sys/" + name) // not every kernel has each
	return strings.TrimSpace(string(text))
}

func explainNamespaces(err error) error {
	remedy := "in a container, allow user namespaces in its seccomp and AppArmor profiles; one sandbox cannot start inside another"
	switch {
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		remedy = "AppArmor keeps them from programs with no profile: install knotrust's .deb, or its profile as docs/sandbox.md shows"
	case setting("kernel/unprivileged_userns_clone") == "0":
		remedy = "run: sudo sysctl kernel.unprivileged_userns_clone=1"
	case errors.Is(err, unix.ENOSPC):
		remedy = "raise the sysctl settings user.max_user_namespaces, user.max_mnt_namespaces and user.max_net_namespaces"
	}
	return fmt.Errorf("this system refuses user namespaces (%w); %s", err, remedy)
}

func explainFilter(err error) error {
	if errors.Is(err, unix.EBUSY) {
		return errors.New("another program already brokers this one's system calls; on WSL2, set networkingMode=nat in .wslconfig")
	}
	return fmt.Errorf("this system refuses a seccomp filter with a listener (%w); use Linux 6.2 or later, outside other sandboxes", err)
}
