package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/inbox"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/state"
)

func taskCommand() *cli.Command {
	return &cli.Command{
		Name:     "task",
		Usage:    "say what agents in this workspace are working on",
		Category: categoryAuthority,
		Description: `A task sets the profile of running agents from their next call on. Ending it
ends its waiting calls, its history and the grants that name it.

   knotrust task start ISSUE-253 --profile review
   knotrust task start ISSUE-253 --profile edit
   knotrust task end`,
		Subcommands: []*cli.Command{
			{
				Name: "start", Usage: "start a task, ending any other, or change its profile", ArgsUsage: "ID",
				Flags: []cli.Flag{
					&cli.StringFlag{Name: "profile", Usage: "use the roles of the profile `NAME`"}, jsonFlag(), configFlag(),
				},
				Action: withWorkspace(1, startTask),
			},
			{Name: "show", Usage: "show the current task", Flags: []cli.Flag{jsonFlag(), configFlag()}, Action: withWorkspace(0, showTask)},
			{Name: "end", Usage: "end the current task", Flags: []cli.Flag{jsonFlag(), configFlag()}, Action: withWorkspace(0, endTask)},
		},
	}
}

// withWorkspace runs a command that takes this many arguments and has no --gateway.
func withWorkspace(args int, action func(*cli.Context, inbox.Local) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := wantArgs(c, args, args); err != nil {
			return err
		}
		return withLocal(c, func(local inbox.Local) error { return action(c, local) })
	}
}

func startTask(c *cli.Context, local inbox.Local) error {
	before, err := local.Gate.Task(c.Context)
	if err != nil {
		return err
	}
	if err := local.Gate.StartTask(c.Context, c.Args().First(), c.String("profile"), local.By); err != nil {
		return err
	}
	if before.ID != "" && before.ID != c.Args().First() && !c.Bool("json") {
		fmt.Fprintf(c.App.Writer, taskEnded, redact.Visible(before.ID))
		if err := noteLastingGrants(c, local); err != nil {
			return err
		}
	}
	return showTask(c, local)
}

func showTask(c *cli.Context, local inbox.Local) error {
	task, err := local.Gate.Task(c.Context)
	if err != nil {
		return err
	}
	project, err := local.Gate.Rules(c.Context)
	if err != nil {
		return err
	}
	profile := cmp.Or(task.Profile, project.Profile)
	roles := append([]string{}, project.Profiles[profile]...)
	if c.Bool("json") {
		return printJSON(c, struct {
			ID      string   `json:"id"`
			Profile string   `json:"profile"`
			Roles   []string `json:"roles"`
		}{task.ID, profile, roles})
	}
	name := "No task"
	if task.ID != "" {
		name = "Task " + redact.Visible(task.ID)
	}
	fmt.Fprintf(c.App.Writer, "%s, profile %s (%s).\n", name, profile, cmp.Or(strings.Join(roles, ", "), "no roles"))
	return nil
}

const taskEnded = "Ended task %s, with its grants and history.\n"

func endTask(c *cli.Context, local inbox.Local) error {
	id, err := local.Gate.EndTask(c.Context, local.By)
	if err != nil {
		return err
	}
	if err := printEvent(c, id, "ended", taskEnded); err != nil || c.Bool("json") {
		return err
	}
	return noteLastingGrants(c, local)
}

// noteLastingGrants names the grants that no task's end takes away.
func noteLastingGrants(c *cli.Context, local inbox.Local) error {
	all, err := local.Grants(c.Context)
	for _, g := range all {
		if g.State == state.Live && g.Task == "" && g.ApproveTask == "" {
			fmt.Fprintf(c.App.Writer, "%s names no task and stays in force: %s\n", redact.Visible(g.ID), redact.Visible(g.Gives))
		}
	}
	return err
}
