// Package persist keeps what sandboxes write outside the workspace, as layers of changes over the image's files.
//
// Usually a sandbox writes a layer of its own, above a set-up's result and a frozen copy of the profile's layers.
// That is mounted on its stage alone. Sandboxes that write the profile's layers share those mounts, in Podman's mount
// namespace: the first one in mounts a layer, and the last one out unmounts it.
// Everything here runs as root of Podman's user namespace.
//
// A layer is hostile, since a sandbox wrote it. It is changed directly only while unmounted, and read only through an
// [os.Root] and with limits. Locks and records are kept apart, where no sandbox can write.
package persist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/inotify"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime/limits"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

// Request is what one sandbox needs.
type Request struct {
	ID, Name string // the sandbox's
	Dirs     []string
	Image    image.Image
	Volumes  []plan.Mount

	// Private has the sandbox write Dirs in a layer of its own, which needs Stage.
	Private bool
	Stage   *stage.Stage
	// Result is a set-up's store, whose files lie beneath the sandbox's own. It may be the zero value.
	Result own.Store
	// ResultFits is false once what was beneath that set-up has changed, so that its system directories are left out.
	ResultFits bool
	Kept       []string // further directories for the own layer: those that a set-up has written
	Whole      bool     // the own layer takes every directory of the image

	Own      own.Store
	OwnDirs  []string // absolute paths inside
	OwnFiles []string
	// Shared leaves out all that would be the sandbox's own, so that it sees what the layers hold there.
	Shared bool

	ProjectKey   string // the project's lasting identity
	ProjectScope bool   // no layer is shared with another project
	ProjectImage bool   // the project chose the image

	Driver layers.Driver // see [Wish]
	// Detach moves a process that will serve other sandboxes too out of this one's cgroup. It may be nil.
	Detach func(pid int) error
}

// RequestFor returns what a plan says of a Request.
func RequestFor(p plan.Plan, img image.Image, projectKey string) Request {
	return Request{
		Dirs: p.Persistent, Image: img, Volumes: p.Volumes, Private: p.Scope == plan.ScopeSandbox,
		OwnDirs: p.SandboxDirs, OwnFiles: p.SandboxFiles, Shared: p.SharedState, ProjectKey: projectKey,
		ProjectScope: p.Scope == plan.ScopeProject, ProjectImage: p.ProjectImage || p.Toolchain != nil,
	}
}

// Lease is one sandbox's use of a profile.
type Lease struct {
	Mounts []plan.Mount
	Notes  []string
	// Turns is empty unless sandboxes share dpkg's database, and so must take turns at it.
	Turns Turns

	profile  Profile
	request  Request
	image    layertree.Node
	presence filelock.Lock
	layers   []*layer // the shared ones, sorted by directory
	frozen   frozen
	stack    stack

	databases []string         // the directories of databaseDirs that are the sandbox's own
	arrivals  *inotify.Watcher // see watchTemplates
	watching  sync.WaitGroup
}

// Acquire mounts the directories, or joins the sandboxes that have. A lease with no directories still keeps Reset away.
// Call [Profile.Reap] afterwards even if it fails.
func (p Profile) Acquire(ctx context.Context, r Request) (*Lease, error) {
	lease, err := p.acquire(ctx, r)
	if err != nil {
		return nil, p.explain(err)
	}
	// Outside the profile's lock, since a first copy can take a while.
	err = lease.stackOwn(ctx)
	if err == nil {
		err = lease.addOwn()
	}
	if err != nil {
		lease.Release()
		return nil, p.explain(err)
	}
	return lease, nil
}

func (p Profile) explain(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fail.New("the disk that holds "+p.Dir+" is full",
			"free some space and launch again; what the profile has saved is intact")
	}
	return err
}

