package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
)

// underlay readies the mount points that runsc 20260224 would fail to open: sockets, and files that the user cannot
// read. It mounts each one's source there first, inside the mount that holds it. mounts has parents first.
// It returns those that runsc still has to make.
func (s *Stage) underlay(mounts []plan.Mount) (left []plan.Mount, err error) {
	err = s.do(func() error {
		for _, m := range mounts {
			isSettled, err := settle(m, holderOf(left, m.Target))
			if err != nil {
				return fmt.Errorf("cannot cover %s: %w", m.Target, err)
			}
			if !isSettled {
				left = append(left, m)
			}
		}
		return nil
	})
	return left, err
}

// holderOf returns the innermost of mounts that target lies in, or the zero value.
func holderOf(mounts []plan.Mount, target string) plan.Mount {
	for _, m := range slices.Backward(mounts) {
		if strings.HasPrefix(target, m.Target+"/") {
			return m
		}
	}
	return plan.Mount{}
}

// settle reports whether runsc must be kept from a passing mount, whose point it would make if that had gone.
// In a read-only holder that would fail, and there the cover alone holds, since nothing can remove it.
func settle(m, holder plan.Mount) (bool, error) {
	if holder.Source == "" || m.Source == "" {
		return false, nil
	}
	point := filepath.Join(holder.Source, strings.TrimPrefix(m.Target, holder.Target))
	info, err := os.Lstat(point)
	if err != nil {
		return m.Passing && errors.Is(err, fs.ErrNotExist), nil
	}
	isUnreadable := info.Mode().IsRegular() && errors.Is(unix.Access(point, unix.R_OK), unix.EACCES)
	if info.Mode().Type() != fs.ModeSocket && !isUnreadable {
		return false, nil
	}
	err = cover(point, m.Source)
	if m.Passing && errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return m.Passing && holder.ReadOnly, err
}

func cover(point, source string) error {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	handle, err := unix.Openat2(unix.AT_FDCWD, point, how)
	if err != nil {
		return os.NewSyscallError("openat2", err)
	}
	defer func() { _ = unix.Close(handle) }()
	tree, err := cloneTree(source, 0, true)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(tree) }()
	const flags = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	return os.NewSyscallError("move_mount", unix.MoveMount(tree, "", handle, "", flags))
}
