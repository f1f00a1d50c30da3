package workspace

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/guard"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/lookout"
	"lazaret/policy/hide"
	"lazaret/policy/protect"
)

// hiding is the part of a Workspace that keeps the hidden files from the sandbox.
type hiding struct {
	index   index
	hidden  *hidden.Set
	lookout *lookout.Lookout // nil with a private checkout

	patrol     *guard.Patrol
	stopPatrol func() // nil until it runs
}

// findHidden gives a sandbox that is thrown away the project's memory too, but leaves no trace of it there.
func (w *Workspace) findHidden() (err error) {
	lasting := w.Plan
	lasting.DataRoot = cmp.Or(w.Lasting, w.Plan.DataRoot)
	if w.hidden, err = hidden.Find(lasting, w.index.has); err != nil || w.Purpose == plan.ForCache {
		return err
	}
	return w.hidden.Remember(w.Name)
}

// hiddenInCheckout lists what `hide` picks in a private checkout, or in the project. Likely secrets do not count:
// whatever is there was committed, named in `copy`, or made by the sandbox.
func (w *Workspace) hiddenInCheckout() ([]string, error) {
	if w.hidden.Rules.Hide.Empty() {
		return nil, nil
	}
	own, err := hidden.Open("", w.shadow.Files(), hide.Settings{Hide: w.Plan.Hide})
	if err == nil {
		err = own.Search(func(string) bool { return true })
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look for files to hide in the private checkout: %w", err)
	}
	inCheckout, _ := own.Names()
	inProject, _ := w.hidden.Names()
	return slices.Concat(inCheckout, inProject), nil
}

// postLookout watches the user's directory for what no mount covers, from before the command starts.
func (w *Workspace) postLookout(hosts []*hostgit.Repo) (err error) {
	if w.Plan.Branch {
		return nil
	}
	mounts := lookout.Mounts{
		Covered: slices.Concat(w.protection.Hidden, w.protection.Sockets), Held: w.protection.Held,
		Unseen: slices.Concat(w.coveredPaths(), protect.With(protect.Mask)),
	}
	w.patrol = w.guard.Patrol()
	if w.lookout, err = lookout.New(w.Plan.Project, w.hidden, mounts, w.patrol.Note); err != nil {
		return err
	}
	gitlinks := lookout.Gitlinks{
		List: func() ([]string, error) { return newIndex(context.Background(), w.Plan.Project, hosts).gitlinks() },
	}
	gitlinks.Held, _ = w.index.gitlinks() // Prepare has read it
	for _, tree := range workTrees(w.Plan.Project, hosts) {
		gitlinks.GitDirs = append(gitlinks.GitDirs, filepath.Dir(tree.index))
	}
	return cmp.Or(w.lookout.Begin(), w.lookout.WatchGitlinks(gitlinks))
}

// RaiseAlarms gives suspend each reason to suspend the sandbox, until Close. It returns at once.
func (w *Workspace) RaiseAlarms(suspend func(why string)) {
	if w.lookout != nil {
		w.lookout.Start(suspend)
		w.stopPatrol = w.patrol.Start(suspend)
	}
}

func (w *Workspace) dismissLookout() {
	_ = w.saver.Wait() // Ready has reported it
	if w.stopPatrol != nil {
		w.stopPatrol()
	}
	if w.lookout != nil {
		w.lookout.Close()
	}
}

// startSearchingObjects looks for the hidden files in git's objects while the sandbox boots.
func (w *Workspace) startSearchingObjects(ctx context.Context) {
	if w.shadow != nil && w.Purpose == plan.ForAgent {
		w.listing.Go(func() { w.inObjects = w.objectsNote(ctx) })
	}
}

// secretsNote names the likely secrets that were hidden from an in-place sandbox.
func (w *Workspace) secretsNote() []string {
	_, likely := w.hidden.Names()
	likely = slices.DeleteFunc(likely, func(name string) bool { return !slices.Contains(w.protection.Hidden, name) })
	if len(likely) == 0 {
		return nil
	}
	var patterns []string
	for _, name := range likely[:min(len(likely), maxNamed)] {
		patterns = append(patterns, strconv.Quote(hide.Literal(name)))
	}
	return []string{fmt.Sprintf("these look like secrets, so the sandbox finds them empty: %s\n"+
		"to let it read them, add this under [project] in lazaret.toml: reveal = [%s]",
		nameSome(likely), strings.Join(patterns, ", "))}
}
