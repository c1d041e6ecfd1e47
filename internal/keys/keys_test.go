package keys_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/knotrust/knotrust/internal/keys"
)

func TestRacingProcessesShareOneKeyThatOpenSSHReads(t *testing.T) {
	home := filepath.Join(t.TempDir(), "state")
	ids := make([]string, 16)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() {
			key, err := keys.Local(home)
			if err != nil {
				t.Error(err)
				return
			}
			ids[i] = keys.ID(keys.Public(key))
		})
	}
	wg.Wait()
	file := filepath.Join(home, "local_ed25519")
	out, err := exec.Command("ssh-keygen", "-l", "-f", file).CombinedOutput()
	for _, id := range ids {
		if err != nil || id == "" || !strings.Contains(string(out), id) {
			t.Fatalf("got %q, and ssh-keygen says %s, %v", id, out, err)
		}
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestADamagedLocalKeyIsNotReplaced(t *testing.T) {
	file := filepath.Join(t.TempDir(), "local_ed25519")
	if err := os.WriteFile(file, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := keys.Local(filepath.Dir(file))
	if text, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), file) || string(text) != "damaged" {
		t.Errorf("got %v, and the file holds %q", err, text)
	}
}
