package persist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
)

// homesName is the part of a result's layer that can lie over any image.
const homesName = "homes"

// KeepNew moves into the own layer the directories of arrivals, which a set-up made at the top of the root.
// It returns the top directories in which the layer has anything. The lease must have been released.
func (l *Lease) KeepNew(arrivals string) (written []string, err error) {
	all := l.stack.all
	if all == nil {
		return nil, nil
	}
	entries, _ := os.ReadDir(arrivals) // no directory, nothing new
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && l.mayKeep("/"+name) && !all.lower.Child(name).Exists() {
			_ = os.Rename(filepath.Join(arrivals, name), filepath.Join(all.changes(), name)) // or the layer has it
		}
	}
	entries, err = os.ReadDir(all.changes())
	for _, entry := range entries {
		if entry.IsDir() && !layertree.IsEmptyDir(filepath.Join(all.changes(), entry.Name())) {
			written = append(written, "/"+entry.Name())
		}
	}
	return written, errors.Join(err, os.RemoveAll(arrivals))
}

// MoveTo turns the own layer into that of a set-up's result. The lease must have been released.
func (l *Lease) MoveTo(result own.Store) error {
	all, homes := l.stack.all, filepath.Join(result.Root(), homesName)
	if err := os.Mkdir(homes, 0o700); err != nil || all == nil {
		return err
	}
	if err := all.convertWhereKernelReads("a result"); err != nil {
		return err
	}
	for _, dir := range []string{plan.Home, "/home"} {
		if err := os.Rename(all.changes()+dir, homes+dir); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return os.Rename(all.changes(), filepath.Join(result.Root(), "root"))
}

// pourResult copies into the layers that sandboxes share what a set-up has added there, since nothing can lie between
// those and the image. It does so once for each result, and replaces nothing.
func (l *Lease) pourResult(ctx context.Context) error {
	r := l.request
	if !r.Result.Exists() || len(l.layers) == 0 {
		return nil
	}
	top := r.Result.Root()
	made := layertree.Node{Dirs: []string{filepath.Join(top, homesName), filepath.Join(top, "root")}}
	leave, err := l.profile.enter()
	if err != nil {
		return err
	}
	defer leave()
	for _, y := range slices.Backward(l.layers) {
		done, part := y.record("."+filepath.Base(top)+pouredSuffix), made.Find(y.dir)
		if _, err := os.Lstat(done); err == nil || len(part.Dirs) == 0 || !r.ResultFits && !isHome(y.dir) {
			continue
		}
		if err := clone.Tree(ctx, part.Dirs[0], y.merged(), clone.Copy); err != nil {
			return fmt.Errorf("cannot copy what the set-up wrote in %s: %w", y.dir, err)
		}
		if err := os.WriteFile(done, nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}
