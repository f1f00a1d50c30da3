// Lazaret-launch starts and manages sandboxes.
//
// It trusts the user's configuration, a project's lazaret.toml once the user has trusted those bytes, and Podman. It
// holds the profile's secrets on their way to the keeper. It runs with all of the user's rights, so its loss would
// cost everything. It never runs a command that a sandbox chose. The programs that it starts are in cmd/.
//
//go:debug updatemaxprocs=0
package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/secretenv"
	"lazaret/internal/state/dirs"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/launcher"
	"lazaret/lazaret-launch/internal/naming"
	"lazaret/lazaret-launch/internal/trace"
)

const program = cli.Program

// app is what the verbs of one command line share.
type app struct {
	launcher.Launcher
	lookup *naming.Names // see names
}

// names must not be called before the flags have been read.
func (a *app) names() *naming.Names {
	if a.lookup == nil {
		a.lookup = &naming.Names{Dirs: a.Dirs, Project: a.Project, DataRoot: a.DataRoot, IsApart: a.ConfigFile != ""}
	}
	return a.lookup
}

func main() {
	if err := secretenv.Conceal(); err != nil {
		cli.Exit(err)
	}
	if helper.IsMeant() {
		helper.Main(program, func([]string) error { return runErrand() })
	}
	cli.Exit(runVerb(os.Args[1:]))
}

func runVerb(args []string) error {
	a := &app{Launcher: launcher.Launcher{Clock: trace.Start()}}
	root := a.rootCommand()
	root.SetArgs(args)
	if err := readAsLaunch(root, args); err != nil {
		return cli.UsageError{Err: err}
	}
	// Cobra gives its own complaints no type. They all come before this hook.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		parsed = true
		if a.Dirs, err = dirs.Find(); err != nil {
			return err
		}
		if err := a.Distrust(); err != nil {
			return err
		}
		a.recoverInterrupted(cmd)
		return nil
	}
	cmd, err := root.ExecuteC()
	if err != nil && !parsed {
		err = cli.UsageError{Err: err}
	}
	if err != nil && cmd == root {
		err = a.blameMistypedVerb(root, err)
	}
	if _, ok := errors.AsType[cli.UsageError](err); ok && fail.HintOf(err) == "" {
		hint := "see: " + cmd.CommandPath() + " --help"
		if _, isUnknown := errors.AsType[*pflag.NotExistError](err); isUnknown && (cmd == root || cmd.Name() == "run") {
			hint += "\n" + agentFlagHint
		}
		err = fail.Hint(err, hint)
	}
	return err
}

func (a *app) rootCommand() *cobra.Command {
	root := launchCommand(a, program+" [flags] <profile> [-- command...]")
	root.Short = "Run an AI coding agent, or a shell, in a gVisor sandbox"
	root.Long = `Run an AI coding agent, or a shell, in a gVisor sandbox.

The sandbox has this project, working git and tools that persist. It cannot reach
your LAN or your other files. For more it must ask: run lazaret-approve in a second
terminal to answer.`
	root.Example = `  lazaret-launch shell                 a shell, with the host's own programs
  lazaret-launch claude                an agent; also codex, gemini, opencode, copilot
  lazaret-launch claude --task TEXT    in a private checkout, in the background
  lazaret-launch claude -- --resume    with a further argument for the agent
  lazaret-launch shell -- make test    one command`
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Long(), true, true
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	a.addGlobalFlags(root)
	root.CompletionOptions.DisableDefaultCmd = true
	a.addVerbs(root)
	return root
}

func (a *app) addGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.ConfigFile, "config", "", "read `FILE` as the highest configuration layer")
	flags.BoolVar(&a.IgnoreProjectFile, "no-project-config", false, "leave out the project's lazaret.toml")
}

// operands counts a verb's arguments, and shows its usage if there are too few or too many.
func operands(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch usage := "usage: " + program + " " + cmd.Use; {
		case len(args) < least:
			return fail.New("an argument is missing", usage)
		case len(args) > most:
			return fail.New("unexpected "+escape.Quote(args[most]), usage)
		}
		return nil
	}
}
