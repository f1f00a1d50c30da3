package main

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
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

type (
	listing = overview.Row
	place   = overview.Place
)

func modeOf(private bool) string {
	if private {
		return "branch"
	}
	return "in-place"
}

func liveListing(m manifest.Manifest) listing {
	return listing{
		Name: m.Name, Profile: m.Profile, State: m.State, Workspace: m.Project, Mode: modeOf(m.Private),
		Branch: m.Branch, Image: m.Image, Started: m.Started, Ports: m.Ports, ID: m.ID, KeeperPID: m.Keeper,
		Activity: new(cmp.Or(m.Activity, manifest.Working)), Degraded: append([]string{}, m.Degraded...),
		Memory: overview.UnlessZero(m.Memory),
	}
}

func recordListing(r outcome.Record) listing {
	l := listing{
		Name: r.Name, Profile: r.Profile, State: manifest.Stopping, Workspace: r.Project, Mode: modeOf(r.Private),
		Branch: r.Branch, Image: r.Image, Started: r.Started, Ports: []plan.Port{}, ID: r.ID, Degraded: []string{},
	}
	if r.HasEnded() {
		l.State, l.Ended, l.ExitStatus, l.Cause = overview.Ended, &r.Ended, &r.Status, overview.UnlessZero(r.Cause)
	}
	return l
}

// storeListing is for work that has no record, such as the first release's.
func storeListing(p stored.Project, name string, work stored.Work) listing {
	return listing{
		Name: name, Profile: work.Profile, State: overview.Ended, Workspace: p.Root, Mode: modeOf(work.Private),
		Branch: work.Branch, Started: work.Since, Ports: []plan.Port{}, Degraded: []string{},
		Place: place{DataRoot: p.DataRoot, ProjectKey: p.Key},
	}
}

// listings returns the sandboxes that are running or suspended, oldest first.
func (a *app) listings() []listing {
	return slices.DeleteFunc(a.activeListings(), func(l listing) bool { return l.KeeperPID == 0 })
}

// activeListings adds to listings the tasks that are between two sandboxes.
func (a *app) activeListings() []listing {
	records, _ := outcome.List(a.dirs.State) // ps -a reports a damaged one
	return slices.DeleteFunc(a.join(records), func(l listing) bool {
		return l.State != manifest.Running && l.State != manifest.Suspended && !l.IsActive()
	})
}

// join returns a row for each live sandbox, and for each record whose name is not live, oldest first.
func (a *app) join(records []outcome.Record) []listing {
	all := []listing{}
	live := slices.DeleteFunc(a.live(), func(m manifest.Manifest) bool { return m.IsTrial }) // its task has a row
	a.noticeMove(records)
	for _, m := range live {
		all = append(all, liveListing(m))
	}
	roots := projectRoots{}
	for _, r := range a.ownRecords(records) {
		root := cmp.Or(roots.of(place{DataRoot: r.DataRoot, ProjectKey: r.ProjectKey}), r.Project)
		at := slices.IndexFunc(live, func(m manifest.Manifest) bool {
			isSameProject := m.ProjectKey == r.ProjectKey || m.ProjectKey == "" && m.Project == root
			return m.ID == r.ID || m.Name == r.Name && isSameProject
		})
		if at < 0 {
			at, all = len(all), append(all, recordListing(r))
		}
		all[at].Workspace = root
		all[at].AddRecord(a.dirs.State, r)
		project := stored.Project{Project: identity.Project{Key: r.ProjectKey}, DataRoot: r.DataRoot}
		if work, err := project.Work(r.Name); err == nil { // ps -a reports a damaged record
			all[at].AddImportError(work.Refused)
		}
	}
	slices.SortStableFunc(all, byAge)
	return all
}

// noticeMove records where the current project is now.
func (a *app) noticeMove(records []outcome.Record) {
	root, err := a.project()
	seen := map[string]bool{}
	for _, r := range records {
		if err == nil && !seen[r.DataRoot] {
			seen[r.DataRoot] = true
			identity.Find(r.DataRoot, root)
		}
	}
}

func byAge(a, b listing) int { return a.Started.Compare(b.Started) }

// allListings returns every sandbox that has not been discarded, oldest first. The error is of those left out.
func (a *app) allListings() ([]listing, error) {
	dataRoot, configErr := a.dataRoot()
	if root, err := a.project(); err == nil && configErr == nil {
		identity.Find(dataRoot, root) // which notices that it has moved
	}
	records, err := outcome.List(a.dirs.State)
	all := a.join(records)
	if configErr == nil {
		recorded := map[place][]string{}
		for _, l := range all {
			recorded[l.Place] = append(recorded[l.Place], l.Name)
		}
		isLive := func(l listing) bool {
			return slices.ContainsFunc(all, func(m listing) bool {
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
func unrecorded(dataRoot string, recorded map[place][]string) ([]listing, error) {
	var found []listing
	errs := []error{identity.Damage(dataRoot)}
	for _, project := range identity.All(dataRoot) {
		p := stored.Project{Project: project, DataRoot: dataRoot}
		for _, name := range p.NamesWithWork() {
			work, err := p.Work(name)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			errs = append(errs, err)
			if !slices.Contains(recorded[place{DataRoot: dataRoot, ProjectKey: p.Key}], name) {
				found = append(found, storeListing(p, name, work))
			}
		}
	}
	return found, errors.Join(errs...)
}

// projectRoots remembers where each project now lies, by storage directory and key.
type projectRoots map[string]map[string]string

func (p projectRoots) of(at place) string {
	if p[at.DataRoot] == nil {
		p[at.DataRoot] = map[string]string{}
		for _, project := range identity.All(at.DataRoot) {
			p[at.DataRoot][project.Key] = project.Root
		}
	}
	return p[at.DataRoot][at.ProjectKey]
}

// completeListings adds what takes a look at the repositories and the audit log.
func (a *app) completeListings(ctx context.Context, all []listing) error {
	return errors.Join(a.addStandings(ctx, all), overview.AddRefusals(a.dirs.AuditLog(), all))
}

// addStandings asks each project's repository once, however many sandboxes it has.
func (a *app) addStandings(ctx context.Context, all []listing) error {
	type project struct{ dataRoot, root string }
	groups := map[project][]*listing{}
	for i := range all {
		l := &all[i]
		if l.Branch != "" || l.Task != nil {
			p := project{a.dataRootOf(*l), l.Workspace}
			groups[p] = append(groups[p], l)
		}
	}
	here, _ := a.scene() // without it, no verdict is stale for a change of the command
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
			scene := launchreview.Scene{Dirs: a.dirs, DataRoot: p.dataRoot, Project: p.root}
			answer, err := askReview(launchreview.Question{Scene: scene, Topic: launchreview.AboutStandings,
				Names: names})
			test := ""
			if p.root == here.Project {
				test = here.Tests.Command
			}
			for _, l := range members {
				// Another project may have taken its place at that path.
				isReplaced := l.Place.ProjectKey != "" && l.Place.ProjectKey != owner.Key
				if s, known := answer.Standings[l.Name]; known && !isReplaced {
					l.AddStanding(s, test)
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

func (a *app) dataRootOf(l listing) string {
	if l.Place.DataRoot != "" {
		return l.Place.DataRoot
	}
	if r, err := outcome.Read(a.dirs.State, l.Workspace, l.Name); err == nil && r.ID == l.ID {
		return r.DataRoot
	}
	dataRoot, _ := a.dataRoot() // without one, no work is found
	return dataRoot
}
