package main

import (
	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/launcher"
)

func editCommand(a *app) *cobra.Command {
	var changes settingFlags
	cmd := &cobra.Command{
		Use:   "edit [flags] <profile> [-- command...]",
		Short: "Install tools or change settings for all of a profile's sandboxes",
		Long: "Open a shell, or run a command, in a sandbox that has no project. What it changes in the profile's\n" +
			"persistent_dirs is there in every project, from each sandbox's next launch.",
		Args:              oneNameThenCommand("profile", "shell"),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags, err := changes.parse(cmd, a.Dirs.Home)
			if err != nil {
				return cli.UsageError{Err: err}
			}
			flags.SharedState = true
			p, err := a.PlanAlone(args[0], flags)
			if err != nil {
				return err
			}
			if err := checkEditable(p); err != nil {
				return err
			}
			p.Command = bestShell()
			if err := p.SetCommand(args[1:], false); err != nil {
				return cli.UsageError{Err: err}
			}
			return a.Launch(cmd.Context(), p, launcher.Options{Name: plan.SuffixedName(p.Profile, "-edit")})
		},
	}
	changes.addTo(cmd)
	_ = cmd.Flags().MarkHidden("shared-state") // it is always so
	return cmd
}

func checkEditable(p plan.Plan) error {
	switch {
	case len(p.Persistent) == 0:
		return fail.New("the profile "+p.Profile+" has no persistent_dirs, so nothing would be kept",
			`list some under [profiles.`+p.Profile+`], such as persistent_dirs = ["/root"]`)
	case p.Scope == plan.ScopeProject:
		return fail.New(`the profile `+p.Profile+` has scope = "project", so it has no layer that projects share`,
			"launch it in the project, and make the change there")
	}
	return nil
}

func bestShell() []string {
	return []string{"/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"}
}
