package stage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

// Add gives the sandbox a mount. It refuses a second one on the same target, and any once Mounts has been called.
// Whatever is put under plan.RunDir is read-only.
func (s *Stage) Add(m plan.Mount) error {
	if inside, ok := strings.CutPrefix(m.Target, plan.RunDir+"/"); ok && m.Source != "" {
		// Nothing in a read-only tree can be renamed, so gVisor need not know of this mount, which saves its set-up.
		return s.Bind(m.Source, path.Join(sharedDir, inside), true)
	}
	if m.Source == "" {
		return s.table.add(m)
	}
	name := s.table.newName()
	err := s.Bind(m.Source, name, m.ReadOnly)
	if m.Passing && errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	return s.table.add(plan.Mount{
		Source: s.Path(name), Target: m.Target, ReadOnly: m.ReadOnly, Alone: m.Alone, Passing: m.Passing,
	})
}

// AddFile gives the sandbox a read-only file at target.
func (s *Stage) AddFile(target string, data []byte) error {
	name := s.table.newName()
	if err := s.WriteFile(name, data); err != nil {
		return err
	}
	m, err := s.readOnlyView(name, target)
	if err != nil {
		return err
	}
	return s.table.add(m)
}

// EmptyDir returns a mount that covers target with an empty, read-only directory.
func (s *Stage) EmptyDir(target string) (plan.Mount, error) {
	name := s.table.newName()
	if err := s.makeDirs(name); err != nil {
		return plan.Mount{}, err
	}
	return s.readOnlyView(name, target)
}

// SetMemInfo puts data in the place of /proc/meminfo, for the processes that are started on the stage.
func (s *Stage) SetMemInfo(data []byte) error {
	name := s.table.newName()
	if err := s.WriteFile(name, data); err != nil {
		return err
	}
	return s.do(func() error {
		return os.NewSyscallError("mount", unix.Mount(s.Path(name), "/proc/meminfo", "", unix.MS_BIND, ""))
	})
}

// readOnlyView returns a mount that shows a name of Root, with all that is mounted under it.
func (s *Stage) readOnlyView(name, target string) (plan.Mount, error) {
	view := s.table.newName()
	return plan.Mount{Source: s.Path(view), Target: target, ReadOnly: true}, s.do(func() error {
		tree, err := cloneTree(s.Path(name), 0, true)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(tree) }()
		return s.attach(tree, view)
	})
}

// Mounts returns all that the sandbox has been given, parents first. Each source is a path on the stage.
func (s *Stage) Mounts() ([]plan.Mount, error) {
	shared, err := s.readOnlyView(sharedDir, plan.RunDir)
	if err == nil {
		err = s.table.add(shared)
	}
	mounts, failure := s.underlay(s.table.seal())
	return mounts, errors.Join(err, failure)
}

// Withdraw lets go of what Add was given for target, once the sandbox is dead. The stage would otherwise keep that
// file system mounted for as long as the keeper lives.
func (s *Stage) Withdraw(target string) error {
	s.table.mu.Lock()
	m, added := s.table.mounts[path.Clean(target)]
	s.table.mu.Unlock()
	if !added || m.Source == "" {
		return nil
	}
	return s.do(func() error {
		return os.NewSyscallError("umount", unix.Unmount(m.Source, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW))
	})
}

// Bind mounts the host path source on a name of Root. No part of source may be a symlink: it may lie where a
// sandbox can write, and the check and the mount use one descriptor.
func (s *Stage) Bind(source, name string, readOnly bool) error {
	tree, err := cloneTree(source, unix.RESOLVE_NO_SYMLINKS, readOnly)
	if errors.Is(err, unix.ELOOP) {
		return fail.New("refusing to mount "+source+": it has become a symlink, or lies under one",
			"a sandbox may have planted it; look at where it leads, then put a real file or directory there")
	} else if err != nil {
		return fmt.Errorf("cannot mount %s: %w", source, err)
	}
	defer func() { _ = unix.Close(tree) }()
	return s.do(func() error { return s.attach(tree, name) })
}

// cloneTree returns a detached copy of the mounts at source. A read-only one is made so here, in the host's kernel, so
// that it holds whatever gVisor does, and for the mounts beneath it too.
func cloneTree(source string, resolve uint64, readOnly bool) (int, error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}
	handle, err := unix.Openat2(unix.AT_FDCWD, source, how)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(handle) }()
	const cloneFlags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH
	tree, err := unix.OpenTree(handle, "", cloneFlags)
	if err != nil {
		return -1, os.NewSyscallError("open_tree", err)
	}
	// Private, so that a later mount on the host does not show up inside, writable.
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if readOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes); err != nil {
		return -1, errors.Join(os.NewSyscallError("mount_setattr", err), unix.Close(tree))
	}
	return tree, nil
}

// attach runs on the stage's thread.
func (s *Stage) attach(tree int, name string) error {
	var stat unix.Stat_t
	err := unix.Fstat(tree, &stat)
	if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = s.makeDirs(name)
	} else if err == nil {
		err = s.WriteFile(name, nil)
	}
	if err != nil {
		return err
	}
	err = unix.MoveMount(tree, "", unix.AT_FDCWD, s.Path(name), unix.MOVE_MOUNT_F_EMPTY_PATH)
	return os.NewSyscallError("move_mount", err)
}
