package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/hosts"
)

const receiptVersion = 1

// receipt lets uninstall give back the very bytes that install found, for as
// long as nobody has changed the file. Without one, uninstall edits the file.
type receipt struct {
	V int `json:"v"`
	// Digest is of the file as install left it, and Undo leads back from there.
	Digest  string       `json:"digest"`
	Undo    []udiff.Edit `json:"undo"`
	Existed bool         `json:"existed"`
	// Folders are the ones that install made, innermost first.
	Folders []string `json:"folders"`
	// Added names the settings that install added and that a person might have set too.
	Added []string `json:"added,omitempty"`
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// readReceipt returns one that fits no file if there is no usable one.
func readReceipt(path string) receipt {
	var r receipt
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(text, &r) != nil || r.V != receiptVersion {
		return receipt{}
	}
	return r
}

// remember fills in the receipt that leads from the new content back to original.
func (c *Change) remember(original hosts.Content) {
	c.receipt = receipt{
		V:       receiptVersion,
		Digest:  digest(c.new.Text),
		Undo:    udiff.Strings(c.new.Text, original.Text),
		Existed: original.Exists,
		Folders: append(missingFolders(c.File), c.receipt.Folders...),
		Added:   c.receipt.Added,
	}
}

// original returns what the file was before install, if the receipt still fits it.
func (r receipt) original(now hosts.Content) (hosts.Content, bool) {
	text, err := udiff.Apply(now.Text, r.Undo)
	return hosts.Content{Text: text, Exists: r.Existed}, err == nil && r.Digest == digest(now.Text)
}

func (r receipt) write(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return writeFile(path, hosts.Content{Text: string(text), Exists: true}, 0)
}

// missingFolders returns the folders above file that do not exist, innermost first.
func missingFolders(file string) []string {
	var missing []string
	for _, dir := range config.Upward(filepath.Dir(file)) {
		if hosts.Exists(dir) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}
