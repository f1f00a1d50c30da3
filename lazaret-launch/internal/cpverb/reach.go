package cpverb

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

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

// patience is how long cp waits for another verb that is using an ended sandbox.
const patience = 30 * time.Second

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
	var checkout []plan.Mount
	release := func() {}
	if store, err := shadow.PeekOf(here.Project, side.Sandbox); err == nil && store.Works[shadow.Checkout] != nil {
		if store, err = shadow.TakeOf(here.Project, side.Sandbox, patience); err != nil {
			return nil, nil, err
		}
		release = store.Release
		checkout = []plan.Mount{{Source: store.Tree(), Target: plan.Workspace}}
	}
	mounts, err := withKept(checkout, here, side)
	if err != nil {
		release()
		return nil, nil, err
	}
	inspection := launchreview.Inspection{DataRoot: here.DataRoot, Mounts: mounts}
	prefix, stopInspecting, err := errand.Inspect(s.Dirs, inspection)
	if err != nil {
		release()
		return nil, nil, err
	}
	return prefix, func() {
		stopInspecting()
		release()
	}, nil
}

// withKept adds the own directories and views of an ended sandbox that hold a path. It fails if nothing shows that.
func withKept(mounts []plan.Mount, here stored.Project, side transfer.Side) ([]plan.Mount, error) {
	wanted := path.Clean(side.Path)
	kept := own.Of(here.DataRoot, here.Key, side.Sandbox)
	setup := prepared.Sandbox{Store: kept, Cache: results.CacheOf(here.DataRoot, here.Key)}
	for _, target := range kept.Targets() {
		if !subpath.Within(wanted, target) {
			continue
		}
		mount, isWhole := setup.Holder(target, wanted)
		if !isWhole {
			return nil, fail.New(
				"part of "+escape.Text(side.Path)+" is the set-up's, and only a sandbox sees the two together",
				"name a file in it, or run: lazaret-launch exec "+side.Sandbox+" -- tar -c PATH")
		}
		mounts = append(mounts, mount)
	}
	for _, target := range kept.ChangedViews() {
		if !subpath.Within(wanted, target) || subpath.Within(target, plan.Targets(mounts)...) {
			continue
		}
		source := filepath.Join(here.Root, strings.TrimPrefix(target, plan.Workspace))
		if _, err := os.Stat(source); err != nil { // the changes are all that is left
			source = filepath.Join(kept.View(target), "nothing")
			_ = os.Mkdir(source, 0o755) // the mount reports a failure
		}
		mounts = append(mounts, plan.Mount{Source: source, Target: target, View: kept.View(target)})
	}
	if !subpath.Within(wanted, plan.Targets(mounts)...) {
		return nil, fail.New(
			fmt.Sprintf("no sandbox named %s is running, or has kept %s", side.Sandbox, escape.Text(side.Path)),
			"of one that has ended in this project, only its private checkout, its sandbox_dirs and the views "+
				"that it changed remain")
	}
	return mounts, nil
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
