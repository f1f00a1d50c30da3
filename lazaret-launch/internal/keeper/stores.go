package keeper

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/setup/prepared"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/policy/subpath"
)

// abandonedAfter is when a scratch directory that no journal names is taken for that of a launcher which was killed.
const abandonedAfter = 7 * 24 * time.Hour

// storage is the data root for the sandbox's checkout and all else that is its own.
func (l launch) storage() string { return cmp.Or(l.scratch, l.plan.DataRoot) }

// findStores finds what the sandbox has kept, and completes the plan with it.
func (l *launch) findStores(o order.Order) error {
	l.outcomeKey = o.ProjectKey
	l.own = own.Of(l.storage(), "", l.name)
	l.setup = &prepared.Sandbox{Plan: l.plan}
	if l.plan.Project == "" {
		return nil
	}
	l.projectKey = o.ProjectKey
	if l.scratch == "" {
		l.own = own.Of(l.plan.DataRoot, l.projectKey, l.name)
	}
	l.addEarlierOwn()
	l.setup = &prepared.Sandbox{
		Plan: l.plan, Wish: o.Setup, Store: l.own, Cache: results.CacheOf(l.plan.DataRoot, l.projectKey),
	}
	_, noCheckout := os.Lstat(filepath.Join(o.WorkDir, l.name, "branch", "tree"))
	return l.admit(noCheckout == nil && l.scratch == "")
}

// addEarlierOwn keeps in sight what the sandbox stored while the built-in profiles listed directories for it.
func (l *launch) addEarlierOwn() {
	if l.plan.SharedState {
		return
	}
	p := &l.plan
	isWanted := func(target string) bool {
		isListed := slices.Contains(p.SandboxDirs, target) || slices.Contains(p.SandboxFiles, target)
		return !isListed && !slices.Contains(p.Persistent, target) && !subpath.Within(target, plan.Workspace) &&
			subpath.Within(target, p.Persistent...)
	}
	unwanted := func(target string) bool { return !isWanted(target) }
	dirs, files := l.own.Earlier()
	p.SandboxDirs = slices.Concat(p.SandboxDirs, slices.DeleteFunc(dirs, unwanted))
	p.SandboxFiles = slices.Concat(p.SandboxFiles, slices.DeleteFunc(files, unwanted))
}

// passScratchOn spares the scratch directory if the launcher's next keeper goes on in it.
func (s *sandbox) passScratchOn(status int, err error) {
	_, isDue := errors.AsType[clientkeeper.SetupDue](err)
	isDone := s.purpose == plan.ForSetup && status == 0 && err == nil
	if s.scratch != "" && s.journal != nil && (isDue || isDone) {
		_ = s.journal.Update(func(r *journal.Record) { r.Scratch = "" }) // at worst the set-up runs again
	}
}

func undoScratch(r journal.Record) error {
	if r.Scratch == "" {
		return nil
	}
	entries, _ := os.ReadDir(order.Scratches(r.DataRoot)) // no directory, nothing left
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(order.Scratches(r.DataRoot), entry.Name())) // the next tries again
		}
	}
	return os.RemoveAll(r.Scratch)
}
