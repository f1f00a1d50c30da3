package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/workspace/guard"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/policy/gitconfig"
	"lazaret/policy/subpath"
)

// maxNamed bounds the files that one line at launch names.
const maxNamed = 5

// guarding is the part of a Workspace that protects the user's files.
type guarding struct {
	own        own.Store
	guard      *guard.Guard
	protection guard.Protection

	isNewCheckout bool
	launchNotes   []string
	listing       sync.WaitGroup // sets lacking and inObjects
	lacking       []string
	inObjects     []string
}

func newGuard(d dirs.Dirs, id, project string) *guard.Guard {
	return &guard.Guard{
		StateDir: d.State, ID: id, Home: d.Home, Parse: parser(project),
		Personal: sync.OnceValue(func() []gitconfig.Entry { return personalConfig(project) }),
	}
}

// parser parses with the host's git. Without one, a config counts as unreadable, which hides or disarms it.
func parser(project string) guard.ConfigParser {
	find := sync.OnceValues(func() (hostgit.Git, error) { return hostgit.New(project) })
	return func(text string) ([]gitconfig.Entry, error) {
		git, err := find()
		if err != nil {
			return nil, err
		}
		return git.ParseConfig(context.Background(), text)
	}
}

// personalConfig returns the settings that git has outside any repository.
func personalConfig(project string) []gitconfig.Entry {
	git, err := hostgit.New(project)
	if err != nil {
		return nil // with no git, nothing runs what they name
	}
	entries, _ := git.ReadConfig(context.Background()) // nor with one that cannot read them
	return entries
}

// protect guards the volumes, and in place the project. Three walks run side by side: the guard's own, the search for
// hidden files, and the listing for undo.
func (w *Workspace) protect(ctx context.Context, hosts []*hostgit.Repo) (guard.Protection, error) {
	project, err := identity.Of(w.Plan.DataRoot, w.Plan.Project)
	if err != nil {
		return guard.Protection{}, err
	}
	w.own = own.Of(w.Plan.DataRoot, project.Key, w.Name)
	w.index = newIndex(ctx, w.Plan.Project, hosts)
	var withheld guard.Withheld
	var looking errgroup.Group
	looking.Go(w.findHidden)
	if !w.Plan.Branch {
		looking.Go(func() error { return w.beginSave(ctx, hosts) })
		looking.Go(func() (err error) {
			withheld.Gitlinks, err = w.index.gitlinks()
			return err
		})
	}
	request := guard.Request{
		Project: w.Plan.Project, InPlace: !w.Plan.Branch, ProfileDir: w.Plan.ProfileDir, Repos: hosts,
		Guarded: w.Plan.Guarded, Volumes: w.Plan.Volumes, Covered: plan.InWorkspace(w.Plan.SandboxDirs),
	}
	request.Withheld = func() (guard.Withheld, error) {
		if err := looking.Wait(); err != nil {
			return withheld, err
		}
		shields, err := w.shield()
		if err != nil {
			return withheld, err
		}
		withheld.Hidden, withheld.ReadOnly = w.hidden.Paths(), slices.Collect(maps.Keys(shields.ReadOnly))
		withheld.Views, err = w.placeViews(shields.Views)
		return withheld, err
	}
	w.guard = newGuard(w.Dirs, w.ID, w.Plan.Project)
	protection, err := w.guard.Protect(request)
	return protection, cmp.Or(err, looking.Wait())
}

// completeCheckout gives a private checkout its copies, and adds what it hides.
func (w *Workspace) completeCheckout(protection *guard.Protection) error {
	copies, err := w.copyIntoCheckout()
	if err != nil {
		return err
	}
	if w.isNewCheckout && w.Purpose == plan.ForAgent {
		w.listing.Go(func() { w.lacking = w.lackingNote() })
	}
	mounted := w.coveredPaths()
	protection.Fixed = slices.Concat(mounted, copies) // so that none is committed
	names, err := w.hiddenInCheckout()
	if err != nil {
		return err
	}
	found, err := guard.HideInCheckout(w.Dirs.State, w.shadow.Files(), names, mounted)
	protection.Mounts = append(protection.Mounts, found.Mounts...)
	protection.Fixed = append(protection.Fixed, found.Fixed...)
	protection.Hidden, protection.Replaced = found.Hidden, found.Replaced
	return err
}

