package controlverb

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/transcript"
)

// lastLines is how much of a log stands for the last word of a program that is no agent.
const lastLines = 10

func (v view) show(ctx context.Context, names []string, flags launchcontrol.Flags) error {
	name := names[0]
	record, err := v.FindRecord(name)
	if err != nil {
		return err
	}
	all, _ := v.allListings() // ps -a reports the others that cannot be read
	at := slices.IndexFunc(all, func(l overview.Row) bool {
		return l.Name == name && l.Place.ProjectKey == record.ProjectKey
	})
	if at < 0 {
		return fail.New(name+" has just been discarded", "")
	}
	rows := all[at : at+1]
	cli.Warn(v.completeListings(ctx, rows))
	var work launchreview.Summary
	if rows[0].Commits != nil {
		scene := launchreview.Scene{Dirs: v.Dirs, DataRoot: record.DataRoot, Project: rows[0].Workspace}
		answer, err := launchreview.Ask(launchreview.Question{Scene: scene, Topic: launchreview.AboutSummary,
			Names: []string{name}})
		cli.Warn(err)
		work = answer.Summary
	}
	folder := record.Folder(v.Dirs.State)
	var logEnd strings.Builder
	_ = (&transcript.Reader{Path: folder.LogPath(), Out: &logEnd, Tail: lastLines}).Print() // there need be none
	page := overview.NewPage(rows[0], record, work, strings.TrimSpace(logEnd.String()))
	if flags.JSON {
		err = printJSON(page)
	} else {
		page.Workspace = v.fromHome(page.Workspace)
		_, err = fmt.Print(page.Text(screenWidth()))
	}
	if err == nil && record.HasEnded() {
		v.markSeen(record)
	}
	return err
}

func printJSON[T overview.Page | []overview.Row](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
