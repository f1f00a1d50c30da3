package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"lazaret/lazaret-launch/internal/proto/launchreview"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// stateEnded is the state of a listing that has no manifest any more.
const stateEnded = "ended"

// listing is one element of ps --json. What is unknown, or does not apply, is null.
type listing struct {
	Name      string      `json:"name"`
	Profile   string      `json:"profile"`
	State     string      `json:"state"`
	Workspace string      `json:"workspace"` // the project's directory on the host
	Mode      string      `json:"mode"`      // in-place or branch
	Branch    string      `json:"branch"`
	Image     string      `json:"image"`
	Started   time.Time   `json:"started"`
	Ports     []plan.Port `json:"ports"`
	ID        string      `json:"id"`
	KeeperPID int         `json:"keeper_pid"`

	Activity    *string    `json:"activity"`
	Degraded    []string   `json:"degraded"`
	Memory      *int64     `json:"memory"` // in bytes
	Ended       *time.Time `json:"ended"`
	ExitStatus  *int       `json:"exit_status"`
	Cause       *string    `json:"cause"`
	Commits     *int       `json:"commits"`
	Uncommitted *int       `json:"uncommitted"`
	Behind      *int       `json:"behind"`
	Merged      *bool      `json:"merged"`

	place place
}

// place says where a sandbox's work is stored.
type place struct{ dataRoot, projectKey string }

func modeOf(private bool) string {
	if private {
		return string(shadow.Checkout)
	}
	return string(shadow.InPlace)
}

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func liveListing(m manifest.Manifest) listing {
	return listing{
		Name: m.Name, Profile: m.Profile, State: m.State, Workspace: m.Project, Mode: modeOf(m.Private),
		Branch: m.Branch, Image: m.Image, Started: m.Started, Ports: m.Ports, ID: m.ID, KeeperPID: m.Keeper,
		Activity: new(cmp.Or(m.Activity, manifest.Working)), Degraded: append([]string{}, m.Degraded...),
		Memory: unlessZero(m.Memory),
	}
}

func recordListing(r outcome.Record) listing {
	l := listing{
		Name: r.Name, Profile: r.Profile, State: manifest.Stopping, Workspace: r.Project, Mode: modeOf(r.Private),
		Branch: r.Branch, Image: r.Image, Started: r.Started, Ports: []plan.Port{}, ID: r.ID, Degraded: []string{},
		place: place{r.DataRoot, r.ProjectKey},
	}
	if r.HasEnded() {
		l.State, l.Ended, l.ExitStatus, l.Cause = stateEnded, &r.Ended, &r.Status, unlessZero(r.Cause)
	}
	return l
}

// storeListing is for work that has no record, such as the first release's.
func storeListing(dataRoot string, s *shadow.Store) listing {
	l := listing{
		Name: s.Name, Profile: s.Profile, State: stateEnded, Workspace: s.Owner.Root, Mode: string(s.Mode),
		Branch: shadow.Display(s.Namespace().Branch()), Ports: []plan.Port{}, Degraded: []string{},
		place: place{dataRoot, s.Owner.Key},
	}
	if work := s.Works[s.Mode]; work != nil {
		l.Started = work.Since
	}
	return l
}

// listings returns the sandboxes that are running or suspended, oldest first.
func (a *app) listings() []listing {
	all := []listing{}
	for _, m := range a.live() {
		if m.State == manifest.Running || m.State == manifest.Suspended {
			all = append(all, liveListing(m))
		}
	}
	return all
}

// allListings returns every sandbox that has not been discarded, oldest first. The error is of those left out.
func (a *app) allListings() ([]listing, error) {
	all := []listing{}
	liveByID := map[string]int{}
	for i, m := range a.live() { // before the records, since one that ends has its record before its manifest goes
		all, liveByID[m.ID] = append(all, liveListing(m)), i
	}
	live := slices.Clone(all)
	isRelaunched := func(l listing) bool {
		return slices.ContainsFunc(live, func(m listing) bool { return m.Name == l.Name && m.Workspace == l.Workspace })
	}
	dataRoot, configErr := a.dataRoot()
	if root, err := a.project(); err == nil && configErr == nil {
		identity.Find(dataRoot, root) // which notices that it has moved
	}
	records, err := outcome.List(a.dirs.State)
	recorded, roots := map[place][]string{}, projectRoots{}
	for _, r := range a.ownRecords(records) {
		l := recordListing(r)
		l.Workspace = cmp.Or(roots.of(l.place), l.Workspace)
		recorded[l.place] = append(recorded[l.place], l.Name)
		if at, isLive := liveByID[r.ID]; isLive {
			all[at].place, all[at].Workspace = l.place, l.Workspace
		} else if !isRelaunched(l) {
			all = append(all, l)
		}
	}
	if configErr == nil {
		all = append(all, slices.DeleteFunc(unrecorded(dataRoot, recorded), isRelaunched)...)
	}
	slices.SortStableFunc(all, func(a, b listing) int { return a.Started.Compare(b.Started) })
	return all, errors.Join(err, configErr)
}

func unrecorded(dataRoot string, recorded map[place][]string) []listing {
	var found []listing
	for _, project := range identity.All(dataRoot) {
		entries, _ := os.ReadDir(project.Dir) // no directory, no stores
		for _, entry := range entries {
			if !entry.IsDir() || slices.Contains(recorded[place{dataRoot, project.Key}], entry.Name()) {
				continue
			}
			if store, err := shadow.PeekOf(project, entry.Name()); err == nil && len(store.Works) > 0 {
				found = append(found, storeListing(dataRoot, store))
			}
		}
	}
	return found
}

// projectRoots remembers where each project now lies, by storage directory and key.
type projectRoots map[string]map[string]string

func (p projectRoots) of(at place) string {
	if p[at.dataRoot] == nil {
		p[at.dataRoot] = map[string]string{}
		for _, project := range identity.All(at.dataRoot) {
			p[at.dataRoot][project.Key] = project.Root
		}
	}
	return p[at.dataRoot][at.projectKey]
}

// addStandings asks each project's repository once, however many sandboxes it has.
func (a *app) addStandings(ctx context.Context, all []listing) error {
	type project struct{ dataRoot, root string }
	groups := map[project][]*listing{}
	for i := range all {
		l := &all[i]
		if l.Branch != "" {
			p := project{a.dataRootOf(*l), l.Workspace}
			groups[p] = append(groups[p], l)
		}
	}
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
			answer, err := askReview(launchreview.Question{Scene: scene, Topic: launchreview.AboutStandings, Names: names})
			standings := map[string]launchreview.Standing{}
			for _, standing := range answer.Standings {
				standings[standing.Name] = standing
			}
			for _, l := range members {
				// Another project may have taken its place at that path.
				isReplaced := l.place.projectKey != "" && l.place.projectKey != owner.Key
				if s, known := standings[l.Name]; known && !isReplaced {
					l.setStanding(s)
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
	if l.place.dataRoot != "" {
		return l.place.dataRoot
	}
	if r, err := outcome.Read(a.dirs.State, l.Workspace, l.Name); err == nil && r.ID == l.ID {
		return r.DataRoot
	}
	dataRoot, _ := a.dataRoot() // without one, no work is found
	return dataRoot
}

func (l *listing) setStanding(s launchreview.Standing) {
	l.Commits, l.Behind, l.Merged = &s.Commits, &s.Behind, &s.Merged
	if s.Uncommitted >= 0 && l.State == stateEnded {
		l.Uncommitted = &s.Uncommitted
	}
}
