package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/settings"
)

// scene also withholds the secrets from the environment, since it reads the settings.
func (a *app) scene() (scene launchreview.Scene, err error) {
	l, err := a.Load(settings.UseLastTrusted)
	if err != nil {
		return scene, err
	}
	scene = launchreview.Scene{Dirs: a.Dirs, Project: l.Host.Project.Root}
	scene.Tests = launchreview.Tests{Command: l.Test(), ConfigFile: l.Named.Path,
		IgnoreProjectFile: a.IgnoreProjectFile}
	scene.DataRoot, err = l.DataRoot(a.Dirs)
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
		return a.becomeHelper(helper, launchreview.Verb{Scene: scene, Name: cmd.Name(), Flags: *flags}, operands)
	}
}

// askHere puts a question about the current project to lazaret-review.
func (a *app) askHere(question launchreview.Question) (answer launchreview.Answer, err error) {
	if question.Scene, err = a.scene(); err != nil {
		return answer, err
	}
	return launchreview.Ask(question)
}

// becomeHelper gives it verb, in JSON, as its first argument.
func (a *app) becomeHelper(name string, verb any, operands []string) error {
	encoded, err := json.Marshal(verb)
	if err != nil {
		return err
	}
	return become(a.Dirs, name, append([]string{string(encoded)}, operands...)...)
}

// become returns only if it fails. This package's tests replace it.
var become = child.Become
