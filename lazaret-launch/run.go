package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/launcher"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/lazaret-launch/internal/stored"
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
		Args:              checkLaunchWords,
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.launch(cmd, args, flags) },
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

func (a *app) launch(cmd *cobra.Command, args []string, flags launchFlags) error {
	profile, words := args[0], args[1:]
	flags.hasTask = cmd.Flags().Changed("task")
	ports, err := flags.check()
	if err != nil {
		return cli.UsageError{Err: err}
	}
	changed, err := flags.settings.parse(cmd, a.Dirs.Home)
	if err != nil {
		return cli.UsageError{Err: err}
	}
	layers, err := a.Load(settings.AskOrRefuse)
	if err != nil {
		return err
	}
	earlier, isTaskName := a.TaskNamed(layers, profile, flags.Name)
	changed.Branch = flags.branch || flags.hasTask || isTaskName
	p, err := a.Plan(layers, profile, changed)
	if err != nil {
		return err
	}
	p.Ports = withPorts(p.Ports, ports)
	if err := p.CheckPorts(); err != nil {
		return cli.UsageError{Err: err}
	}
	if err := p.SetCommand(words, flags.appendArgs); err != nil {
		return cli.UsageError{Err: err}
	}
	flags.IsAgent = len(words) == 0 || flags.appendArgs || strings.HasPrefix(words[0], "-")
	if flags.hasTask {
		return a.StartTask(cmd.Context(), p, flags.Options, len(words) > 0 || hasSettings(cmd))
	}
	if isTaskName && !flags.branch {
		cli.Tell(earlier.Name + " is a task, so this runs in its private checkout, not on your own files")
	}
	flags.IsLook = isTaskName && (len(words) > 0 || earlier.Profile != profile || earlier.Job.IsActive())
	if err := a.confirmInPlace(p, cmp.Or(flags.Name, profile)); err != nil {
		return err
	}
	p.Files = append(p.Files, task.Briefing(p, false)...)
	return a.Launch(cmd.Context(), p, flags.Options)
}

// confirmInPlace asks before a name that has a private checkout is launched in the user's own directory,
// since a forgotten --branch would hand the agent their files.
func (a *app) confirmInPlace(p plan.Plan, name string) error {
	if p.Branch || !cli.CanAsk() {
		return nil
	}
	work, err := stored.At(a.Dirs.State, p.DataRoot, p.Project).Work(name)
	if err != nil || !work.Private {
		return nil //nolint:nilerr // the launch reports a store that cannot be read
	}
	if _, err := live.Find(a.Dirs.Run, name); err == nil {
		return nil // this launch gets another name, or is refused
	}
	cli.Tell(name + " last worked in a private checkout; without --branch it works on your own files")
	return fail.Hint(cli.Confirm(false, "Launch in place?", "nothing was launched"),
		"to go on in the private checkout, add --branch")
}

// hasSettings reports whether any flag changes what the sandbox is like.
func hasSettings(cmd *cobra.Command) (found bool) {
	neutral := []string{"name", "task", "timeout", "branch", "detach", "config", "no-project-config"}
	cmd.Flags().Visit(func(flag *pflag.Flag) { found = found || !slices.Contains(neutral, flag.Name) })
	return found
}

// checkLaunchWords knows that words after the profile are often meant for the agent.
func checkLaunchWords(cmd *cobra.Command, args []string) error {
	err := oneNameThenCommand("profile", "shell")(cmd, args)
	if err == nil || len(args) < 2 || cmd.ArgsLenAtDash() >= 0 {
		return err
	}
	asTask := fmt.Sprintf("%s %s --task 'TEXT'", cmd.CommandPath(), args[0])
	if cmd.Flags().Changed("task") {
		return fail.Hint(err, "put the whole task in quotes: "+asTask)
	}
	return fail.Hint(err, fail.HintOf(err)+"\nor give an agent a task: "+asTask)
}

const agentFlagHint = "an agent's own flags go after --, as in: " + program + " claude -- --resume"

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
			return nil, fail.Hint(err, fail.HintOf(err)+"\n"+agentFlagHint)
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
