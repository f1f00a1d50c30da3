package main

import (
	"strings"

	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func cpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cp SOURCE TARGET",
		Short: "Copy a file or directory into or out of a sandbox",
		Long: `Copy a file or directory into or out of a sandbox. One side is NAME:PATH, and a relative PATH starts
at the project's top. Of a sandbox that has ended, its private checkout and its sandbox_dirs can be reached.

What comes out is the sandbox's work: git directories and symlinks that lead elsewhere are left out, and no directory
is copied over one that exists.`,
		Example: "  lazaret-launch cp notes.md claude:docs/\n  lazaret-launch cp claude:/tmp/report.html .",
		Args:    operands(2, 2),
		ValidArgsFunction: func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			var sides []string
			for _, name := range a.runningNames() {
				if strings.HasPrefix(name, typed) {
					sides = append(sides, name+":")
				}
			}
			return sides, cobra.ShellCompDirectiveNoSpace
		},
		RunE: a.handTo(launchreview.CopyProgram, &launchreview.Flags{}),
	}
}
