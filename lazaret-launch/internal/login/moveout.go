package login

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

const maxCopies = 1000

// Layers is what MoveOut needs of a profile's stored layers.
type Layers struct {
	// Name returns that of the layer for a directory inside. A project's own has the project's key and __ before it.
	Name func(inside string) string
	// Idle fails while a sandbox uses them.
	Idle    func() error
	Changed func() error
}

// MoveOut moves the logins that a sandbox of an earlier version left in a profile's layers to its store, and returns
// what the user should be told. Of several it keeps the latest. A kill leaves it to the next launch to finish.
func (a Agent) MoveOut(ctx context.Context, s store.Store, p plan.Plan, layers Layers) (notes []string, err error) {
	if r, err := s.Read(); err != nil || slices.Contains(r.Searched, p.ProfileDir) {
		return nil, err
	}
	locked, err := s.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer locked.Release()
	if slices.Contains(locked.Searched, p.ProfileDir) {
		return nil, nil
	}
	var removals []func() error
	for _, slot := range a.Slots {
		latest, places := slot.search(p, layers)
		for _, at := range places {
			removals = append(removals, func() error { return slot.remove(at) })
		}
		if _, has := locked.Credentials[slot.Name]; !has && latest.Access != "" {
			locked.Credentials[slot.Name] = latest
			notes = append(notes, fmt.Sprintf("moved the latest %s login out of the saved files of profile %s; "+
				"it now stays on this machine", slot.Name, p.Profile))
		}
	}
	if len(removals) > 0 {
		if err := removeAll(removals, locked, layers); err != nil {
			return nil, fmt.Errorf("cannot move the login out of %s: %w", p.ProfileDir, err)
		}
	}
	locked.Searched = append(locked.Searched, p.ProfileDir)
	return notes, locked.Save()
}

// removeAll stores the logins before it removes them.
func removeAll(removals []func() error, locked *store.Locked, layers Layers) error {
	if err := layers.Idle(); err != nil {
		return err
	}
	if err := locked.Save(); err != nil {
		return err
	}
	for _, remove := range removals {
		if err := remove(); err != nil {
			return fail.New(escape.Text(err.Error()), "delete that file")
		}
	}
	return layers.Changed()
}

// search returns every file of the profile's that holds the slot's login, and the latest that is not just a backup.
func (s Slot) search(p plan.Plan, layers Layers) (latest store.Credential, holders []place) {
	for _, pattern := range append([]string{s.File}, s.Copies...) {
		for _, at := range placesOf(path.Join(plan.Home, pattern), p, layers) {
			c, found, _ := s.read(at) // what cannot be read was no login to the agent either
			if found {
				holders = append(holders, at)
			}
			if found && pattern == s.File && c.Obtained.After(latest.Obtained) {
				latest = c
			}
		}
	}
	return latest, holders
}

// placesOf finds the saved files that match a pattern inside, in layers and in the profile's own volumes.
func placesOf(pattern string, p plan.Plan, layers Layers) (places []place) {
	entries, _ := os.ReadDir(p.ProfileDir) // no directory, no layers
	for inside := path.Dir(pattern); inside != "/"; inside = path.Dir(inside) {
		var dirs []string
		for _, entry := range entries {
			if name := layers.Name(inside); entry.Name() == name || strings.HasSuffix(entry.Name(), "__"+name) {
				dirs = append(dirs, filepath.Join(p.ProfileDir, entry.Name()))
			}
		}
		for _, volume := range p.Volumes {
			if volume.Target == inside && subpath.Within(volume.Source, p.ProfileDir) {
				dirs = append(dirs, volume.Source)
			}
		}
		for _, dir := range dirs {
			places = append(places, matches(dir, strings.TrimPrefix(pattern, inside+"/"))...)
		}
	}
	return places
}

func matches(top, pattern string) (places []place) {
	if !strings.Contains(pattern, "*") {
		return []place{{top, pattern}}
	}
	dir, err := hostiledir.Open(top)
	if err != nil {
		return nil
	}
	defer dir.Release()
	entries, _ := dir.List(path.Dir(pattern), maxCopies) // no directory, no files
	for _, entry := range entries {
		if matched, _ := filepath.Match(path.Base(pattern), entry.Name()); matched {
			places = append(places, place{top, path.Join(path.Dir(pattern), entry.Name())})
		}
	}
	return places
}
