package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// The script runs on a scratch root, so it loads nothing into the kernel.
func TestThePackageLeavesAppArmorOnlyAProfileThatItCanRead(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	profile := root + "/etc/apparmor.d/knotrust"
	text, err := os.ReadFile(testenv.Root("packaging", "apparmor", "knotrust"))
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(profile), 0o755))
	isDisabledAfter := func(text []byte) bool {
		must(t, os.WriteFile(profile, text, 0o644))
		script := exec.Command(testenv.Root("packaging", "apparmor", "postinst"), "configure")
		script.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "DPKG_ROOT=" + root}
		must(t, script.Run())
		_, err := os.Stat(root + "/etc/apparmor.d/disable/knotrust")
		return err == nil
	}
	_, err = os.Stat("/etc/apparmor.d/abi/4.0")
	if tooOld := err != nil; isDisabledAfter(text) != tooOld {
		t.Errorf("with an AppArmor older than 4.0 (%t), the profile must be disabled, and otherwise not", tooOld)
	}
	if isDisabledAfter([]byte("profile knotrust /usr/bin/knotrust {}\n")) {
		t.Error("a profile that AppArmor can read stays disabled")
	}
}
