package main

import (
	"cmp"
	"encoding/json"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/launchdoctor"
)

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, start a trial sandbox, and say how to fix what is wrong",
		Args:  operands(0, 0),
		RunE: func(*cobra.Command, []string) error {
			a.WithholdSecrets()
			dataRoot, _ := a.DataRoot() // check reports a mistake in the configuration
			visit, err := json.Marshal(launchdoctor.Visit{Dirs: a.Dirs, DataRoot: cmp.Or(dataRoot, a.Dirs.Data)})
			if err != nil {
				return err
			}
			return child.Become(a.Dirs, launchdoctor.Program, string(visit))
		},
	}
}
