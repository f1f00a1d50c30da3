package main

import (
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
	return a.becomeHelper(launchcontrol.Program, launchcontrol.Verb{
		Name: cmd.Name(), Flags: flags, Scene: scene, IsApart: a.ConfigFile != "",
		NoProject: clientkeeper.Failure(projectErr), NoSettings: clientkeeper.Failure(settingsErr),
	}, operands)
}
