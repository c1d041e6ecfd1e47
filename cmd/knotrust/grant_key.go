package main

import (
	"crypto"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/keys"
)

func grantKeyCommand() *cli.Command {
	return &cli.Command{
		Name:  "key",
		Usage: "print the public key that your grants are signed with",
		Description: `Others trust it under [issuers.NAME] in knotrust.toml.

   knotrust grant key
   knotrust grant key --ssh-agent`,
		Flags:  append(signerFlags(), jsonFlag()),
		Action: printKey,
	}
}

func printKey(c *cli.Context) error {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	signer, release, err := openSigner(c)
	if err != nil {
		return err
	}
	defer release()
	if signer == nil {
		home, err := config.Home()
		if err != nil {
			return err
		}
		if signer, err = keys.Local(home); err != nil {
			return err
		}
	}
	key := keys.Public(signer)
	if c.Bool("json") {
		return printJSON(c, struct {
			ID  string `json:"id"`
			Key string `json:"key"`
		}{keys.ID(key), keys.FormatPublic(key)})
	}
	fmt.Fprintln(c.App.Writer, keys.FormatPublic(key))
	return nil
}

func signerFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "key", TakesFile: true,
			Usage: "sign with the OpenSSH Ed25519 key in `FILE`; with --ssh-agent, a fingerprint or comment",
		},
		&cli.BoolFlag{Name: "ssh-agent", Usage: "sign with a key that ssh-agent holds", DisableDefaultText: true},
	}
}

// openSigner returns the key that the flags name, or nil for the local one.
func openSigner(c *cli.Context) (signer crypto.Signer, release func(), err error) {
	name := c.String("key")
	switch {
	case c.Bool("ssh-agent"):
		socket := os.Getenv("SSH_AUTH_SOCK")
		if socket == "" {
			return nil, nil, errors.New("SSH_AUTH_SOCK is not set: no ssh-agent is running")
		}
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return nil, nil, fmt.Errorf("reaching ssh-agent: %w", err)
		}
		if signer, err = keys.FromAgent(conn, name); err != nil {
			return nil, nil, errors.Join(err, conn.Close())
		}
		return signer, func() { _ = conn.Close() }, nil
	case c.IsSet("key"):
		signer, err = keys.Load(name, func() ([]byte, error) { return askPassphrase(c, name) })
	}
	return signer, func() {}, err
}

// askPassphrase reads from the terminal itself: standard input may be an agent's.
func askPassphrase(c *cli.Context, path string) ([]byte, error) {
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	tty, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return nil, errors.New("it has a passphrase, and there is no terminal to ask on; load it with ssh-add and use --ssh-agent")
	}
	defer tty.Close()
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	// An interrupt would otherwise leave the terminal without echo.
	interrupted, stop := signal.NotifyContext(c.Context, os.Interrupt)
	defer stop()
	fmt.Fprintf(c.App.ErrWriter, "Passphrase for %s: ", path)
	defer fmt.Fprintln(c.App.ErrWriter)
	var phrase []byte
	typed := make(chan error, 1)
	go func() {
		var err error
		phrase, err = term.ReadPassword(fd)
		typed <- err
	}()
	select {
	case err := <-typed:
		return phrase, err
	case <-interrupted.Done():
		return nil, errors.Join(errors.New("interrupted"), term.Restore(fd, state))
	}
}