func (p Profile) acquire(ctx context.Context, r Request) (*Lease, error) {
	if err := p.admit(r); err != nil {
		return nil, err
	}
	leave, err := p.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	if err := p.checkFormat(); err != nil {
		return nil, err
	}
	others := p.users()
	p.clearAfter(others)
	lease := &Lease{profile: p, request: r}
	if err := lease.begin(ctx, others); err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

func (l *Lease) begin(ctx context.Context, others users) (err error) {
	p, r := l.profile, l.request
	if l.presence, err = p.addUser(r.ID, r.Name); err != nil {
		return err
	}
	if len(r.Dirs)+len(r.OwnDirs)+len(r.Kept) == 0 && !r.Whole {
		return nil
	}
	if l.image, err = p.imageRoot(ctx, r.Image, others); err != nil {
		return err
	}
	if !r.Private {
		return l.mount(ctx, others)
	}
	if l.frozen, err = l.freeze(ctx, others); err != nil {
		return err
	}
	return os.Symlink(nameTag(r.Image), p.record(r.ID+"."+l.frozen.key+frozenSuffix+usesSuffix))
}

// admit refuses what cannot be kept safely.
func (p Profile) admit(r Request) error {
	for _, dir := range r.Dirs {
		if r.Image.ID == "" && isBorrowed(dir) {
			return fail.New(fmt.Sprintf(`cannot persist %s: with image = "host" it is the host's own, read-only`, dir),
				"install under "+plan.Home+"/.local, or give the profile an image")
		}
	}
	if (len(r.Dirs) > 0 || r.Whole) && strings.Contains(p.Dir, ":") {
		return fail.New("fuse-overlayfs cannot use "+p.Dir+", which has a colon in it",
			"set data_root to a path without one")
	}
	// No overlay allows changes behind its back, and fuse-overlayfs would follow a symlink that appeared so.
	for _, volume := range r.Volumes {
		rest, beneath := subpath.Relative(volume.Source, p.Dir)
		top, _, _ := strings.Cut(rest, "/")
		above := subpath.Within(p.Dir, volume.Source)
		if len(r.Dirs) > 0 && volume.Source != "" && !volume.ReadOnly && (above || beneath && isLayerDir(top)) {
			return fail.New("the volume "+volume.Source+" would let the sandbox write the profile's layers directly",
				"mount a folder of its own, such as {profile_dir}/data, or make the volume read-only")
		}
	}
	return nil
}

// isBorrowed is true of what the host's image takes from the host, or generates.
func isBorrowed(dir string) bool {
	return subpath.Within(dir, "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
}

func (l *Lease) mount(ctx context.Context, others users) error {
	p, r := l.profile, l.request
	l.chooseLayers(others)
	var unmounted []*layer
	for _, y := range l.layers {
		l.Mounts = append(l.Mounts, plan.Mount{Source: y.merged(), Target: y.dir})
		if err := os.Symlink(nameTag(r.Image), p.record(r.ID+"."+y.name+usesSuffix)); err != nil {
			return err
		}
		joined, err := y.join(r, others.of(y))
		if err == nil && !joined {
			unmounted = append(unmounted, y)
			err = y.prepare(l.image)
		}
		if err != nil {
			return err
		}
	}
	if err := p.thaw(ctx, unmounted, others); err != nil {
		return err
	}
	notes, err := update(p.Merger, unmounted, l.image, imageID(r.Image))
	if err != nil {
		return err
	}
	for _, y := range unmounted {
		if err := l.mountShared(y); err != nil {
			return err
		}
	}
	for _, y := range l.layers {
		if err := y.awaitUsable(); err != nil {
			return err
		}
	}
	if holder(l.layers, dpkgDir) != nil && l.image.Find(dpkgDir+"/status").Exists() {
		l.Turns = turnsFor(r.ID, r.Name)
	}
	l.Notes = slices.Concat(l.Notes, notes, l.Closing())
	return nil
}

// Closing returns what to tell the user when the command has ended.
func (l *Lease) Closing() []string {
	dir := l.profile.Dir
	if l.request.Private {
		dir = l.profile.DataRoot
	}
	if len(l.request.Dirs) == 0 || !limits.DiskIsFull(dir, lowSpace) {
		return nil
	}
	return []string{"the disk that holds " + dir + " is full, so writes to persisted directories fail; " +
		"free some space there or inside the sandbox"}
}

// Watch calls lost if a daemon ends before Release. The sandbox cannot use that directory again.
// It also hands the sandbox the first data of a database that another one installs meanwhile.
func (l *Lease) Watch(lost func(error)) {
	l.watchTemplates()
	for _, y := range slices.Concat(l.layers, l.stack.overlays) {
		if y.daemon == nil {
			continue
		}
		go func() {
			if y.daemon.Wait(context.Background()) == nil {
				lost(fail.New("the fuse-overlayfs process that served "+y.dir+" has ended",
					"launch again; what had been written is kept"))
			}
		}()
	}
}

// Release ends the lease once the sandbox is dead, and the caller has undone its own mounts of [Lease.Mounts].
// It is quick, and leaves the unmounting to [Profile.Reap].
func (l *Lease) Release() {
	l.stopWatchingTemplates()
	l.stack.close()
	for _, y := range l.layers {
		if y.daemon != nil {
			y.daemon.Close()
		}
		_ = y.touch() // without it, a set-up is taken for fresh a little longer
	}
	if l.presence.File != nil {
		_ = os.Remove(l.presence.Name())
		l.presence.Release()
	}
}

// imageRoot returns the image's layers. Reading them in place saves two calls of Podman; with a storage driver other
// than overlay, Podman has to mount the image.
func (p Profile) imageRoot(ctx context.Context, img image.Image, others users) (layertree.Node, error) {
	if img.ID == "" || len(img.Layers) > 0 {
		return layertree.Node{Dirs: img.Layers}, nil
	}
	record := p.record(img.ID + mountedSuffix)
	if dir, err := os.Readlink(record); err == nil {
		if len(others) > 0 {
			return layertree.Node{Dirs: []string{dir}}, nil
		}
		if err := p.tidy(ctx, nil); err != nil { // the record may be from before a reboot
			return layertree.Node{}, err
		}
	}
	dir, err := mountImage(ctx, p.Tools, img)
	if err != nil {
		return layertree.Node{}, err
	}
	return layertree.Node{Dirs: []string{dir}}, os.Symlink(dir, record)
}

func imageID(img image.Image) string { return cmp.Or(img.ID, plan.HostImage) }
