package workverb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/errand"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/absent"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/aside"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) shelf() shelf.Shelf { return aside.Shelf(s.Dirs, cli.Tell) }

func (s scene) discard(ctx context.Context, names []string, flags launchreview.Flags) error {
	projects, err := s.reachable(flags.Project)
	if err != nil {
		return err
	}
	if err := s.shelf().Sweep(ctx, s.DataRoot, time.Now()); err != nil {
		cli.Tell("warning: " + err.Error())
	}
	switch {
	case flags.Merged:
		return s.discardMerged(ctx, projects[0], flags)
	case len(names) == 0:
		return s.purgeAll(ctx, projects, flags.Yes)
	}
	owners := map[string]stored.Project{}
	for _, name := range names { // a wrong name fails before anything goes
		if owners[name], err = owner(projects, name, flags); err != nil {
			return err
		}
	}
	var errs []error
	for i, name := range names {
		if !slices.Contains(names[:i], name) {
			errs = append(errs, s.discardNamed(ctx, owners[name], name, flags))
		}
	}
	return errors.Join(errs...)
}

// owner returns the project whose sandbox a discard means.
func owner(projects []stored.Project, name string, flags launchreview.Flags) (stored.Project, error) {
	if err := plan.CheckName("sandbox", name); err != nil {
		return stored.Project{}, cli.UsageError{Err: err}
	}
	for _, p := range projects {
		if p.Has(name) || flags.Purge && absent.IsDiscarded(p, name) {
			return p, nil
		}
	}
	here := projects[0]
	if flags.Project == "" && !flags.Purge && !absent.IsDiscarded(here, name) {
		for _, p := range here.Others() { // a plain folder that has gone leaves only a line in ps, and no work
			if p.Has(name) && !p.HasWork(name) && p.Gone() {
				return p, nil
			}
		}
	}
	return here, absent.Missing(here, name)
}

func (s scene) discardNamed(ctx context.Context, p stored.Project, name string, flags launchreview.Flags) error {
	if p.Has(name) {
		if err := s.discardOne(ctx, p, name, flags); err != nil {
			return err
		}
	}
	if !flags.Purge {
		return nil
	}
	earlier, err := shelf.Of(p)
	earlier = slices.DeleteFunc(earlier, func(d shelf.Discarded) bool { return d.Name != name })
	return errors.Join(s.purge(ctx, earlier), err)
}

// discardOne asks while the sandbox still runs, and once more if only its way out has left something unmerged.
func (s scene) discardOne(ctx context.Context, p stored.Project, name string, flags launchreview.Flags) error {
	agreed := flags.Yes
	if _, isLive := s.liveIn(p, name); isLive && !agreed && !p.Gone() && p.HasWork(name) {
		c, err := s.examine(ctx, p, name)
		if err != nil {
			return err
		}
		c.release()
		if err := c.confirm(flags.Purge); err != nil {
			return err
		}
		agreed = len(c.loss) > 0
	}
	if err := s.halt(p, name); err != nil {
		return err
	}
	open := s.examine
	if agreed {
		open = s.take
	}
	c, err := open(ctx, p, name)
	if err != nil {
		return err
	}
	defer c.release()
	if c.isRunning {
		return fail.New(name+" is running again, so nothing was discarded", "run: lazaret-launch stop "+name)
	}
	if !agreed {
		if err := c.confirm(flags.Purge); err != nil {
			return err
		}
	}
	return s.setAside(ctx, c, flags.Purge)
}

func (s scene) liveIn(p stored.Project, name string) (manifest.Manifest, bool) {
	for _, m := range clientkeeper.Live(s.Dirs.Run) {
		if m.Name == name && live.IsOf(m, p.Project) {
			return m, true
		}
	}
	return manifest.Manifest{}, false
}

// halt returns when nothing of a sandbox runs any more.
func (s scene) halt(p stored.Project, name string) error {
	defer live.StopTask(outcome.Of(s.Dirs.State, p.Key, name))()
	if m, isLive := s.liveIn(p, name); isLive {
		return s.stop(m.ID)
	}
	return errand.CatchUp(s.Dirs)
}

func (s scene) discardMerged(ctx context.Context, p stored.Project, flags launchreview.Flags) error {
	if p.Key != "" && p.Gone() {
		return fail.New(p.Root+" has gone, so nothing there counts as merged", "name the sandboxes to discard")
	}
	if err := errand.CatchUp(s.Dirs); err != nil {
		return err
	}
	names := p.Names()
	if !flags.Yes {
		var err error
		names, err = s.eachMerged(ctx, p, names, func(candidate) error { return nil })
		if len(names) > 0 {
			cli.Tell("these have ended with nothing unmerged; their logs and conversations go too: " +
				strings.Join(names, ", "))
			err = errors.Join(err, cli.Confirm(false, "Discard them?", "nothing was discarded"))
		}
		if err != nil {
			return err
		}
	}
	names, err := s.eachMerged(ctx, p, names, func(c candidate) error { return s.setAside(ctx, c, flags.Purge) })
	if len(names) == 0 && err == nil {
		cli.Tell("nothing to discard: no ended sandbox of this project is fully merged")
	}
	return errors.Join(err, absent.ExplainDamage(p))
}

// eachMerged returns those of names that are done, and calls use while nothing can change them. It looks at each
// checkout itself, since what a sandbox counted as it ended is not to be trusted.
func (s scene) eachMerged(
	ctx context.Context, p stored.Project, names []string, use func(candidate) error,
) (merged []string, err error) {
	one := func(name string) error {
		if _, err := p.Work(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !s.isDone(p, name) {
			return nil
		}
		c, err := s.examine(ctx, p, name)
		if err != nil {
			return err
		}
		defer c.release()
		if c.isRunning || len(c.loss) > 0 {
			return nil
		}
		merged = append(merged, name)
		return use(c)
	}
	for _, name := range names {
		if failure := one(name); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
		}
	}
	return merged, err
}

// isDone reports whether discard --merged may take a sandbox, provided that its work is merged.
func (s scene) isDone(p stored.Project, name string) bool {
	record, _ := outcome.Of(s.Dirs.State, p.Key, name).Read() // there need be none
	if _, isLive := s.liveIn(p, name); isLive || record.Job.IsActive() {
		return false
	}
	if record.Job == nil || record.Job.Seen {
		return true
	}
	// Its answer, or the reason why it never ran, may be all that there is.
	store, err := shadow.PeekOf(p.Project, name)
	return err == nil && store.HasWorked()
}

// purgeAll deletes what was discarded earlier, and nothing else.
func (s scene) purgeAll(ctx context.Context, projects []stored.Project, yes bool) error {
	all, labels, err := discardedIn(projects)
	if len(all) == 0 {
		cli.Tell("nothing to purge: no sandbox of this project is discarded")
		return err
	}
	cli.Tell("these were discarded, and can still be restored: " + strings.Join(labels, ", "))
	if err := cli.Confirm(yes, "Delete them for good?", "nothing was deleted"); err != nil {
		return err
	}
	return errors.Join(s.purge(ctx, all), err)
}

func (s scene) purge(ctx context.Context, all []shelf.Discarded) error {
	for _, d := range all {
		if err := s.shelf().Purge(ctx, d); err != nil {
			return err
		}
		cli.Tell("purged " + d.Name + ", which was discarded on " + stored.TimeOf(d.ID).Format(time.DateTime))
	}
	return nil
}
