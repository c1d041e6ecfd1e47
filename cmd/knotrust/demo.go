package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/config/starter"
	"github.com/knotrust/knotrust/internal/sandbox"
	"github.com/knotrust/knotrust/internal/tools/demo"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name: "demo", Category: categoryStart,
		Usage: "watch the starter policy allow, refuse and explain a coding agent's calls",
		Description: `Runs the real gate with a driver that only takes notes. It needs no
configuration or network, and leaves nothing on disk.

   knotrust demo
   knotrust demo --sandbox    run a test that tries more than it should`,
		Flags: []cli.Flag{
			jsonFlag(),
			&cli.BoolFlag{Name: "sandbox", Usage: "show a test confined by the sandbox instead", DisableDefaultText: true},
		},
		Action: runDemo,
	}
}

func runDemo(c *cli.Context) (result error) {
	if err := wantArgs(c, 0, 0); err != nil {
		return err
	}
	if c.Bool("sandbox") {
		return runSandboxDemo(c)
	}
	var receipt strings.Builder
	if err := demo.Run(c.Context, &receipt, starter.Policy); err != nil {
		fmt.Fprintln(&receipt, "FAIL:", err)
		result = statusFindings
	}
	if !c.Bool("json") {
		fmt.Fprint(c.App.Writer, receipt.String())
		return result
	}
	for line := range strings.Lines(receipt.String()) {
		event, detail, _ := strings.Cut(strings.TrimSpace(line), " ")
		if err := printJSON(c, struct {
			Event  string `json:"event"`
			Detail string `json:"detail"`
		}{strings.TrimSuffix(event, ":"), detail}); err != nil {
			return err
		}
	}
	return result
}

func runSandboxDemo(c *cli.Context) error {
	if c.Bool("json") {
		return usageError(c, errors.New("--sandbox has no JSON form"), false)
	}
	if problem := sandbox.Probe(); problem != nil {
		_, err := fmt.Fprintf(c.App.Writer, "This machine has no sandbox to show: %v\n", problem)
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return demo.RunSandbox(c.Context, c.App.Writer, program)
}
