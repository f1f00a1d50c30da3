package controlverb

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func (v view) ps(ctx context.Context, _ []string, flags launchcontrol.Flags) (err error) {
	var rows []overview.Row
	if flags.All {
		rows, err = v.allListings()
		cli.Warn(err)
	} else {
		rows = v.activeListings()
	}
	if flags.Here {
		root, err := v.Project()
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(l overview.Row) bool {
			of := outcome.Record{Project: l.Workspace, ProjectKey: l.Place.ProjectKey, DataRoot: l.Place.DataRoot}
			return l.Workspace != root || !v.IsHere(of)
		})
	}
	if flags.All || flags.JSON {
		cli.Warn(v.completeListings(ctx, rows))
	}
	if flags.JSON {
		return printJSON(rows)
	}
	for i := range rows {
		rows[i].Workspace = v.fromHome(rows[i].Workspace)
	}
	table := overview.Live(rows)
	if flags.All {
		table = overview.All(rows, screenWidth())
	}
	_, err = fmt.Print(table)
	return err
}

func (v view) fromHome(path string) string {
	if below, ok := strings.CutPrefix(path, v.Dirs.Home+"/"); ok {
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
