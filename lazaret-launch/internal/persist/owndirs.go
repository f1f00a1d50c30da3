package persist

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/subpath"
)

// addOwn lays the sandbox's own directories and files over the layers.
func (l *Lease) addOwn() error {
	r := l.request
	var covering []string
	for _, target := range slices.Sorted(slices.Values(slices.Concat(r.OwnDirs, r.OwnFiles))) {
		isDir := slices.Contains(r.OwnDirs, target)
		if l.leftToVolume(target) || isDir && slices.Contains(databaseDirs, target) && l.addsDatabase(target) {
			continue
		}
		if err := l.checkMountPoint(target, isDir); err != nil {
			return err
		}
		source, err := l.makeOwn(target, isDir)
		if err != nil {
			return fmt.Errorf("cannot make this sandbox's own %s: %w", target, err)
		}
		if err := l.mountOwnDir(source, target); err != nil {
			return err
		}
		if l.newlyCovers(target) {
			covering = append(covering, target)
		}
	}
	for _, y := range l.layers {
		if subpath.Within(y.dir, r.OwnDirs...) {
			if err := l.checkMountPoint(y.dir, true); err != nil {
				return err
			}
		}
	}
	if len(covering) > 0 {
		l.Notes = append(l.Notes, fmt.Sprintf(
			"each sandbox now has its own %s\n"+
				"what the profile had stored there, such as earlier conversations, is kept; to reach it, run: "+
				"lazaret-launch %s --shared-state", some(covering), l.profile.Name))
	}
	return l.addDatabases()
}

func (l *Lease) makeOwn(target string, isDir bool) (string, error) {
	if !isDir {
		return l.request.Own.MakeFile(target)
	}
	return l.request.Own.Make(target, func(dir string) error {
		if info, err := os.Lstat(l.request.Result.Dir(target)); err == nil && l.request.Result.Exists() {
			return copyAccess(info, dir)
		}
		if subpath.Within(target, plan.Workspace) {
			return nil
		}
		if original := l.image.Find(target); original.IsDir() {
			return copyImage(original, dir)
		}
		return os.Chmod(dir, usualMode(target))
	})
}

// leftToVolume is true if the user has put a volume at target, or one above it in which nothing can be mounted.
func (l *Lease) leftToVolume(target string) bool {
	return slices.ContainsFunc(l.request.Volumes, func(volume plan.Mount) bool {
		return volume.Target == target || volume.ReadOnly && subpath.Within(target, volume.Target)
	})
}

// checkMountPoint refuses a symlink that a sandbox saved on the way to target. The runtime would follow it, and so
// put the sandbox's files over anything, Lazaret's init included.
func (l *Lease) checkMountPoint(target string, isDir bool) error {
	var above plan.Mount
	for _, m := range l.views() {
		if subpath.Within(path.Dir(target), m.Target) && len(m.Target) > len(above.Target) {
			above = m
		}
	}
	if above.Source == "" {
		return nil
	}
	root, err := os.OpenRoot(above.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := subpath.Relative(target, above.Target)
	wrong := firstObstacle(root, name, isDir)
	if wrong == "" {
		return nil
	}
	inside := path.Join(above.Target, wrong)
	remove := fmt.Sprintf("lazaret-launch %s --shared-state -- rm -d %s", l.profile.Name, inside)
	if slices.Contains(l.request.OwnDirs, above.Target) {
		remove = "podman unshare rm -d " + path.Join(l.request.Own.Dir(above.Target), wrong)
	} else if l.stack.all.with(inside, exists) == nil {
		remove = "podman unshare rm -d " + path.Join(l.stack.all.changes(), inside)
	}
	return fail.New("cannot mount "+target+": a sandbox left a symlink or the wrong kind of file at "+inside,
		"look at it, then remove it: "+remove)
}

// CheckWorkspace is checkMountPoint for the sandbox's own directories in the workspace, whose files are in root.
func (l *Lease) CheckWorkspace(root *os.Root) error {
	for _, dir := range l.request.OwnDirs {
		name, inWorkspace := subpath.Relative(dir, plan.Workspace)
		if !inWorkspace {
			continue
		}
		if wrong := firstObstacle(root, name, true); wrong != "" {
			return fail.New(
				"the sandbox cannot have its own "+name+": in the project, "+wrong+" is a symlink or a file",
				"remove it, or name the real directory in sandbox_dirs")
		}
	}
	return nil
}

// firstObstacle returns the first part of name that exists and is not what the mount needs; or "".
func firstObstacle(root *os.Root, name string, isDir bool) string {
	walked := "."
	for part := range strings.SplitSeq(name, "/") {
		walked = path.Join(walked, part)
		info, err := root.Lstat(walked)
		if err != nil {
			break
		}
		if wantDir := isDir || walked != name; wantDir && !info.IsDir() || !wantDir && !info.Mode().IsRegular() {
			return walked
		}
	}
	return ""
}

// newlyCovers says, only once, that sandboxes have saved something at target in a layer.
func (l *Lease) newlyCovers(target string) bool {
	y := holder(l.layers, path.Dir(target))
	if y == nil {
		return false
	}
	told := l.profile.record(l.profile.layer(y.owner, target).name + toldSuffix)
	if _, err := os.Lstat(told); err == nil {
		return false
	}
	if y.with(target, holdsSomething) != nil {
		return false
	}
	_ = os.WriteFile(told, nil, 0o600) // at worst the user is told again
	return true
}

func exists(root *os.Root, name string) error {
	_, err := root.Lstat(name)
	return err
}

var errEmpty = errors.New("it is empty")

// holdsSomething returns nil for a file with content, or a directory with any entry but an overlay's marks.
func holdsSomething(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil || info.Mode().IsRegular() && info.Size() > 0 {
		return err
	}
	if !info.IsDir() {
		return errEmpty
	}
	dir, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(1)
		if err != nil {
			return errEmpty
		}
		if entries[0].Type()&fs.ModeCharDevice == 0 && !strings.HasPrefix(entries[0].Name(), layertree.WhiteoutPrefix) {
			return nil
		}
	}
}