// readyInside finishes the workspace through the sandbox, before its command starts.
// It returns the lines that the user should see first.
func (w *Workspace) readyInside(ctx context.Context, inside []string) ([]string, error) {
	warnings, err := w.copyIntoHome(ctx, inside)
	lines := slices.Concat(w.protection.Notes, w.launchNotes, warnings, w.keepReplacedOutOfCommits(ctx, inside))
	if w.Purpose != plan.ForAgent {
		return nil, err
	}
	w.listing.Wait()
	return slices.Concat(lines, w.lacking, w.secretsNote(), w.inObjects), err
}

// keepReplacedOutOfCommits marks the tracked files that the sandbox does not see as they are. Its git would take them
// for changed, and commit that. The index is the sandbox's, so only a git inside may read it.
func (w *Workspace) keepReplacedOutOfCommits(ctx context.Context, inside []string) []string {
	if w.shadow == nil || len(w.protection.Replaced) == 0 {
		return nil
	}
	var notes []string
	for _, r := range w.shadow.Repos {
		var names []string
		for _, name := range w.protection.Replaced {
			if rest, ok := strings.CutPrefix(name, r.Path+"/"); ok || r.Path == "" {
				names = append(names, rest)
			}
		}
		if len(names) == 0 {
			continue
		}
		args := append([]string{"ls-files", "-z", "--"}, names...)
		tracked, _ := r.Host.Env("GIT_LITERAL_PATHSPECS=1").Fields(ctx, args...)
		if len(tracked) == 0 {
			continue
		}
		git := hostgit.Inside(inside, "-C", path.Join(plan.Workspace, r.Path), "--literal-pathspecs")
		if listed, err := git.Run(ctx, args...); err == nil { // an image with no git commits nothing
			_, _ = git.Input(listed).Run(ctx, "update-index", "--skip-worktree", "-z", "--stdin")
		}
		tracked = slices.DeleteFunc(tracked, func(name string) bool {
			return !subpath.Within(path.Join(r.Path, name), w.protection.Hidden...)
		})
		if len(tracked) > 0 {
			notes = append(notes, "warning: "+r.Label()+"these hidden files are tracked, so the sandbox can still "+
				"read them in git's history: "+nameSome(tracked))
		}
	}
	return notes
}

func nameSome(names []string) string {
	text := escape.Text(strings.Join(names[:min(len(names), maxNamed)], ", "))
	if more := len(names) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// scan does the exit scan. After an error the record stays, and teardown tries again.
func (w *Workspace) scan() guard.Report {
	w.dismissLookout()
	if w.guard == nil {
		return guard.Report{}
	}
	report, err := w.guard.Scan()
	if err != nil {
		report.Lines = append(report.Lines, "WARNING: the check of "+w.Plan.Project+" is NOT FINISHED, so git may "+
			"run the sandbox's commands there. The next lazaret-launch command tries again: "+err.Error())
	}
	report.Lines = append(report.Lines, w.viewLines()...)
	return report
}

// Recover does for a dead keeper what Close would have done in the user's directories, and returns the lines of its
// report. After Close it finds nothing to do. Commits are fetched by the next launch, diff or merge.
func Recover(d dirs.Dirs, id, project string) ([]string, error) {
	report, err := newGuard(d, id, project).Scan()
	return report.Lines, err
}

// ResumeScans tries the exit scans again that could not finish, and returns the lines of their reports.
func ResumeScans(d dirs.Dirs) ([]string, error) {
	return guard.Resume(d.State, func(id, top string) *guard.Guard { return newGuard(d, id, top) })
}
