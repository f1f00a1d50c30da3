package main

import (
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// control has lazaret-control run the verb. A mistake in the settings stops none of those.
func (a *app) control(cmd *cobra.Command, operands []string, flags launchcontrol.Flags) error {
	scene, settingsErr := a.scene()
	var projectErr error
	if settingsErr != nil {
		scene = launchreview.Scene{Dirs: a.Dirs}
		scene.Project, projectErr = a.Project()
	}
	verb, err := json.Marshal(launchcontrol.Verb{
		Name: cmd.Name(), Flags: flags, Scene: scene, IsApart: a.ConfigFile != "",
		NoProject: clientkeeper.Failure(projectErr), NoSettings: clientkeeper.Failure(settingsErr),
	})
	if err != nil {
		return err
	}
	return become(a.Dirs, launchcontrol.Program, slices.Concat([]string{string(verb)}, operands)...)
}
