package controlverb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

func modeOf(private bool) string {
	if private {
		return "branch"
	}
	return "in-place"
}

func liveListing(m manifest.Manifest) overview.Row {
	return overview.Row{
		Name: m.Name, Profile: m.Profile, State: m.State, Workspace: m.Project, Mode: modeOf(m.Private),
		Branch: m.Branch, Image: m.Image, Started: m.Started, Ports: m.Ports, ID: m.ID, KeeperPID: m.Keeper,
		Activity: new(cmp.Or(m.Activity, manifest.Working)), Degraded: append([]string{}, m.Degraded...),
		Memory: overview.UnlessZero(m.Memory),
	}
}

func recordListing(r outcome.Record) overview.Row {
	l := overview.Row{
		Name: r.Name, Profile: r.Profile, State: manifest.Stopping, Workspace: r.Project, Mode: modeOf(r.Private),
		Branch: r.Branch, Image: r.Image, Started: r.Started, Ports: []plan.Port{}, ID: r.ID, Degraded: []string{},
	}
	if r.HasEnded() {
		l.State, l.Ended, l.ExitStatus, l.Cause = overview.Ended, &r.Ended, &r.Status, overview.UnlessZero(r.Cause)
	}
	return l
}

// storeListing is for work that has no record, such as the first release's.
func storeListing(p stored.Project, name string, work stored.Work) overview.Row {
	return overview.Row{
		Name: name, Profile: work.Profile, State: overview.Ended, Workspace: p.Root, Mode: modeOf(work.Private),
		Branch: work.Branch, Started: work.Since, Ports: []plan.Port{}, Degraded: []string{},
		Place: overview.Place{DataRoot: p.DataRoot, ProjectKey: p.Key},
	}
}

// activeListings returns the sandboxes that are running or suspended, and the tasks that are between two sandboxes.
func (v view) activeListings() []overview.Row {
	records, _ := outcome.List(v.Dirs.State) // ps -a reports a damaged one
	return slices.DeleteFunc(v.join(records), func(l overview.Row) bool {
		return l.State != manifest.Running && l.State != manifest.Suspended && !l.IsActive()
	})
}

// join returns a row for each live sandbox, and for each record whose name is not live, oldest first.
func (v view) join(records []outcome.Record) []overview.Row {
	all := []overview.Row{}
	isTrial := func(m manifest.Manifest) bool { return m.IsTrial } // its task has a row
	running := slices.DeleteFunc(clientkeeper.Live(v.Dirs.Run), isTrial)
	v.noticeMove(records)
	for _, m := range running {
		all = append(all, liveListing(m))
	}
	roots := projectRoots{}
	for _, r := range v.OwnRecords(records) {
		root := cmp.Or(roots.of(overview.Place{DataRoot: r.DataRoot, ProjectKey: r.ProjectKey}), r.Project)
		at := slices.IndexFunc(running, func(m manifest.Manifest) bool {
			isSameProject := m.ProjectKey == r.ProjectKey || m.ProjectKey == "" && m.Project == root
			return m.ID == r.ID || m.Name == r.Name && isSameProject
		})
		if at < 0 {
			at, all = len(all), append(all, recordListing(r))
		}
		all[at].Workspace = root
		all[at].AddRecord(v.Dirs.State, r)
		project := stored.Project{Project: identity.Project{Key: r.ProjectKey}, DataRoot: r.DataRoot}
		if work, err := project.Work(r.Name); err == nil { // ps -a reports a damaged record
			all[at].AddImportError(work.Refused)
		}
	}
	slices.SortStableFunc(all, byAge)
	return all
}

// noticeMove records where the current project is now.
func (v view) noticeMove(records []outcome.Record) {
	root, err := v.Project()
	seen := map[string]bool{}
	for _, r := range records {
		if err == nil && !seen[r.DataRoot] {
			seen[r.DataRoot] = true
			identity.Find(r.DataRoot, root)
		}
	}
}

func byAge(a, b overview.Row) int { return a.Started.Compare(b.Started) }

