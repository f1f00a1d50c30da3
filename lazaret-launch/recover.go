package main

import (
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
)

// recoverInterrupted lets any verb finish a merge or undo that was killed, or an exit scan that could not finish.
func (a *app) recoverInterrupted(cmd *cobra.Command) {
	if cmd.Hidden || cmd.Name() == "completion" || !a.mayBeInterrupted() {
		return
	}
	a.WithholdSecrets()
	scene := launchreview.Scene{Dirs: a.Dirs}
	answer, err := launchreview.Ask(launchreview.Question{Scene: scene, Topic: launchreview.AboutRecovery})
	if err == nil && !answer.ScanUnfinished {
		return
	}
	if err == nil { // only a keeper can read all of a project
		err = a.ClearUp(cmd.Context(), order.Rescan)
	}
	if err != nil {
		cli.Tell("WARNING: the check after an earlier sandbox is still NOT FINISHED: " + err.Error())
	}
	cli.TellAll(unread.Take(a.Dirs))
}

// mayBeInterrupted spares nearly every verb a second process.
func (a *app) mayBeInterrupted() bool {
	if stored.Unsettled(a.Dirs.State, time.Now()) {
		return true
	}
	transactions, _ := os.ReadDir(a.Dirs.Transactions()) // no directory, none
	scans, _ := os.ReadDir(a.Dirs.PendingScans())
	return len(transactions) > 0 || slices.ContainsFunc(scans, func(scan os.DirEntry) bool {
		_, err := manifest.Read(a.Dirs.Run, scan.Name())
		return err != nil // else its sandbox still runs
	})
}
