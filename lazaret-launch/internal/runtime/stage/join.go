package stage

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// JoinNetwork is for the prepare function of StartAfter. It puts the process in the network namespace at path, and
// in a mount namespace of its own, where each host file in covers, if it exists, is replaced by a path on the stage.
func JoinNetwork(path string, covers map[string]string) error {
	netns, err := os.Open(path)
	if err != nil {
		return err
	}
	defer netns.Close()
	err = errors.Join(unix.Unshare(unix.CLONE_NEWNS), unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET))
	for target, source := range covers {
		if _, missing := os.Stat(target); err == nil && missing == nil {
			err = os.NewSyscallError("mount", unix.Mount(source, target, "", unix.MS_BIND, ""))
		}
	}
	return err
}
