package cell

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// NamespaceOf returns the inode number of a process's user namespace, or 0 if that cannot be seen.
func NamespaceOf(pid int) uint64 {
	text, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/user")
	number, _ := strconv.ParseUint(strings.Trim(text, "user:[]"), 10, 64)
	return number
}

// Processes returns the id of every process on the machine.
func Processes() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killMembers kills the processes in a user namespace, but for the keeper, until no new one appears.
func killMembers(namespace uint64, keeper int) {
	killed := map[int]bool{keeper: true}
	for again := namespace != 0; again; {
		again = false
		for _, pid := range Processes() {
			if !killed[pid] && NamespaceOf(pid) == namespace {
				_ = unix.Kill(pid, unix.SIGKILL)
				killed[pid] = true
				again = true
			}
		}
	}
}

// keeperCapabilities hold only in the cell's own namespaces.
var keeperCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE,
	// An overlay copies files up with the rights of whoever mounted it.
	unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN,
}

// namespaces starts a process in a new user namespace, and those of flags, under the ids that it has now.
func namespaces(flags uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | flags,
		UidMappings: identityMap("/proc/self/uid_map", os.Geteuid(), unix.CAP_SETUID),
		GidMappings: identityMap("/proc/self/gid_map", os.Getegid(), unix.CAP_SETGID),
		AmbientCaps: keeperCapabilities,
	}
}

// identityMap maps every id to itself if this process has the capability for that, and otherwise only its own.
func identityMap(file string, own int, capability int) []syscall.SysProcIDMap {
	text, err := os.ReadFile(file)
	if err != nil || capabilities()&(1<<capability) == 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	var ranges []syscall.SysProcIDMap
	for fields := strings.Fields(string(text)); len(fields) >= 3; fields = fields[3:] {
		first, _ := strconv.Atoi(fields[0])
		size, _ := strconv.Atoi(fields[2])
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges
}

// capabilities returns the first 32 effective capabilities of this thread.
func capabilities() uint32 {
	var data [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0]) // none, if it fails
	return data[0].Effective
}

// KeepCapabilities drops every capability of the calling thread that is not in mask.
func KeepCapabilities(mask uint32) error {
	kept := capabilities() & mask
	data := [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0])
}
