package persist

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/lazaret-launch/internal/podman"
)

// format is the version of the layers' layout and of the records.
const format = 1

// The records of a profile, in <data_root>/.layers/<profile>. That directory's own lock orders every change.
// What a launch has to make is an empty file or a short symlink, so a user can still get in to delete things when the
// disk is full.
const (
	formatName     = "format"
	userSuffix     = ".user"     // <id>.<name>: locked by the keeper of a running sandbox
	usesSuffix     = ".uses"     // <id>.<layer>: leads to the tag of that sandbox's image name
	pointSuffix    = ".point"    // <id>.<number>.<layer>: leads to a mount point that is made for that sandbox
	daemonSuffix   = ".daemon"   // <layer>: locked by its fuse-overlayfs
	driverSuffix   = ".driver"   // <layer>: leads to the name of any other driver that has it mounted
	imageSuffix    = ".image"    // <layer>: the id of the image that it was last mounted over
	snapshotSuffix = ".snapshot" // <layer>: what that image had there
	legibleSuffix  = ".legible"  // <image id>__<path>: leads to whether the kernel can read the deletions there
	writtenSuffix  = ".written"  // <layer>: its time is when a sandbox last began or ended to write the layer
	pouredSuffix   = ".poured"   // <layer>.<result>: it has been given what that set-up wrote
	frozenSuffix   = ".frozen"   // <key>: see frozen
	mountedSuffix  = ".mounted"  // <image id>: where Podman mounted it for us
	toldSuffix     = ".told"     // <path>: the user knows that a sandbox's own directory covers saved files there
)

// Profile is the storage of one profile.
type Profile struct {
	DataRoot, Name, Dir string
	Tools               podman.Tools
	Merger              Merger // only Acquire needs it

	apart bool // Dir holds one layer of the whole root, with its records; see wholeLayer
}

func (p Profile) record(name string) string {
	if p.apart {
		return filepath.Join(p.Dir, "work", name)
	}
	return filepath.Join(p.DataRoot, ".layers", p.Name, name)
}

// records lists the records of one kind, without their suffix.
func (p Profile) records(suffix string) []string {
	var found []string
	entries, _ := os.ReadDir(p.record(""))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			found = append(found, name)
		}
	}
	return found
}

// enter takes the profile's lock.
func (p Profile) enter() (leave func(), err error) {
	if err := os.MkdirAll(p.record(""), 0o700); err != nil {
		return nil, err
	}
	gate, err := filelock.Take(context.Background(), p.record(""), filelock.Exclusive)
	return gate.Release, err
}

var errDamagedFormat = errors.New("does not hold a format version")

func (p Profile) checkFormat() error {
	text, err := os.ReadFile(p.record(formatName))
	if errors.Is(err, fs.ErrNotExist) {
		p.markToldOfScope() // a new profile has never known another
		return atomicfile.Write(p.record(formatName), fmt.Appendln(nil, format), 0o600)
	} else if err != nil {
		return err
	}
	switch version, err := strconv.Atoi(strings.TrimSpace(string(text))); {
	case len(text) == 0: // written just before a loss of power
		return nil
	case err != nil:
		return fail.Hint(fmt.Errorf("%s %w", p.record(formatName), errDamagedFormat),
			"remove that file, or start afresh: lazaret-launch reset "+p.Name)
	case version > format:
		return fail.New(fmt.Sprintf("the profile %s was saved by a newer Lazaret, in format %d; "+
			"this one reads format %d",
			p.Name, version, format), "upgrade Lazaret, or use another profile name or data_root")
	}
	return nil
}

// mountedLayers lists those that are mounted, or were until a crash.
func (p Profile) mountedLayers() []*layer {
	var mounted []*layer
	for _, name := range slices.Concat(p.records(daemonSuffix), p.records(driverSuffix)) {
		mounted = append(mounted, p.layerNamed(name))
	}
	return mounted
}

// clearAfter removes from the layers what sandboxes that have ended left in the way of others.
func (p Profile) clearAfter(running users) {
	p.removeMountPoints(running)
	for _, y := range p.mountedLayers() {
		y.freeTurn(running)
	}
}

// tidy undoes whatever no running sandbox still needs. It works from the records alone.
func (p Profile) tidy(ctx context.Context, running users) error {
	p.clearAfter(running)
	var errs []error
	for _, y := range p.mountedLayers() {
		if len(running.of(y)) == 0 {
			errs = append(errs, y.unmount())
		}
	}
	p.removeMountPoints(running) // of the layers that a crash had left out of reach
	p.dropFrozen(running, frozen.isOutdated)
	if len(running) == 0 {
		for _, id := range p.records(mountedSuffix) {
			_, _ = p.Tools.Output(ctx, "image", "unmount", id) // the image may be gone, or the machine rebooted
			errs = append(errs, os.Remove(p.record(id+mountedSuffix)))
		}
	}
	return errors.Join(errs...)
}

// Reap unmounts the layers unless a sandbox still uses them. It serves a keeper that was killed as well as a live one.
func (p Profile) Reap(ctx context.Context) error {
	if _, err := os.Stat(p.record("")); err != nil {
		return nil //nolint:nilerr // the profile has never run
	}
	p.flush()
	leave, err := p.enter()
	if err != nil {
		return err
	}
	defer leave()
	if p.checkFormat() != nil {
		return nil // a newer release's to reap
	}
	return p.tidy(ctx, p.users())
}
