package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/transcript"
)

func showCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show what a task was asked, did, said and cost, and whether its tests pass",
		Long: "Show a task's text and follow-ups, the agent's last word, the verdict of the project's tests,\n" +
			"its commits, files and risky paths, what it was refused, and its time, tokens and cost.",
		Args:              operands(1, 1),
		ValidArgsFunction: a.completeRecord,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.show(cmd.Context(), args[0], asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON object, with nothing shortened")
	return cmd
}

// lastLines is how much of a log stands for the last word of a program that is no agent.
const lastLines = 10

func (a *app) show(ctx context.Context, name string, asJSON bool) error {
	record, err := a.findRecord(name)
	if err != nil {
		return err
	}
	all, _ := a.allListings() // ps -a reports the others that cannot be read
	at := slices.IndexFunc(all, func(l listing) bool {
		return l.Name == name && l.Place.ProjectKey == record.ProjectKey
	})
	if at < 0 {
		return fail.New(name+" has just been discarded", "")
	}
	rows := all[at : at+1]
	warn(a.completeListings(ctx, rows))
	var work launchreview.Summary
	if rows[0].Commits != nil {
		scene := launchreview.Scene{Dirs: a.dirs, DataRoot: record.DataRoot, Project: rows[0].Workspace}
		answer, err := askReview(launchreview.Question{Scene: scene, Topic: launchreview.AboutSummary,
			Names: []string{name}})
		warn(err)
		work = answer.Summary
	}
	folder := record.Folder(a.dirs.State)
	var logEnd strings.Builder
	_ = (&transcript.Reader{Path: folder.LogPath(), Out: &logEnd, Tail: lastLines}).Print() // there need be none
	page := overview.NewPage(rows[0], record, work, strings.TrimSpace(logEnd.String()))
	if asJSON {
		err = printJSON(page)
	} else {
		page.Workspace = a.fromHome(page.Workspace)
		_, err = fmt.Print(page.Text(screenWidth()))
	}
	if err == nil && record.HasEnded() {
		a.markSeen(record)
	}
	return err
}

func printJSON[T overview.Page | []listing](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
