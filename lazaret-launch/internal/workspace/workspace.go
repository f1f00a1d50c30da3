// Package workspace is all of /workspace for one sandbox: the user's directory under guard, or a private checkout,
// and the private git directory of either. It puts packages shadow and guard in the order of a launch.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/workspace/guard"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
	"lazaret/policy/gitconfig"
)

// storeWait is how long a launch waits for a diff, merge or discard of the same name.
const storeWait = 30 * time.Second

// Workspace lives from before the sandbox boots until it is dead. Call Prepare, Ready, Watch, Finish and Close in
// that order; any but Close may be left out.
type Workspace struct {
	keeperwork.Launch
	guarding
	hiding
	saving
	store  *shadow.Store
	shadow *shadow.Shadow // nil if the project is no repository

	planningPush sync.Mutex // one at a time, so that a sandbox cannot multiply the memory that it takes

	watcher      *shadow.Watcher
	claiming     errgroup.Group
	watching     sync.WaitGroup
	stopWatching context.CancelFunc
	ran, lastRun bool // the command started; the last import was made
}

// Layout is what the sandbox is given.
type Layout struct {
	shadow.Layout
	Generated map[string]string // read-only files, by their path inside
	Branch    string            // the agent's, or ""
}

// Prepare returns the mounts. What may overlap the boot goes on in the background, until Ready.
func (w *Workspace) Prepare(ctx context.Context) (Layout, error) {
	hosts, err := userside.Hosts(ctx, w.Dirs, w.Plan.Project)
	if err != nil {
		return Layout{}, err
	}
	if err := w.check(hosts); err != nil {
		return Layout{}, err
	}
	var protection guard.Protection
	var group errgroup.Group
	group.Go(func() (err error) {
		protection, err = w.protect(ctx, hosts)
		return err
	})
	if len(hosts) > 0 {
		group.Go(func() error { return w.startShadow(ctx, hosts) })
	}
	if err := group.Wait(); err != nil {
		return Layout{}, err
	}
	layout := Layout{Generated: protection.Files}
	files := plan.Mount{Source: w.Plan.Project, Target: plan.Workspace}
	if w.Plan.Branch {
		files.Source, files.Alone = w.shadow.Files(), true
		if err := w.prepareCheckout(); err != nil {
			return layout, err
		}
		if err := w.completeCheckout(&protection); err != nil {
			return layout, err
		}
	}
	if w.shadow != nil {
		if layout.Layout, err = w.shadow.Layout(slices.Concat(protection.Fixed, w.Made)); err != nil {
			return layout, err
		}
		if w.Purpose != plan.ForAgent {
			if err := w.shadow.UnlinkConfig(); err != nil {
				return layout, err
			}
		}
		if err := w.addWorktrees(ctx, protection.Worktrees, &layout); err != nil {
			return layout, err
		}
		layout.Branch = shadow.Display(w.shadow.Names().Branch())
		if w.sharesWork() {
			w.claiming.Go(func() error { return w.shadow.Claim(ctx) })
		}
	}
	w.protection = protection
	w.finishSave(ctx)
	w.saver.Go(func() error { return w.postLookout(hosts) })
	w.startSearchingObjects(ctx)
	layout.Mounts = slices.Concat([]plan.Mount{files}, protection.Mounts, layout.Mounts)
	return layout, nil
}

func (w *Workspace) check(hosts []*hostgit.Repo) error {
	if w.Plan.Branch && len(hosts) == 0 {
		return fail.New("a private checkout needs a git repository, and "+w.Plan.Project+" is none",
			"run `git init` and commit, or launch in place")
	}
	info, err := os.Lstat(filepath.Join(w.Plan.Project, ".git"))
	if err == nil && info.Mode()&os.ModeSymlink != 0 && !w.Plan.Branch {
		return fail.New("the project's .git is a symlink, which the sandbox could replace",
			"use --branch, or make .git a file that holds `gitdir: ` and the path")
	}
	return nil
}

func (w *Workspace) startShadow(ctx context.Context, hosts []*hostgit.Repo) (err error) {
	if w.store, err = shadow.Take(w.Plan.DataRoot, w.Plan.Project, w.Name, storeWait); err != nil {
		return err
	}
	mode := shadow.InPlace
	if w.Plan.Branch {
		mode = shadow.Checkout
	}
	earlier := w.store.Works[mode]
	if earlier == nil && w.Plan.Branch {
		w.aimAtCommit(hosts)
	}
	if w.shadow, err = shadow.Start(ctx, w.store, mode, w.Plan.Profile, hosts); err != nil {
		return err
	}
	bySetup := earlier != nil && !w.Began.IsZero() && earlier.Since.After(w.Began)
	w.isNewCheckout = earlier == nil || bySetup
	if bySetup || earlier != nil && w.Purpose == plan.ForSetup {
		_ = w.shadow.Notes() // the other sandbox of this launch says what there is to say
	}
	w.watcher, err = w.shadow.Watch()
	return err
}

// aimAtCommit has a new checkout start from the commit that was asked for.
func (w *Workspace) aimAtCommit(hosts []*hostgit.Repo) {
	hosts[0].Head = cmp.Or(w.Commit, hosts[0].Head)
	for _, host := range hosts {
		if w.IsAgents { // its attributes would choose what runs on the host
			host.Git = host.WithoutFilters(gitconfig.FilterNames(host.Config))
		}
	}
}

