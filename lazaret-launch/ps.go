package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/overview"
)

type psFlags struct{ all, here, asJSON bool }

func psCommand(a *app) *cobra.Command {
	var flags psFlags
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "List running sandboxes and queued tasks; with -a, ended ones too",
		Long: "List running sandboxes and queued tasks. With -a, list those that have ended too, in every project,\n" +
			"until they are discarded, with what came of each: passed, tests failed, conflicts, no changes and so on.",
		Args:              operands(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return a.ps(cmd.Context(), flags) },
	}
	cmd.Flags().BoolVarP(&flags.all, "all", "a", false, "list ended sandboxes too")
	cmd.Flags().BoolVar(&flags.here, "here", false, "list only this project's")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print a JSON array")
	return cmd
}

func warn(err error) {
	if err != nil {
		cli.Tell("warning: " + err.Error())
	}
}

func (a *app) ps(ctx context.Context, flags psFlags) (err error) {
	if !flags.asJSON {
		warn(a.catchUp(ctx))
	} else if flags.all && keepers.AnyDead(a.dirs) { // closing lines stay for a human
		warn(a.reap(ctx))
	}
	var rows []listing
	if flags.all {
		rows, err = a.allListings()
		warn(err)
	} else {
		rows = a.activeListings()
	}
	if flags.here {
		root, err := a.project()
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(l listing) bool {
			of := outcome.Record{Project: l.Workspace, ProjectKey: l.Place.ProjectKey, DataRoot: l.Place.DataRoot}
			return l.Workspace != root || !a.isHere(of)
		})
	}
	if flags.all || flags.asJSON {
		warn(a.completeListings(ctx, rows))
	}
	if flags.asJSON {
		return printJSON(rows)
	}
	for i := range rows {
		rows[i].Workspace = a.fromHome(rows[i].Workspace)
	}
	table := overview.Live(rows)
	if flags.all {
		table = overview.All(rows, screenWidth())
	}
	_, err = fmt.Print(table)
	return err
}

func (a *app) fromHome(path string) string {
	if below, ok := strings.CutPrefix(path, a.dirs.Home+"/"); ok {
		return "~/" + below
	}
	return path
}

// screenWidth is 80 where there is no terminal.
func screenWidth() int {
	const least, usual = 40, 80
	if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		return max(columns, least)
	}
	return usual
}
