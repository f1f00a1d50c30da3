package cpverb

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/errand"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/setup/prepared"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/absent"
	"lazaret/lazaret-launch/internal/transfer"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/subpath"
)

// reach returns how to run a command where a sandbox's path can be seen: in it, or else in an inspecting sandbox
// that has what it keeps.
func (s scene) reach(side transfer.Side) (prefix []string, stop func(), err error) {
	here := s.here()
	running, notRunning := live.Find(s.Dirs.Run, side.Sandbox)
	if notRunning == nil && (live.IsOf(running, here.Project) || !here.Has(side.Sandbox)) {
		return helper.InsideArgv(s.Dirs, running.ID), func() {}, allowCopy(here, running)
	}
	if !here.Has(side.Sandbox) {
		return nil, nil, cmp.Or(absent.Explain(here, side.Sandbox), notRunning)
	}
	if err := absent.ExplainWork(here, side.Sandbox); err != nil {
		return nil, nil, err
	}
	owner, dataRoot := here.Project, here.DataRoot
	var mounts []plan.Mount
	release := func() {}
	if store, err := shadow.PeekOf(owner, side.Sandbox); err == nil && store.Works[shadow.Checkout] != nil {
		if store, err = shadow.TakeOf(owner, side.Sandbox, transfer.Patience); err != nil {
			return nil, nil, err
		}
		release = store.Release
		mounts = append(mounts, plan.Mount{Source: store.Tree(), Target: plan.Workspace})
	}
	kept := own.Of(dataRoot, owner.Key, side.Sandbox)
	for _, target := range kept.Targets() {
		if !subpath.Within(path.Clean(side.Path), target) {
			continue
		}
		setup := prepared.Sandbox{Store: kept, Cache: results.CacheOf(dataRoot, owner.Key)}
		mount, isWhole := setup.Holder(target, path.Clean(side.Path))
		if !isWhole {
			release()
			return nil, nil, fail.New(
				"part of "+escape.Text(side.Path)+" is the set-up's, and only a sandbox sees the two together",
				"name a file in it, or run: lazaret-launch exec "+side.Sandbox+" -- tar -c PATH")
		}
		mounts = append(mounts, mount)
	}
	for _, target := range kept.ChangedViews() {
		source := filepath.Join(here.Root, strings.TrimPrefix(target, plan.Workspace))
		if _, err := os.Stat(source); err != nil { // the changes are all that is left
			source = filepath.Join(kept.View(target), "nothing")
			_ = os.Mkdir(source, 0o755) // the mount reports a failure
		}
		isTaken := slices.ContainsFunc(mounts, func(m plan.Mount) bool { return subpath.Within(target, m.Target) })
		if subpath.Within(path.Clean(side.Path), target) && !isTaken {
			mounts = append(mounts, plan.Mount{Source: source, Target: target, View: kept.View(target)})
		}
	}
	showsPath := func(m plan.Mount) bool { return subpath.Within(path.Clean(side.Path), m.Target) }
	if !slices.ContainsFunc(mounts, showsPath) {
		release()
		return nil, nil, fail.New(
			fmt.Sprintf("no sandbox named %s is running, or has kept %s", side.Sandbox, escape.Text(side.Path)),
			"of one that has ended in this project, only its private checkout, its sandbox_dirs and the views "+
				"that it changed remain")
	}
	prefix, stopInspecting, err := errand.Inspect(s.Dirs, launchreview.Inspection{DataRoot: dataRoot, Mounts: mounts})
	if err != nil {
		release()
		return nil, nil, err
	}
	return prefix, func() {
		stopInspecting()
		release()
	}, nil
}

// allowCopy lets files pass to and from another project's sandbox only from a place that is no project.
func allowCopy(here stored.Project, m manifest.Manifest) error {
	if live.IsOf(m, here.Project) {
		return nil
	}
	if _, err := os.Lstat(filepath.Join(here.Root, ".git")); err == nil || here.Key != "" {
		return fail.New(m.Name+" is a sandbox of another project, "+m.Project+", so nothing was copied",
			"if you mean that one, run this there")
	}
	cli.Tell(m.Name + " is the sandbox of " + m.Project)
	return nil
}
