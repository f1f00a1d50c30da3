package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/launcher"
	"lazaret/lazaret-launch/internal/task"
)

func runCommand(a *app) *cobra.Command {
	cmd := launchCommand(a, "run [flags] <profile> [-- command...]")
	cmd.Short = "Launch a profile, even one that is named like a verb"
	return cmd
}

type launchFlags struct {
	launcher.Options
	branch, appendArgs bool
	hasTask            bool
	timeoutText        string
	publish            []string
	settings           settingFlags
}

func launchCommand(a *app, use string) *cobra.Command {
	var flags launchFlags
	cmd := &cobra.Command{
		Use:               use,
		Args:              oneNameThenCommand("profile", "shell"),
		ValidArgsFunction: a.completeProfile,
		RunE: func(cmd *cobra.Command, args []string) error {
			flags.hasTask = cmd.Flags().Changed("task")
			ports, err := flags.check()
			if err != nil {
				return cli.UsageError{Err: err}
			}
			changed, err := flags.settings.parse(cmd, a.Dirs.Home)
			if err != nil {
				return cli.UsageError{Err: err}
			}
			changed.Branch = flags.branch || flags.hasTask
			p, err := a.Plan(args[0], changed)
			if err != nil {
				return err
			}
			p.Ports = withPorts(p.Ports, ports)
			if flags.NoSetup {
				p.Setup = nil
			}
			if err := p.CheckPorts(); err != nil {
				return cli.UsageError{Err: err}
			}
			if err := p.SetCommand(args[1:], flags.appendArgs); err != nil {
				return cli.UsageError{Err: err}
			}
			flags.IsAgent = len(args) == 1 || flags.appendArgs || strings.HasPrefix(args[1], "-")
			if flags.hasTask {
				return a.StartTask(cmd.Context(), p, flags.Options, len(args) > 1 || hasSettings(cmd))
			}
			flags.IsLook = a.RespectTask(&p, flags.Name, len(args) > 1)
			if err := a.confirmInPlace(p, flags.Name); err != nil {
				return err
			}
			p.Files = append(p.Files, task.Briefing(p, false)...)
			return a.Launch(cmd.Context(), p, flags.Options)
		},
	}
	cmd.Flags().StringVar(&flags.Name, "name", "",
		"the sandbox's `NAME` (default: the profile's, with -2, -3... while that one runs)")
	cmd.Flags().BoolVar(&flags.branch, "branch", false, "work in a private checkout instead of your directory")
	cmd.Flags().BoolVar(&flags.NoSetup, "no-setup", false, "leave out the project's set-up")
	cmd.Flags().BoolVarP(&flags.Detach, "detach", "d", false, "print the sandbox's name and leave it running")
	cmd.Flags().StringArrayVarP(&flags.publish, "publish", "p", nil, "publish `[HOSTPORT:]PORT` on the host's loopback")
	cmd.Flags().BoolVar(&flags.appendArgs, "args", false,
		"add the words after -- to the profile's command instead of replacing it")
	cmd.Flags().StringVar(&flags.Task, "task", "",
		"give the agent `TEXT` (- for stdin) in the background, in a private checkout; "+
			"with a task's --name, follow it up")
	cmd.Flags().StringVar(&flags.timeoutText, "timeout", "", "end the task after `DURATION` (default: tasks.timeout)")
	flags.settings.addTo(cmd)
	return cmd
}

// hasSettings reports whether any flag changes what the sandbox is like.
func hasSettings(cmd *cobra.Command) (found bool) {
	neutral := []string{"name", "task", "timeout", "branch", "detach", "config", "no-project-config"}
	cmd.Flags().Visit(func(flag *pflag.Flag) { found = found || !slices.Contains(neutral, flag.Name) })
	return found
}

// oneNameThenCommand accepts one word before "--" and any number after it.
func oneNameThenCommand(kind, example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		before := cmd.ArgsLenAtDash()
		if before < 0 {
			before = len(args)
		}
		switch before {
		case 0:
			return fail.New("name a "+kind,
				fmt.Sprintf("for example: %s %s\nfor everything else: %[1]s --help", cmd.CommandPath(), example))
		case 1:
			return nil
		}
		return fail.New(fmt.Sprintf("unexpected %q after the %s", args[1], kind),
			fmt.Sprintf("put -- before a command: %s %s -- %s",
				cmd.CommandPath(), args[0], strings.Join(args[1:], " ")))
	}
}

// check also reads a task that is given on stdin.
func (f *launchFlags) check() (ports []plan.Port, err error) {
	if f.hasTask {
		if f.Task, err = cli.ReadText(f.Task, task.MaxText); err != nil {
			return nil, err
		}
		if err := task.CheckText(f.Task); err != nil {
			return nil, err
		}
	}
	if f.timeoutText != "" {
		if f.Timeout, err = parseTimeout(f.timeoutText); err != nil {
			return nil, err
		}
		if !f.hasTask || f.Timeout == 0 {
			return nil, fail.New("--timeout needs --task, and a time above zero",
				"for example: --task TEXT --timeout 2h")
		}
	}
	for _, text := range f.publish {
		port, err := plan.ParsePort(text)
		if err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	if f.Name == "" {
		return ports, nil
	}
	return ports, plan.CheckName("sandbox", f.Name)
}

// withPorts lets the command line move a port of the profile's, which another sandbox may be holding.
func withPorts(configured, given []plan.Port) []plan.Port {
	return append(slices.DeleteFunc(configured, func(c plan.Port) bool {
		return slices.ContainsFunc(given, func(g plan.Port) bool { return g.Inner == c.Inner || g.Host == c.Host })
	}), given...)
}
