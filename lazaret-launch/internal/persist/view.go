package persist

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"lazaret/internal/filelock"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/layers"
)

// MountView gives a sandbox a directory of the host's, with its own changes laid over it. The host's lies beneath
// read-only, so that no fault of an overlay can reach it. The view ends with the stage and this process.
func MountView(s *stage.Stage, m plan.Mount) error {
	wish, err := Wish()
	if err != nil {
		return err
	}
	beneath := "beneath" + m.Target // no view lies in another
	if err := s.Bind(m.Source, beneath, true); err != nil {
		return err
	}
	y := &layer{
		profile: Profile{Dir: m.View, apart: true}, dir: m.Target, name: "view",
		upper: filepath.Join(m.View, own.ViewChanges),
		lower: layertree.Node{Name: m.Target, Dirs: []string{s.Path(beneath)}},
	}
	y.scratch = y.record("-work")
	top, err := s.Root().Lstat(beneath)
	if err == nil {
		err = errors.Join(y.makeDirs(), copyAccess(top, y.changes()))
	}
	if err != nil {
		return err
	}
	// Only fuse-overlayfs reads the marks that it may have left.
	_, neverFuse := os.Lstat(y.record(daemonSuffix))
	if wish != layers.Fuse && neverFuse != nil && checkDisk(y.changes()) == nil {
		err = y.mountOnStage(s, plan.Mount{Target: m.Target}, layers.Kernel, nil)
		if err == nil || wish == layers.Kernel {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	last, err := filelock.Take(ctx, y.record(daemonSuffix), filelock.Exclusive) // its keeper may still be tidying up
	if err != nil {
		return err
	}
	last.Release()
	return y.mountOnStage(s, plan.Mount{Target: m.Target}, layers.Fuse, nil)
}