// allListings returns every sandbox that has not been discarded, oldest first. The error is of those left out.
func (v view) allListings() ([]overview.Row, error) {
	dataRoot, configErr := v.DataRoot()
	if root, err := v.Project(); err == nil && configErr == nil {
		identity.Find(dataRoot, root) // which notices that it has moved
	}
	records, err := outcome.List(v.Dirs.State)
	all := v.join(records)
	if configErr == nil {
		recorded := map[overview.Place][]string{}
		for _, l := range all {
			recorded[l.Place] = append(recorded[l.Place], l.Name)
		}
		isLive := func(l overview.Row) bool {
			return slices.ContainsFunc(all, func(m overview.Row) bool {
				return m.KeeperPID != 0 && m.Name == l.Name && m.Workspace == l.Workspace
			})
		}
		others, damage := unrecorded(dataRoot, recorded)
		all, err = append(all, slices.DeleteFunc(others, isLive)...), errors.Join(err, damage)
	}
	slices.SortStableFunc(all, byAge)
	return all, errors.Join(err, configErr)
}

// unrecorded also names each record of a project or of work that cannot be read.
func unrecorded(dataRoot string, recorded map[overview.Place][]string) ([]overview.Row, error) {
	var found []overview.Row
	errs := []error{identity.Damage(dataRoot)}
	for _, project := range identity.All(dataRoot) {
		p := stored.Project{Project: project, DataRoot: dataRoot}
		for _, name := range p.NamesWithWork() {
			work, err := p.Work(name)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			errs = append(errs, err)
			if !slices.Contains(recorded[overview.Place{DataRoot: dataRoot, ProjectKey: p.Key}], name) {
				found = append(found, storeListing(p, name, work))
			}
		}
	}
	return found, errors.Join(errs...)
}

// projectRoots remembers where each project now lies, by storage directory and key.
type projectRoots map[string]map[string]string

func (p projectRoots) of(at overview.Place) string {
	if p[at.DataRoot] == nil {
		p[at.DataRoot] = map[string]string{}
		for _, project := range identity.All(at.DataRoot) {
			p[at.DataRoot][project.Key] = project.Root
		}
	}
	return p[at.DataRoot][at.ProjectKey]
}

// completeListings adds what takes a look at the repositories and the audit log.
func (v view) completeListings(ctx context.Context, all []overview.Row) error {
	return errors.Join(v.addStandings(ctx, all), overview.AddRefusals(v.Dirs.AuditLog(), all))
}

// addStandings asks each project's repository once, however many sandboxes it has.
func (v view) addStandings(ctx context.Context, all []overview.Row) error {
	type project struct{ dataRoot, root string }
	groups := map[project][]*overview.Row{}
	for i := range all {
		l := &all[i]
		if l.Branch != "" || l.Task != nil {
			p := project{v.dataRootOf(*l), l.Workspace}
			groups[p] = append(groups[p], l)
		}
	}
	here := v.scene // without settings, no verdict is stale for a change of the command
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for p, members := range groups {
		group.Go(func() error {
			owner, found := identity.Find(p.dataRoot, p.root)
			if !found || owner.Gone() {
				return nil
			}
			var names []string
			for _, l := range members {
				names = append(names, l.Name)
			}
			scene := launchreview.Scene{Dirs: v.Dirs, DataRoot: p.dataRoot, Project: p.root}
			answer, err := launchreview.Ask(launchreview.Question{Scene: scene, Topic: launchreview.AboutStandings,
				Names: names})
			test := ""
			if p.root == here.Project {
				test = here.Tests.Command
			}
			for _, l := range members {
				// Another project may have taken its place at that path.
				isReplaced := l.Place.ProjectKey != "" && l.Place.ProjectKey != owner.Key
				for _, named := range answer.Standings {
					if named.Name == l.Name && !isReplaced {
						l.AddStanding(named.Standing, test)
					}
				}
			}
			if err != nil {
				return fmt.Errorf("cannot count the commits in %s: %w", p.root, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (v view) dataRootOf(l overview.Row) string {
	if l.Place.DataRoot != "" {
		return l.Place.DataRoot
	}
	if r, err := outcome.Read(v.Dirs.State, l.Workspace, l.Name); err == nil && r.ID == l.ID {
		return r.DataRoot
	}
	dataRoot, _ := v.DataRoot() // without one, no work is found
	return dataRoot
}
