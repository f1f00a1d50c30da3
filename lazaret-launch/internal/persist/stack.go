package persist

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

// A stack is one sandbox's own layer, and what lies beneath it.
type stack struct {
	all      *layer   // nil if the sandbox has no use for one
	id       string   // of what lies beneath
	dirs     []string // where parts of all are mounted; none lies in another
	overlays []*layer // those of its mounts that are overlays, with those of its own directories
	running  bool     // a sandbox may have written it since its snapshot
}

// wholeLayer is a layer that covers the whole root. Its tree and its records lie in dir.
func wholeLayer(dir string, lower layertree.Node, hiding, remedy string) *layer {
	return &layer{
		profile: Profile{Dir: dir, apart: true}, dir: "/", name: "root", lower: lower,
		upper: filepath.Join(dir, "root"), scratch: filepath.Join(dir, "work"), hiding: hiding, remedy: remedy,
	}
}

func (y *layer) makeDirs() error {
	return errors.Join(os.MkdirAll(y.changes(), 0o700), os.MkdirAll(filepath.Join(y.work(), "work"), 0o700))
}

// makePath returns where a wholeLayer that is at rest has the directory dir, and makes what is missing.
func (y *layer) makePath(dir string) (string, error) {
	made, below := y.changes(), y.lower
	for name := range strings.SplitSeq(dir[1:], "/") {
		made, below = filepath.Join(made, name), below.Child(name)
		if err := makeOver(made, below); err != nil {
			return "", err
		}
	}
	return made, nil
}

// convertWhereKernelReads readies a layer for lying beneath others, with either overlay.
func (y *layer) convertWhereKernelReads(id string) error {
	if checkDisk(y.changes()) != nil {
		return nil //nolint:nilerr // only fuse-overlayfs will read it
	}
	return y.convert(id)
}

// stackOwn mounts the sandbox's own layer.
func (l *Lease) stackOwn(ctx context.Context) error {
	r, s := l.request, &l.stack
	if err := l.pourResult(ctx); err != nil {
		return err
	}
	below, id := l.beneathOwn()
	s.dirs, s.id = l.ownLayerDirs(below), id
	if len(s.dirs) == 0 {
		return nil
	}
	s.all = wholeLayer(r.Own.Root(), below, "files that "+r.Name+" has changed hide newer ones: %s",
		"to start afresh: lazaret-launch discard "+r.Name)
	if err := errors.Join(r.Own.Open(), s.all.makeDirs()); err != nil {
		return err
	}
	s.all.removeOwnPoints()
	notes, err := update(l.profile.Merger, []*layer{s.all}, below, s.id)
	if err != nil {
		return err
	}
	l.Notes = slices.Concat(l.Notes, notes, l.Closing())
	s.running = true
	for _, dir := range s.dirs {
		y := &layer{profile: s.all.profile, dir: dir, name: "in-" + own.Encode(dir)}
		if err := y.findLower(below); err != nil {
			return err
		}
		if y.upper, err = s.all.makePath(dir); err != nil {
			return err
		}
		if err := l.mountOwn(y, s.all, l.image.Find(dir)); err != nil {
			return err
		}
	}
	return nil
}

// beneathOwn returns all that lies beneath the own layer, and what identifies that.
func (l *Lease) beneathOwn() (below layertree.Node, id string) {
	r := l.request
	if r.Result.Exists() {
		below.Dirs = append(below.Dirs, filepath.Join(r.Result.Root(), homesName))
	}
	if r.Result.Exists() && r.ResultFits {
		below.Dirs = append(below.Dirs, filepath.Join(r.Result.Root(), "root"))
	}
	if l.frozen.key != "" {
		below.Dirs = append(below.Dirs, l.frozen.root())
	}
	id = imageID(r.Image)
	for _, dir := range below.Dirs {
		id += " " + filepath.Base(filepath.Dir(dir)) + filepath.Base(dir)
	}
	below.Dirs = append(below.Dirs, l.image.Dirs...)
	if skeleton := l.profile.record(plan.HostImage); r.Image.ID == "" && makeHostSkeleton(skeleton) == nil {
		below.Dirs = append(below.Dirs, skeleton)
	}
	return below, hashOf(nil, id)
}

// makeHostSkeleton lays out those directories of the host's image that a sandbox can write.
func makeHostSkeleton(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, "var/tmp")); err == nil {
		return nil
	}
	var errs []error
	for _, name := range []string{"/", "/home", plan.Home, "/var", "/var/tmp"} {
		errs = append(errs, os.MkdirAll(dir+name, 0o700), os.Chmod(dir+name, usualMode(name)))
	}
	return errors.Join(errs...)
}

