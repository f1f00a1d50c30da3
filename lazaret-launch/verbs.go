package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/settings"
)

// verbGroups is in the order of --help. The man page and the completions find a group by the last word of its title.
var verbGroups = []struct {
	title string
	verbs []newVerb
}{
	{"Sandbox Commands:", []newVerb{
		runCommand, attachCommand, execCommand, cpCommand, portCommand, stopCommand, resumeCommand,
	}},
	{"Task Commands:", []newVerb{psCommand, showCommand, logsCommand, waitCommand, sendCommand, testCommand}},
	{"Review Commands:", []newVerb{
		diffCommand, mergeCommand, syncCommand, pushCommand, undoCommand, discardCommand, restoreCommand,
	}},
	{"Setup Commands:", []newVerb{
		initCommand, checkCommand, trustCommand, loginCommand, logoutCommand, buildCommand, editCommand, resetCommand,
		completionCommand,
	}},
	{"Oversight Commands:", []newVerb{logCommand, forgetCommand, doctorCommand}},
}

type newVerb func(*app) *cobra.Command

// firstVerbs could never be a profile's name on the command line. Every other verb gives way to a profile.
var firstVerbs = strings.Fields(`run ps attach exec port stop resume diff merge discard check trust init build reset
	forget log doctor completion help`)

// otherWords are what other tools call a verb.
var otherWords = map[string]string{
	"ls": "ps", "list": "ps", "status": "ps", "rm": "discard", "remove": "discard", "delete": "discard",
	"kill": "stop", "start": "run", "copy": "cp", "tasks": "ps", "task": "PROFILE --task TEXT", "version": "--version",
}

func (a *app) addVerbs(root *cobra.Command) {
	cobra.EnableCommandSorting = false
	for _, group := range verbGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, makeVerb := range group.verbs {
			verb := makeVerb(a)
			verb.GroupID = group.title
			root.AddCommand(verb)
		}
		root.SetHelpCommandGroupID(group.title)
	}
}

// readAsLaunch tries the command line as a launch, before cobra takes its first word for a verb or its -v for
// --version. If it launches a profile that is named like a later verb, that verb is taken out of root.
func readAsLaunch(root *cobra.Command, args []string) error {
	verb, _, err := root.Find(args)
	isLater := verb != root && !slices.Contains(firstVerbs, verb.Name())
	if err != nil || verb != root && verb.Name() != "run" && !isLater {
		return nil //nolint:nilerr // cobra will say the same
	}
	trial := &app{}
	launch := launchCommand(trial, "")
	trial.addGlobalFlags(launch)
	volume := launch.Flags().StringP("volume", "v", "", "")
	launch.SetErr(io.Discard)
	err = launch.ParseFlags(args)
	if strings.ContainsAny(*volume, ":/") && !isLater {
		return fail.New("there is no -v or --volume for mounts",
			"use: --mount "+*volume+"\nit is read-only unless it ends in :rw")
	}
	if err == nil && isLater && launch.Args(launch, launch.Flags().Args()) == nil && trial.mayHaveProfile(verb.Name()) {
		root.RemoveCommand(verb)
	}
	return nil
}

// mayHaveProfile does not read a --config that is a pipe, which the launch could then not read again.
func (a *app) mayHaveProfile(name string) bool {
	if info, err := os.Stat(a.ConfigFile); err == nil && !info.Mode().IsRegular() {
		return true
	}
	var err error
	if a.Dirs, err = dirs.Find(); err != nil {
		return false
	}
	return slices.Contains(a.Profiles(), name)
}

// blameMistypedVerb replaces the error of a launch whose profile is more likely a verb.
func (a *app) blameMistypedVerb(root *cobra.Command, err error) error {
	words := root.Flags().Args()
	if _, ran := errors.AsType[cli.ExitStatus](err); ran || len(words) == 0 || root.ArgsLenAtDash() == 0 {
		return err
	}
	word := words[0]
	verb := nearestVerb(root, word)
	hasOperands := len(words) > 1 && root.ArgsLenAtDash() != 1
	_, isUsage := errors.AsType[cli.UsageError](err)
	if verb == "" && !hasOperands || a.mayHaveProfile(word) {
		return err
	}
	if _, loadErr := a.Load(settings.UseLastTrusted); loadErr != nil { // the profile may be in the file that is broken
		return err
	}
	hint := "the profiles are: " + strings.Join(a.Profiles(), ", ") +
		"\nthe verbs are listed by: " + program + " --help"
	if verb != "" {
		hint = "did you mean: " + program + " " + verb + "\n" + hint
	}
	if !isUsage && !strings.Contains(err.Error(), word) { // such as a project file that is not trusted yet
		return fail.Hint(err, strings.TrimSpace(fail.HintOf(err)+"\nor did you mean: "+program+" "+verb))
	}
	if err = fail.New("there is no verb or profile "+escape.Quote(word), hint); isUsage {
		return cli.UsageError{Err: err}
	}
	return err
}

func nearestVerb(root *cobra.Command, word string) string {
	word = strings.ToLower(word)
	nearest, best := otherWords[word], 2
	if nearest != "" {
		return nearest
	}
	if len(word) > 5 {
		best = 3
	}
	for _, verb := range root.Commands() {
		distance := levenshtein.Distance(word, verb.Name(), nil)
		if distance == 2 && sameLetters(word, verb.Name()) {
			distance = 1
		}
		if !verb.Hidden && distance < best {
			nearest, best = verb.Name(), distance
		}
	}
	return nearest
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
