package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchdoctor"
)

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, start a trial sandbox, and say how to fix what is wrong",
		Args:  operands(0, 0),
		RunE: func(*cobra.Command, []string) error {
			dataRoot, _ := a.DataRoot() // this withholds the secrets too; check reports a mistake in the settings
			visit := launchdoctor.Visit{Dirs: a.Dirs, DataRoot: cmp.Or(dataRoot, a.Dirs.Data)}
			return a.becomeHelper(launchdoctor.Program, visit, nil)
		},
	}
}