// ownLayerDirs says where the own layer is mounted.
func (l *Lease) ownLayerDirs(below layertree.Node) []string {
	r := l.request
	dirs := slices.Clone(r.Kept)
	if r.Whole {
		dirs = append(dirs, plan.Home)
		tops, _ := below.Children() // what cannot be read is not kept
		for _, top := range tops {
			if top.Info.IsDir() && l.mayKeep(top.Name) {
				dirs = append(dirs, top.Name)
			}
		}
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool {
		isTaken := l.leftToVolume(dir) || slices.Contains(r.OwnDirs, dir) || subpath.Within(dir, r.Dirs...)
		return isTaken || !l.mayKeep(dir)
	})
	if r.Private {
		dirs = append(dirs, r.Dirs...)
	}
	slices.Sort(dirs)
	var outermost []string
	for _, dir := range dirs {
		if !subpath.Within(dir, outermost...) || l.liesInOtherMount(dir) && !slices.Contains(outermost, dir) {
			outermost = append(outermost, dir)
		}
	}
	return outermost
}

// liesInOtherMount is true of a persistent directory that a volume or an own directory would otherwise cover.
func (l *Lease) liesInOtherMount(dir string) bool {
	return subpath.Within(dir, l.request.OwnDirs...) || subpath.Within(dir, plan.Targets(l.request.Volumes)...)
}

// mayKeep leaves out the top directories that belong to one run, and those that the host's image borrows.
func (l *Lease) mayKeep(dir string) bool {
	ofOneRun := []string{"/dev", "/proc", "/run", "/sys", "/tmp", plan.Workspace}
	return !slices.Contains(ofOneRun, dir) && (l.request.Image.ID != "" || !isBorrowed(dir))
}

// mountOwnDir mounts one of sandbox_dirs or sandbox_files, above what a set-up has left there.
func (l *Lease) mountOwnDir(source, target string) error {
	r := l.request
	made := r.Result.Dir(target)
	if info, err := os.Lstat(made); !r.Result.Exists() || err != nil || !info.IsDir() || layertree.IsEmptyDir(made) {
		l.Mounts = append(l.Mounts, plan.Mount{Source: source, Target: target, Alone: true})
		return nil //nolint:nilerr // the set-up left nothing there
	}
	y := &layer{
		profile: Profile{Dir: r.Own.Root(), apart: true}, dir: target, name: "dir-" + own.Encode(target),
		upper: source, lower: layertree.Node{Name: target, Dirs: []string{made}},
	}
	// An overlay empties its own scratch space, so the mark of a conversion lies in another.
	marked := *y
	marked.scratch = y.record("-marks")
	if err := marked.makeDirs(); err != nil {
		return err
	}
	return l.mountOwn(y, &marked, layertree.Node{})
}

// mountOwn mounts y for this sandbox alone. converted holds y, and image is the image's part of what lies below it.
func (l *Lease) mountOwn(y, converted *layer, image layertree.Node) error {
	r, m := l.request, plan.Mount{Target: y.dir, Alone: true}
	y.scratch = y.record("-work")
	return l.tryDrivers(y, image, func(driver layers.Driver) error {
		if err := converted.readyFor(driver, l.stack.id); err != nil {
			return err
		}
		if driver == layers.Plain {
			m.Source = y.changes()
			l.Mounts = append(l.Mounts, m)
			return nil
		}
		err := y.mountOnStage(r.Stage, m, driver, r.Detach)
		if err == nil || y.daemon != nil {
			l.stack.overlays = append(l.stack.overlays, y)
		}
		return err
	})
}

// mountOnStage gives one sandbox y, by either overlay.
func (y *layer) mountOnStage(s *stage.Stage, m plan.Mount, driver layers.Driver, detach func(pid int) error) error {
	if err := os.MkdirAll(y.work(), 0o700); err != nil {
		return err
	}
	return s.MountOn(m, func(point stage.Point) error {
		y.point = point.Path
		err := y.start(driver, detach)
		if err == nil {
			err = y.awaitUsable()
		}
		y.point = point.View
		// The kernel leaves it closed to everyone, and then the user could not delete it.
		_ = os.Chmod(path.Join(y.work(), "work"), 0o700)
		return err
	})
}

// views returns all the mounts, each with a source that can be read here.
func (l *Lease) views() []plan.Mount {
	views := slices.Clone(l.Mounts)
	for _, y := range l.stack.overlays {
		views = append(views, plan.Mount{Source: y.merged(), Target: y.dir})
	}
	return views
}

// close leaves the own layer at rest. The kernel's overlays stay until the stage ends, but nothing uses them.
func (s *stack) close() {
	for _, y := range s.overlays {
		_ = y.daemon.stop() // it also ends with this process
	}
	s.overlays = nil
	if !s.running {
		return
	}
	s.running = false
	s.all.removeOwnPoints()
	// What lies beneath may be gone by the next launch. Without this, more counts as the sandbox's own work then.
	if covered, err := s.all.takeSnapshot(); err == nil {
		covered.Hidden = s.all.lastSnapshot().Hidden
		_ = s.all.saveSnapshot(covered, s.id)
	}
}
