package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/config/project"
	"lazaret/lazaret-launch/internal/journal/unread"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/origin"
)

// locate finds the project around the current directory.
func (a *app) locate() (project.Located, error) {
	return project.Locate(".", a.dirs.State, func(dir string) (bool, error) {
		_, isTrusted, err := trust.Trusted(a.dirs.State).Get(filepath.Join(dir, config.ProjectFile))
		return isTrusted, err
	})
}

// announceProject tells of a repository that a sandbox made around the current directory.
// One that is the project has then been noticed, and counts as the user's.
func (a *app) announceProject() error {
	found, err := a.locate()
	if err != nil || found.Made == "" {
		return err
	}
	made := "the repository in " + found.Made + " appeared while a sandbox worked there"
	if found.Made != found.Root {
		cli.Tell(made + ", so the project is still " + found.Root + "\n" +
			"to make it a project of its own, with none of the rules around it: lazaret-launch trust --repository")
		return nil
	}
	cli.Tell(made + "; it is this launch's project")
	_, err = origin.Forget(a.dirs.State, filepath.Join(found.Made, ".git"))
	return err
}

// adoptRepository lets a repository that a sandbox made be the top of a project.
func (a *app) adoptRepository() error {
	found, err := a.locate()
	if err != nil {
		return err
	}
	if found.Made == "" {
		return fail.New("no sandbox made a repository here; the project is "+found.Root, "")
	}
	if _, err := origin.Forget(a.dirs.State, filepath.Join(found.Made, ".git")); err != nil {
		return err
	}
	cli.Tell(found.Made + " is now a project of its own; no lazaret.toml above it applies there")
	return nil
}

// recoverInterrupted lets any verb finish a merge or undo that was killed, or an exit scan that could not finish.
func (a *app) recoverInterrupted(cmd *cobra.Command) {
	if cmd.Hidden || cmd.Name() == "completion" || !a.mayBeInterrupted() {
		return
	}
	a.withholdSecrets()
	scene := launchreview.Scene{Dirs: a.dirs}
	answer, err := askReview(launchreview.Question{Scene: scene, Topic: launchreview.AboutRecovery})
	if err == nil && !answer.ScanUnfinished {
		return
	}
	if err == nil { // only a keeper can read all of a project
		err = a.clearUp(cmd.Context(), order.Rescan)
	}
	if err != nil {
		cli.Tell("WARNING: the check after an earlier sandbox is still NOT FINISHED: " + err.Error())
	}
	cli.TellAll(unread.Take(a.dirs))
}

// mayBeInterrupted spares nearly every verb a second process.
func (a *app) mayBeInterrupted() bool {
	if stored.Unsettled(a.dirs.State, time.Now()) {
		return true
	}
	transactions, _ := os.ReadDir(a.dirs.Transactions()) // no directory, none
	scans, _ := os.ReadDir(a.dirs.PendingScans())
	return len(transactions) > 0 || slices.ContainsFunc(scans, func(scan os.DirEntry) bool {
		_, err := manifest.Read(a.dirs.Run, scan.Name())
		return err != nil // else its sandbox still runs
	})
}
