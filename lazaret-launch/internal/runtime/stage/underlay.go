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
func (s *Stage) underlay(mounts []plan.Mount) error {
	return s.do(func() error {
		for i, m := range mounts {
			for _, parent := range slices.Backward(mounts[:i]) {
				name, isInside := strings.CutPrefix(m.Target, parent.Target+"/")
				if !isInside {
					continue
				}
				if parent.Source == "" || m.Source == "" {
					break
				}
				if err := coverIfClosed(filepath.Join(parent.Source, name), m.Source); err != nil {
					return fmt.Errorf("cannot cover %s: %w", m.Target, err)
				}
				break
			}
		}
		return nil
	})
}

func coverIfClosed(point, source string) error {
	info, err := os.Lstat(point)
	isClosed := err == nil && (info.Mode().Type() == fs.ModeSocket ||
		info.Mode().IsRegular() && errors.Is(unix.Access(point, unix.R_OK), unix.EACCES))
	if !isClosed {
		return nil
	}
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
