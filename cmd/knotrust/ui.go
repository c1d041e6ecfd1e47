package main

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/upstream/address"
)

func uiCommand() *cli.Command {
	return &cli.Command{
		Name:     "ui",
		Usage:    "answer calls, revoke grants and search the log in a browser",
		Category: categoryAuthority,
		Description: `Serves a page on this machine and prints its link. The link holds a secret that
can approve calls, so run this in a terminal that no agent reads.

   knotrust ui
   knotrust ui --listen 127.0.0.1:7777`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:0", Usage: "listen on the loopback `ADDRESS`", DefaultText: "any free port"},
			jsonFlag(), configFlag(),
		},
		Action: withWorkspace(0, serveUI),
	}
}

func serveUI(c *cli.Context, local inbox.Local) error {
	listen := c.String("listen")
	if !address.Loopback(listen) {
		return fmt.Errorf("%q is no loopback address, such as 127.0.0.1:7777\n"+
			"knotrust: hint: a team shares the page through knotrust serve", listen)
	}
	listener, err := net.Listen("tcp", listen)
	if err != nil {
		return err
	}
	token := rand.Text()
	server := &http.Server{Handler: inbox.Personal(local.Gate, local.By, token), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	interrupted, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	// The browser is not started here: its command line would show the token to other processes.
	link := "http://" + listener.Addr().String() + inbox.Prefix + "#token=" + token
	if !c.Bool("json") {
		fmt.Fprintf(c.App.Writer, "Open this link, and keep it from agents. Ctrl-C stops the page.\n\n  %s\n", link)
	} else if err := printJSON(c, struct {
		URL string `json:"url"`
	}{link}); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-interrupted.Done():
		return nil
	}
}
