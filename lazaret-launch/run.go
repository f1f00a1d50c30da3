package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/setup"
	"lazaret/lazaret-launch/internal/task"
	"lazaret/lazaret-launch/internal/terminal"
)

func runCommand(a *app) *cobra.Command {
	cmd := launchCommand(a, "run [flags] <profile> [-- command...]")
	cmd.Short = "Launch a profile, even one that is named like a verb"
	return cmd
}

type launchFlags struct {
	name                       string
	branch, detach, appendArgs bool
	noSetup                    bool
	publish                    []string
	settings                   settingFlags
	task                       string
	hasTask, isLook            bool
	timeoutText                string
	timeout                    time.Duration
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
			settings, err := flags.settings.parse(cmd, a.dirs.Home)
			if err != nil {
				return cli.UsageError{Err: err}
			}
			settings.Branch = flags.branch || flags.hasTask
			p, err := a.plan(args[0], settings)
			if err != nil {
				return err
			}
			p.Ports = withPorts(p.Ports, ports)
			if flags.noSetup {
				p.Setup = nil
			}
			if err := p.CheckPorts(); err != nil {
				return cli.UsageError{Err: err}
			}
			if err := p.SetCommand(args[1:], flags.appendArgs); err != nil {
				return cli.UsageError{Err: err}
			}
			if len(args) == 1 || flags.appendArgs || strings.HasPrefix(args[1], "-") { // it is the agent that starts
				if err := a.offerLogin(cmd.Context(), p); err != nil {
					return err
				}
			}
			if flags.hasTask {
				return a.startTask(cmd.Context(), p, flags, len(args) > 1 || hasSettings(cmd))
			}
			flags.isLook = a.respectTask(&p, flags.name, len(args) > 1)
			if err := a.confirmInPlace(p, flags.name); err != nil {
				return err
			}
			p.Files = append(p.Files, task.Briefing(p, false)...)
			return a.launch(cmd.Context(), p, flags)
		},
	}
	cmd.Flags().StringVar(&flags.name, "name", "",
		"the sandbox's `NAME` (default: the profile's, with -2, -3... while that one runs)")
	cmd.Flags().BoolVar(&flags.branch, "branch", false, "work in a private checkout instead of your directory")
	cmd.Flags().BoolVar(&flags.noSetup, "no-setup", false, "leave out the project's set-up")
	cmd.Flags().BoolVarP(&flags.detach, "detach", "d", false, "print the sandbox's name and leave it running")
	cmd.Flags().StringArrayVarP(&flags.publish, "publish", "p", nil, "publish `[HOSTPORT:]PORT` on the host's loopback")
	cmd.Flags().BoolVar(&flags.appendArgs, "args", false,
		"add the words after -- to the profile's command instead of replacing it")
	cmd.Flags().StringVar(&flags.task, "task", "",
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
		if f.task, err = readText(f.task, task.MaxText); err != nil {
			return nil, err
		}
		if err := task.CheckText(f.task); err != nil {
			return nil, err
		}
	}
	if f.timeoutText != "" {
		if f.timeout, err = parseTimeout(f.timeoutText); err != nil {
			return nil, err
		}
		if !f.hasTask || f.timeout == 0 {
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
	if f.name == "" {
		return ports, nil
	}
	return ports, plan.CheckName("sandbox", f.name)
}

// withPorts lets the command line move a port of the profile's, which another sandbox may be holding.
func withPorts(configured, given []plan.Port) []plan.Port {
	return append(slices.DeleteFunc(configured, func(c plan.Port) bool {
		return slices.ContainsFunc(given, func(g plan.Port) bool { return g.Inner == c.Inner || g.Host == c.Host })
	}), given...)
}

// resolve finds or makes the images that p needs, and says what the user should know before a launch.
func (a *app) resolve(ctx context.Context, p plan.Plan) (order.Order, error) {
	if err := a.attachLogin(ctx, &p); err != nil {
		return order.Order{}, err
	}
	config.CoverHostVenv(&p)
	a.trace("plan made")
	if !utf8.ValidString(p.Project + p.Subdir) {
		return order.Order{}, fail.New("the path of "+p.Project+" is not valid UTF-8", "rename the folder")
	}
	o, err := a.newOrder(ctx, order.Foreground, p)
	if err != nil {
		return o, err
	}
	for _, line := range unread.Take(a.dirs) {
		cli.Tell(line)
	}
	if o.Tools.Root {
		cli.Tell("warning: running as root, so an escape from gVisor would be root too; an ordinary user is safer")
	}
	for _, warning := range p.Warnings {
		cli.Tell("warning: " + warning)
	}
	if err := a.resolveImage(ctx, &o); err != nil {
		return o, err
	}
	if o.Services, err = a.resolveServices(ctx, o); err != nil {
		return o, err
	}
	return o, nil
}

func (a *app) launch(ctx context.Context, p plan.Plan, flags launchFlags) error {
	detachKey, err := terminal.ParseDetachKey(os.Getenv("LAZARET_DETACH_KEY"))
	if err != nil {
		return err
	}
	o, err := a.resolve(ctx, p)
	if err != nil {
		return err
	}
	if flags.noSetup { // an image can bring commands of its own
		o.Plan.Setup = nil
	}
	size := client.Standard().Size()
	if flags.detach {
		if o.Task = order.Background; size == nil {
			size = client.DefaultSize()
		}
	}
	o.Name, o.Command = flags.name, newCommand(o.Plan.Command, size)
	o.Plan.Command, o.Look = nil, flags.isLook
	return setup.Launch(ctx, o, cli.Tell, func(o order.Order) error { return a.attend(ctx, o, detachKey) })
}

// attend has a keeper carry out the order, and relays the terminal.
func (a *app) attend(ctx context.Context, o order.Order, detachKey *terminal.DetachKey) error {
	process, err := a.startKeeper(ctx, o)
	if err != nil {
		return err
	}
	s := &client.Session{Keeper: process.Client, Owner: true, DetachKey: detachKey}
	takeBack := lendProcess(s)
	status, err := s.Run()
	a.trace("launcher done")
	if errors.Is(err, client.ErrKeeperLost) {
		defer takeBack() // a terminal that is closed now must not stop the clearing up
		return errors.Join(fmt.Errorf("%w%s", err, process.LastWords()), a.reap(ctx))
	}
	takeBack()
	switch {
	case errors.As(err, new(clientkeeper.SetupDue)):
	case err != nil && s.Name() == "":
		return a.explain(ctx, err)
	case err == nil && o.Task == order.Background && s.Name() != "":
		_, err = fmt.Println(s.Name())
	}
	return asExit(status, err)
}

// asExit gives main a command's status, unless Lazaret itself has failed.
func asExit(status int, err error) error {
	if err != nil || status == 0 {
		return err
	}
	return cli.ExitStatus(status)
}

// newCommand adds the only host variables that enter a sandbox unasked: the terminal's, the locale and the time zone.
func newCommand(argv []string, size *clientkeeper.Size) clientkeeper.Command {
	command := clientkeeper.Command{Terminal: size}
	for _, arg := range argv {
		command.Argv = append(command.Argv, []byte(arg))
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		general := []string{"TERM", "COLORTERM", "LANG", "LANGUAGE", "TZ"}
		if slices.Contains(general, name) || slices.Contains(localeCategories, name) {
			command.Env = append(command.Env, entry)
		}
	}
	command.Terminfo = terminal.Terminfo(os.Getenv("TERM"))
	return command
}

var localeCategories = []string{
	"LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES",
	"LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME",
}
