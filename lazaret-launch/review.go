package main

import (
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// scene also withholds the secrets from the environment, since it reads the settings.
func (a *app) scene() (scene launchreview.Scene, err error) {
	l, err := a.load(useLastTrusted)
	if err != nil {
		return scene, err
	}
	scene = launchreview.Scene{Dirs: a.dirs, Project: l.host.Project.Root}
	scene.Tests = launchreview.Tests{Command: l.Test(), ConfigFile: l.named.Path,
		IgnoreProjectFile: a.ignoreProjectFile}
	scene.DataRoot, err = l.DataRoot(a.dirs)
	return scene, err
}

// handOver returns the body of a verb that lazaret-review runs.
func (a *app) handOver(flags *launchreview.Flags) func(*cobra.Command, []string) error {
	return a.handTo(launchreview.Program, flags)
}

func (a *app) handTo(helper string, flags *launchreview.Flags) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, operands []string) error {
		scene, err := a.scene()
		if err != nil {
			return err
		}
		verb, err := json.Marshal(launchreview.Verb{Scene: scene, Name: cmd.Name(), Flags: *flags})
		if err != nil {
			return err
		}
		return become(a.dirs, helper, slices.Concat([]string{string(verb)}, operands)...)
	}
}

// askReview puts a question to lazaret-review. There may be part of an answer beside an error.
func askReview(question launchreview.Question) (launchreview.Answer, error) {
	d := question.Scene.Dirs
	answer, err := child.Ask[launchreview.Answer](d, launchreview.Program, launchreview.MaxFrame, question)
	if answer.Error != "" {
		err = fail.New(answer.Error, answer.Hint)
	}
	return answer, err
}

// askHere is askReview about the current project.
func (a *app) askHere(question launchreview.Question) (answer launchreview.Answer, err error) {
	if question.Scene, err = a.scene(); err != nil {
		return answer, err
	}
	return askReview(question)
}

// completeFrom completes a verb's first argument.
func (a *app) completeFrom(topic launchreview.Topic) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		answer, _ := a.askHere(launchreview.Question{Topic: topic}) // completion never fails
		return answer.Names, cobra.ShellCompDirectiveNoFileComp
	}
}

// become returns only if it fails. This package's tests replace it.
var become = child.Become
