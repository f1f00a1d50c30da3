package persist

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/filelock"
	"lazaret/internal/inotify"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/layers"
)

// The file systems that may lie under the kernel's overlay. On others it fails, or lacks what a layer needs.
var diskTypes = []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC}

// ErrRoot rules the kernel's overlay out: root's Podman marks deletions with attributes that a userxattr mount ignores.
var ErrRoot = errors.New("Lazaret does not use it as root") //nolint:staticcheck // a name

func checkDisk(dir string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	if !slices.Contains(diskTypes, disk.Type) {
		return errors.New(dir + " is not on ext4, XFS, Btrfs or F2FS")
	}
	return nil
}

// kernelObstacle says why the kernel's overlay must not be tried for y, below which an image has these files.
func (p Profile) kernelObstacle(y *layer, image layertree.Node, imageID string) error {
	if p.Tools.Root {
		return ErrRoot
	}
	if err := errors.Join(checkDisk(y.changes()), checkDisk(y.lower.Dirs[len(y.lower.Dirs)-1])); err != nil {
		return err
	}
	record := p.layer(imageID, y.dir).record(legibleSuffix)
	answer, err := os.Readlink(record)
	if err != nil {
		answer = strconv.FormatBool(kernelCanRead(image))
		_ = os.Symlink(answer, record) // it only saves time
	}
	if answer != "true" {
		return errors.New("the image's deletions are stored in a form that only fuse-overlayfs reads")
	}
	return nil
}

// kernelCanRead is false if the kernel would show a file that a layer of the image deleted, or the mark for it.
func kernelCanRead(dir layertree.Node) bool {
	foreign := errors.New("foreign mark")
	for _, top := range dir.Dirs {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || strings.HasPrefix(entry.Name(), layertree.WhiteoutPrefix) {
				return foreign
			}
			if entry.IsDir() && path != top && layertree.IsOpaque(path) &&
				!layertree.IsSet(path, layertree.KernelOpaque) {
				return foreign
			}
			return nil
		})
		if err != nil {
			return false
		}
	}
	return true
}

// mountName names the layer's mount in every mount table.
func (y *layer) mountName() string {
	sum := sha256.Sum256([]byte(y.changes()))
	return fmt.Sprintf("lazaret-%x", sum[:8])
}

// mountOverlay names each directory by descriptor, so that no path needs quoting and many fit into the options.
func mountOverlay(source string, lowers []string, upper, work, target string) error {
	var paths []string
	for _, dir := range slices.Concat([]string{upper, work}, lowers) {
		f, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		paths = append(paths, "/proc/self/fd/"+strconv.Itoa(int(f.Fd())))
	}
	// With index or xino, the image could not change between two mounts.
	options := fmt.Sprintf("userxattr,index=off,xino=off,upperdir=%s,workdir=%s,lowerdir=%s",
		paths[0], paths[1], strings.Join(paths[2:], ":"))
	if len(options) >= os.Getpagesize() {
		return errors.New("the image has too many layers")
	}
	if err := unix.Mount(source, target, "overlay", unix.MS_NODEV, options); err != nil {
		return os.NewSyscallError("mount", err)
	}
	// If the kernel cannot make its work directory, as on a full disk, it mounts read-only and reports no error.
	return os.NewSyscallError("access", unix.Access(target, unix.W_OK))
}

// endOverlay returns once the kernel has let go of the layer's files, in every mount namespace. Until then they must
// not be changed, or mounted again.
func (y *layer) endOverlay() error {
	gone := func() bool { return awaitUnlisted(y.mountName()) }
	if y.mounted() {
		if watch, err := inotify.New(); err == nil {
			defer func() { go watch.Close() }()
			if _, err := watch.Add(y.merged(), unix.IN_UNMOUNT|unix.IN_DONT_FOLLOW); err == nil {
				gone = func() bool { return awaitUnmount(watch) }
			}
		}
		if err := unix.Unmount(y.merged(), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return &fs.PathError{Op: "unmount", Path: y.merged(), Err: err}
		}
	}
	// The private namespaces of other keepers hold copies of the mount. Removing its mount point detaches them all.
	if unix.Rmdir(y.merged()) == nil {
		_ = os.Mkdir(y.merged(), 0o700) // prepare tries again
	}
	if !gone() {
		return y.outOfReach()
	}
	return nil
}

func awaitUnmount(watch *inotify.Watcher) bool {
	watch.SetDeadline(time.Now().Add(unmountLimit))
	_, err := watch.Next()
	return err == nil
}

// awaitUnlisted is for a mount that cannot be watched: it waits until no process has it in its mount table.
func awaitUnlisted(source string) bool {
	lists := func(table string) bool {
		text, _ := os.ReadFile(table) // another user's, or a process that has ended
		return bytes.Contains(text, []byte(source+" "))
	}
	for deadline := time.Now().Add(stopLimit); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if tables, _ := filepath.Glob("/proc/[0-9]*/mounts"); !slices.ContainsFunc(tables, lists) {
			return true
		}
	}
	return false
}

// flush writes out the disk if an overlay is about to be unmounted. The kernel would do that anyway, but then the
// profile's lock would be held, and the next launch would wait.
func (p Profile) flush() {
	inUse := func(user string) bool { return filelock.Held(p.record(user + userSuffix)) }
	byKernel := func(y *layer) bool { return y.driver() == layers.Kernel }
	if !slices.ContainsFunc(p.records(userSuffix), inUse) && slices.ContainsFunc(p.mountedLayers(), byKernel) {
		_ = atomicfile.FlushDisk(p.Dir)
	}
}

// TryKernel mounts a small overlay in a temporary directory of parent, and says why that failed.
func TryKernel(parent string) error {
	if err := checkDisk(parent); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, ".lazaret-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"lower", "upper", "work", "merged"} {
		if err := os.Mkdir(at(name), 0o700); err != nil {
			return err
		}
	}
	err = mountOverlay("trial", []string{at("lower")}, at("upper"), at("work"), at("merged"))
	_ = unix.Unmount(at("merged"), unix.UMOUNT_NOFOLLOW) // it may not have been mounted
	return err
}
