package lab

import (
	"fmt"
	"os/exec"

	"golang.org/x/sys/unix"
)

// SmallExt4 is SmallDisk with a file system that can lie under the kernel's overlay. Its size is fixed.
func (u *User) SmallExt4(path string, mebibytes int) {
	u.T.Helper()
	path = u.Mkdir(path)
	// The loop device is the machine's, and goes when the mount does. The symlink gives the mount its name.
	const script = `truncate -s "$1" disk.img; mkfs.ext4 -q -m 0 -E "root_owner=$2:$2" disk.img
		device=$(losetup --find --show disk.img); trap 'losetup --detach $device' EXIT
		ln -s $device $3; mount --no-canonicalize -t ext4 $3 "$4"; rm $3 disk.img; rmdir "$4/lost+found"`
	cmd := exec.Command("sh", "-ec", script, "sh", fmt.Sprint(mebibytes, "M"), fmt.Sprint(u.UID), testMount, path)
	cmd.Dir = u.Dir
	check(u.T, quietly(cmd))
	u.T.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) })
}

// SmallExFAT mounts a file system that ignores letter case at path, until the test ends.
func (u *User) SmallExFAT(path string) {
	u.T.Helper()
	path = u.Mkdir(path)
	const script = `truncate -s 16M disk.img; mkfs.exfat disk.img
		device=$(losetup --find --show disk.img); trap 'losetup --detach $device' EXIT
		mount.exfat-fuse -o "uid=$1,gid=$1,umask=022" $device "$2"; rm disk.img`
	cmd := exec.Command("sh", "-ec", script, "sh", fmt.Sprint(u.UID), path)
	cmd.Dir = u.Dir
	check(u.T, quietly(cmd))
	u.T.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) })
}
