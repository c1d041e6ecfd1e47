package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

func givenCheckpoints(c *cli.Context, trusted []ed25519.PublicKey) (checkpoints []audit.Checkpoint, err error) {
	if c.IsSet("checkpoint") && len(trusted) == 0 {
		return nil, errors.New("there is no key to check the checkpoint with\n" + keyHint)
	}
	for _, path := range c.StringSlice("checkpoint") {
		found, err := readItems(path, "checkpoint", func(token string) (audit.Checkpoint, error) {
			return audit.OpenCheckpoint(token, trusted...)
		})
		if err != nil {
			return nil, err
		}
		checkpoints = append(checkpoints, found...)
	}
	return checkpoints, nil
}

const keyHint = `knotrust: hint: pass --key with what "knotrust grant key" prints for the signer`

// signerKeys returns the keys that --key names, or else the local key if there is one.
func signerKeys(c *cli.Context) (trusted []ed25519.PublicKey, err error) {
	if !c.IsSet("key") {
		return localKeys(c.IsSet("checkpoint"))
	}
	for _, name := range c.StringSlice("key") {
		found := make([]ed25519.PublicKey, 1)
		if strings.HasPrefix(name, "ssh-ed25519 ") {
			found[0], err = keys.ParsePublic(name)
		} else {
			found, err = readItems(name, "public key", keys.ParsePublic)
		}
		if err != nil {
			return nil, fmt.Errorf("--key: %w", err)
		}
		trusted = append(trusted, found...)
	}
	return trusted, nil
}

// localKeys returns the local key, or none. One that cannot be read is an error only if it is needed.
func localKeys(needed bool) ([]ed25519.PublicKey, error) {
	var local ed25519.PrivateKey
	home, err := config.Home()
	if err == nil {
		local, err = keys.LoadLocal(home)
	}
	if err == nil {
		return []ed25519.PublicKey{keys.Public(local)}, nil
	}
	if needed && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	return nil, nil
}

func baseKeyFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "key", TakesFile: true, Usage: "also trust a base record signed by the public keys in `FILE`"}
}

// baseKeys returns the keys, beside the local one, that may have signed the log's last base record.
func baseKeys(c *cli.Context, p *config.Project) ([]ed25519.PublicKey, error) {
	given, err := signerKeys(c)
	return append(given, p.ReplicaKeys()...), err
}

// readItems parses each line of a file that is neither blank nor a comment.
func readItems[T any](path, what string, parse func(string) (T, error)) (items []T, err error) {
	text, err := textfile.Read(path, 16<<20)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		item, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		return nil, fmt.Errorf("%s holds no %s", path, what)
	}
	return items, nil
}