// prepareCheckout makes in a private checkout the directory where the command starts, which may hold no tracked file.
func (w *Workspace) prepareCheckout() error {
	tree, err := hostiledir.Open(w.shadow.Files())
	if err != nil {
		return err
	}
	defer tree.Release()
	_ = tree.MkdirAll(path.Clean(w.Plan.Subdir), 0o755) // if the agent has put a file there, the start says so
	return tree.MakeDir(".git")
}

// Ready returns once the command may start, with the lines that the user should see before it does.
func (w *Workspace) Ready(ctx context.Context, inside []string) ([]string, error) {
	if err := w.saver.Wait(); err != nil {
		return w.saveNotes, err
	}
	lines, err := w.catchUp(ctx, inside)
	lines = append(lines, w.saveNotes...)
	if err != nil {
		return lines, err
	}
	more, err := w.readyInside(ctx, inside)
	return append(lines, more...), err
}

func (w *Workspace) catchUp(ctx context.Context, inside []string) ([]string, error) {
	if !w.sharesWork() {
		return nil, nil
	}
	if err := w.claiming.Wait(); err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot write refs/lazaret/ in your repository: %w", err),
			"check that it is writable, and that no git command which was killed has left a .lock file in it")
	}
	err := w.shadow.CatchUp(ctx, inside)
	return w.shadow.Notes(), err
}

// sharesWork reports whether the sandbox's commits go to the user's repository.
func (w *Workspace) sharesWork() bool { return w.shadow != nil && w.Purpose != plan.ForCache }

// Watch imports commits and shares the config as they change, until Finish or Close. It returns at once.
func (w *Workspace) Watch(inside []string, share func(name string, data []byte) error) {
	w.ran = true
	if !w.sharesWork() {
		return
	}
	var ctx context.Context
	ctx, w.stopWatching = context.WithCancel(context.Background())
	w.watching.Go(func() { w.watcher.Run(ctx, inside, share) })
}

// EndWatch returns once no import of Watch is under way.
func (w *Workspace) EndWatch() {
	if w.stopWatching != nil {
		w.stopWatching()
	}
	w.watching.Wait()
}

// Finish makes the last import. Close reports what it could not bring.
func (w *Workspace) Finish(ctx context.Context, inside []string) {
	if w.lookout != nil {
		w.lookout.Stop()
	}
	w.EndWatch()
	if w.sharesWork() {
		// The sandbox's end has withdrawn its host commands, but one may take a moment to die.
		waiting, cancel := context.WithTimeout(ctx, collectTime)
		defer cancel()
		w.shadow.AwaitRelease(waiting)
		_ = w.shadow.Import(ctx, inside, w.shadow.ImportFailed())
		w.shadow.Survey(ctx, inside)
		w.lastRun = true
	}
}

// Close settles the user's directory once the sandbox is dead, and returns the closing lines.
func (w *Workspace) Close() []string {
	w.EndWatch()
	var report guard.Report
	var changed bool
	var settling sync.WaitGroup
	settling.Go(func() {
		report = w.scan()
		changed = w.filesChanged(report)
	})
	var work, nested []string
	if w.shadow != nil {
		if w.ran {
			nested = w.shadow.NestedWork()
		}
		settling.Go(func() { guard.Reclaim(w.shadow.Dir()) })
		work = w.closeShadow()
	}
	settling.Wait()
	if w.store != nil {
		w.store.Release()
	}
	if w.Purpose != plan.ForAgent {
		return report.Lines
	}
	lines := slices.Concat(work, w.uncommittedLine(), nested, report.Lines)
	switch {
	case w.shadow == nil || !w.ran:
	case len(work) > 0:
		lines = append(lines, fmt.Sprintf("next: `lazaret-launch diff %s` to review, "+
			"then `lazaret-launch merge %[1]s` or `lazaret-launch discard %[1]s`", w.Name))
	case w.Plan.Branch:
		lines = append(lines, fmt.Sprintf("no new commits; the checkout is kept: `lazaret-launch diff %s` shows it, "+
			"`lazaret-launch discard %[1]s` drops it", w.Name))
	}
	if changed {
		lines = append(lines, w.undoLines(len(work) > 0)...)
	}
	return lines
}

// uncommittedLine goes by the sandbox's own count.
func (w *Workspace) uncommittedLine() []string {
	if w.shadow == nil || !w.ran || !w.Plan.Branch || w.shadow.Work.Uncommitted == nil ||
		*w.shadow.Work.Uncommitted == 0 {
		return nil
	}
	return []string{"not committed, and so not part of a merge: " + shadow.Count(*w.shadow.Work.Uncommitted, "file")}
}

func (w *Workspace) closeShadow() []string {
	ctx := context.Background()
	defer w.shadow.Close()
	if w.watcher != nil {
		go w.watcher.Close()
	}
	if w.Purpose == plan.ForCache {
		return nil
	}
	_ = w.claiming.Wait() // Ready has reported it
	lines := w.shadow.Notes()
	if w.ran {
		lines = append(lines, w.shadow.Summary(ctx)...)
	}
	if !w.lastRun && w.shadow.Unsent() {
		// The pins stay, since the work that is still inside may build on any of them.
		return append(lines, "the agent's last commits have not reached your repository yet; "+
			"diff, merge or the next launch fetches them")
	}
	if !w.shadow.ImportFailed() {
		_ = w.shadow.Unpin(ctx) // a pin too many only keeps objects for longer
	}
	return lines
}
