package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/buildstep"
)

// mounts remembers what the image must not keep.
type mounts struct {
	mounted []string
	made    []string // parents first
}

func (m *mounts) add(all []buildstep.Mount) error {
	slices.SortStableFunc(all, func(a, b buildstep.Mount) int { return strings.Compare(a.Target, b.Target) })
	for _, one := range all {
		if err := m.addOne(one); err != nil {
			return fmt.Errorf("cannot mount %s: %w", one.Target, err)
		}
	}
	// The step must see nothing that the key of its cached layer leaves out.
	roots, _ := filepath.Glob(buildstep.FromPrefix + "*")
	others, _ := filepath.Glob(buildstep.Context + "*")
	for _, root := range slices.Concat(roots, others) {
		if err := unix.Unmount(root, unix.MNT_DETACH); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}

func (m *mounts) addOne(one buildstep.Mount) error {
	if one.Type == buildstep.Bind {
		return m.bind(one)
	}
	made := len(m.made)
	if err := m.makeTarget(one.Target, true); err != nil {
		return err
	}
	if one.Type == buildstep.Tmpfs || m.covers(one.Target) {
		return m.mount("tmpfs", one.Target, "tmpfs", 0)
	}
	if len(m.made) == made && one.UID == 0 && one.GID == 0 && one.Mode == 0 {
		return nil
	}
	return errors.Join(os.Chown(one.Target, one.UID, one.GID), unix.Chmod(one.Target, uint32(cmp.Or(one.Mode, 0o755))))
}

func (m *mounts) covers(name string) bool {
	return slices.ContainsFunc(m.mounted, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

func (m *mounts) mount(source, target, kind string, flags uintptr) error {
	err := unix.Mount(source, target, kind, flags, "")
	if err == nil {
		m.mounted = append(m.mounted, target)
	}
	return err
}

func (m *mounts) bind(one buildstep.Mount) error {
	source, err := within(one.Root, filepath.EvalSymlinks, one.Source)
	if err != nil {
		return err
	}
	root := one.Root
	if one.Writable {
		if root, err = writableView(root); err != nil {
			return err
		}
	}
	info, err := os.Stat(root + source)
	if err != nil {
		return err
	}
	if err := m.makeTarget(one.Target, info.IsDir()); err != nil {
		return err
	}
	return m.mount(root+source, one.Target, "", unix.MS_BIND)
}

// writableView shows a folder at a place where changes last until the step ends.
func writableView(dir string) (string, error) {
	changes, err := os.MkdirTemp("/dev/shm", "")
	if err != nil {
		return "", err
	}
	view, err := os.MkdirTemp(buildstep.Dir, filepath.Base(buildstep.Context))
	if err = errors.Join(err, os.Mkdir(changes+"/upper", 0o755), os.Mkdir(changes+"/work", 0o755)); err != nil {
		return "", err
	}
	return view, unix.Mount("overlay", view, "overlay", 0,
		fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", dir, changes))
}

// within looks name up as if root were the top, to which symlinks then lead.
func within[T any](root string, lookUp func(string) (T, error), name string) (found T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with its root
		if err = unix.Unshare(unix.CLONE_FS); err == nil {
			err = unix.Chroot(root)
		}
		if err == nil {
			found, err = lookUp(name)
		}
	}()
	<-done
	return found, err
}

// makeTarget gives what it makes to the owner of the folder above, who may want to write beside the mount.
func (m *mounts) makeTarget(name string, isDir bool) error {
	if _, err := os.Stat(name); err == nil {
		return nil
	}
	if err := m.makeTarget(filepath.Dir(name), true); err != nil {
		return err
	}
	var above syscall.Stat_t
	err := syscall.Stat(filepath.Dir(name), &above)
	if err == nil && isDir {
		err = os.Mkdir(name, 0o755)
	} else if err == nil {
		err = os.WriteFile(name, nil, 0o644)
	}
	if err != nil {
		return err
	}
	if !m.covers(name) {
		m.made = append(m.made, name)
	}
	return os.Chown(name, int(above.Uid), int(above.Gid))
}

// uncover takes away what Lazaret gives a step, where it would be in the way of a copy.
func uncover() {
	for _, target := range []string{"/proc", plan.RunDir, "/etc/hosts", "/etc/resolv.conf"} {
		_ = unix.Unmount(target, unix.MNT_DETACH)
	}
}

// undo removes the places that were made for the mounts, unless the step has put something there.
func (m *mounts) undo() {
	for _, target := range slices.Backward(m.mounted) {
		_ = unix.Unmount(target, unix.MNT_DETACH)
	}
	for _, name := range slices.Backward(m.made) {
		_ = os.Remove(name)
	}
}
