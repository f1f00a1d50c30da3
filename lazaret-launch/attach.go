package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/launcher"
)

func attachCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attach [NAME]",
		Short: `Come back to a detached sandbox (Ctrl-\ detaches)`,
		Long: `Come back to a detached sandbox. Without a name: the only one, or the only one in this project.

Ctrl-\ detaches again. LAZARET_DETACH_KEY names another key, such as ctrl-], or none.`,
		Args:              operands(0, 1),
		ValidArgsFunction: completeFirst(a.runningNames),
		RunE: func(_ *cobra.Command, args []string) error {
			m, err := a.chooseSandbox(args)
			if err != nil {
				return err
			}
			key, err := client.ParseDetachKey(os.Getenv("LAZARET_DETACH_KEY"))
			if err != nil {
				return err
			}
			size := client.Standard().Size()
			if size == nil {
				return fail.New("attach needs a terminal",
					"to run a command without one: lazaret-launch exec "+m.Name+" -- command")
			}
			return launcher.Join(a.Dirs.Run, m.ID, clientkeeper.Request{Attach: size}, key)
		},
	}
}

func (a *app) chooseSandbox(args []string) (manifest.Manifest, error) {
	if len(args) == 1 {
		return a.names().Find(args[0])
	}
	all := slices.DeleteFunc(clientkeeper.Live(a.Dirs.Run), func(m manifest.Manifest) bool {
		return m.IsTrial || m.State != manifest.Running && m.State != manifest.Suspended
	})
	elsewhere := func(m manifest.Manifest) bool { return !a.names().RunsHere(m) }
	if here := slices.DeleteFunc(slices.Clone(all), elsewhere); len(here) > 0 {
		all = here
	}
	var names []string
	for _, m := range all {
		names = append(names, m.Name)
	}
	switch len(names) {
	case 0:
		return manifest.Manifest{}, fail.New("no sandbox is running", "start one with: lazaret-launch shell")
	case 1:
		return a.names().Find(names[0])
	}
	return manifest.Manifest{}, cli.UsageError{
		Err: fail.New("several sandboxes are running", "name one of: "+strings.Join(names, ", ")),
	}
}
