package main

import "github.com/spf13/cobra"

func trustCommand(a *app) *cobra.Command {
	var yes, revoke, repository bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review the project's lazaret.toml and let it apply",
		Long: "A project's lazaret.toml can mount host paths, read host variables and allow host commands, " +
			"and a sandbox can\n" +
			"write it. So it applies only once you have trusted these exact bytes at this path. " +
			"The same goes for the\n" +
			"Dockerfile, devcontainer.json and compose files that its [project] section names, and the files\n" +
			"that those name.",
		Args: operands(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if repository {
				return a.AdoptRepository()
			}
			if revoke {
				return a.RevokeTrust()
			}
			return a.GrantTrust(yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "trust it without asking")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "withdraw the trust")
	cmd.Flags().BoolVar(&repository, "repository", false, "make the repository that a sandbox made here a project")
	cmd.MarkFlagsMutuallyExclusive("yes", "revoke")
	cmd.MarkFlagsMutuallyExclusive("repository", "revoke")
	return cmd
}
