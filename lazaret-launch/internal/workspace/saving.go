package workspace

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/guard"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/undo"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// saving is the part of an in-place Workspace that undo relies on.
type saving struct {
	saver     errgroup.Group
	project   undo.Project
	draft     *undo.Draft
	save      *undo.Save // nil until it is complete, and with a private checkout
	saveNotes []string
	bySetup   bool // the save is older than this sandbox
}

// beginSave lists the user's files.
func (w *Workspace) beginSave(ctx context.Context, hosts []*hostgit.Repo) (err error) {
	if w.project, err = userside.UndoProject(w.Dirs, w.Plan.DataRoot, w.Plan.Project, hosts); err != nil {
		return err
	}
	// A save that is newer than this launch is that of its set-up, which may have changed files since.
	if saves := w.project.Store.List(w.Name); len(saves) > 0 && w.isOwn(saves[0]) {
		w.bySetup = true
		w.save, err = w.project.Store.Read(saves[0].Number)
		return err
	}
	w.draft, err = w.project.Begin(ctx, w.Name, w.coveredPaths())
	return err
}

// shield returns what the save does not hold. The hidden files must have been found.
func (w *Workspace) shield() (shields undo.Shields, err error) {
	switch {
	case w.bySetup:
		shields = w.save.Shields
	case w.draft != nil:
		picked, likely := w.hidden.Names()
		names := slices.Concat(picked, likely)
		w.draft.Leave(hidden.SettingsOf(w.Plan), names, ledger.MountPoints(w.Dirs.State, w.Plan.Project))
		shields, err = w.draft.Shields()
	}
	if w.Purpose == plan.ForAgent {
		w.saveNotes = shields.Notes()
	}
	return shields, err
}

// finishSave copies the user's files while the sandbox boots.
func (w *Workspace) finishSave(ctx context.Context) {
	draft := w.draft
	if draft == nil {
		return
	}
	w.draft = nil // it holds all of git's listings
	w.saver.Go(func() (err error) {
		defer draft.Close()
		w.save, err = draft.Keep(ctx)
		if errors.Is(err, undo.ErrNothingAtStake) { // the user may be launching to free some space inside
			w.saveNotes = []string{"the disk is full, so undo will not know of this launch; no file is uncommitted"}
			return nil
		}
		return err
	})
}

func (w *Workspace) isOwn(save undo.Summary) bool {
	return !save.ByUndo && !w.Began.IsZero() && save.Time.After(w.Began) && save.Time.Before(time.Now())
}

// coveredPaths lists the places in the project where the sandbox sees something else.
func (w *Workspace) coveredPaths() []string {
	return plan.InWorkspace(slices.Concat(w.Plan.SandboxDirs, plan.Targets(w.Plan.Volumes)))
}

// filesChanged asks what diff will ask, so that the two agree. If it cannot tell, diff says why.
func (w *Workspace) filesChanged(scan guard.Report) bool {
	err := w.saver.Wait()
	if w.draft != nil { // the launch was refused
		w.draft.Close()
	}
	if err != nil || w.save == nil || !w.ran || w.Purpose != plan.ForAgent {
		return false
	}
	var paths []string
	if !scan.Untouched || w.bySetup || !w.project.StillAsSaved(w.save, w.protection.Fixed) { // else no walk is needed
		w.project.MountPoints = ledger.MountPoints(w.Dirs.State, w.Plan.Project)
		comparison, err := w.project.Compare(context.Background(), w.save)
		if err != nil {
			return true
		}
		defer comparison.Close()
		for _, d := range comparison.News() {
			paths = append(paths, d.Path)
		}
	}
	w.project.Store.NoteChanged(w.save, paths)
	return len(paths) > 0
}

// undoLines ends the closing lines of an in-place sandbox that changed files.
func (w *Workspace) undoLines(committed bool) []string {
	back := "`lazaret-launch undo " + w.Name + "` puts your files back as they were at the launch"
	switch {
	case committed:
		return []string{back}
	case w.shadow == nil:
		return []string{"files changed; `lazaret-launch diff " + w.Name + "` shows how", back}
	}
	return []string{"files changed, and nothing was committed; `lazaret-launch diff " + w.Name + "` shows how", back}
}
