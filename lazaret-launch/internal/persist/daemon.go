package persist

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/lazaret-launch/internal/pidfd"
)

// lockFD is where a daemon inherits the lock on its record. The lock says that it lives, and the descriptor finds it.
const lockFD = 3

// A daemon is a fuse-overlayfs process. It outlives the keeper that started it if other sandboxes still need it.
type daemon struct {
	*pidfd.Process
	stderr *os.File // only for the keeper that started it, until it has mounted
}

func (y *layer) startDaemon(detach func(pid int) error) (*daemon, error) {
	program, err := exec.LookPath("fuse-overlayfs")
	if err != nil {
		return nil, fail.New("fuse-overlayfs is not installed", "run: lazaret-launch doctor")
	}
	cmd := exec.Command(program)
	defer func() {
		for _, f := range cmd.ExtraFiles {
			_ = f.Close()
		}
	}()
	lock, err := filelock.Try(y.record(daemonSuffix), filelock.Exclusive)
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{lock.File}
	dirs := []string{y.changes(), y.work()}
	if len(y.lower.Dirs) == 0 {
		dirs = append(dirs, y.profile.record("empty"))
		if err := os.MkdirAll(y.profile.record("empty"), 0o755); err != nil {
			return nil, err
		}
	}
	// By descriptor, since the option string has no quoting that every version reads alike.
	var paths []string
	pass := func(dir string) error {
		f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err == nil {
			paths = append(paths, "/proc/self/fd/"+strconv.Itoa(lockFD+len(cmd.ExtraFiles)))
			cmd.ExtraFiles = append(cmd.ExtraFiles, f)
		}
		return err
	}
	for _, dir := range dirs {
		if err := pass(dir); err != nil {
			return nil, err
		}
	}
	// The image's go by name if they can, as in Podman's own mounts. Podman binds its storage onto itself and detaches
	// that at any time, and then fuse-overlayfs cannot find the path of a descriptor.
	for _, dir := range y.lower.Dirs {
		if !strings.ContainsAny(dir, `,:\`) {
			paths = append(paths, dir)
		} else if err := pass(dir); err != nil {
			return nil, err
		}
	}
	// With the write-back cache, a killed daemon would lose data and a full disk would go unreported to the writer.
	// With extended attributes, the kernel would ask the daemon for a file's capabilities before each write.
	// Podman would pass nosuid on to gVisor. Only processes in Podman's own namespace can reach the mount.
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,writeback=0,noxattrs=1,suid,nodev",
		paths[0], paths[1], strings.Join(paths[2:], ":"))
	cmd.Args = append(cmd.Args, "-f", "-o", options, y.merged())
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if y.point != "" { // it serves one sandbox
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	}
	complaints, stderr, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	cmd.Stderr = stderr
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, complaints.Close())
	}
	// It is not waited for: it ends with the keeper or after it, and then init reaps it.
	process, err := pidfd.Open(cmd.Process.Pid)
	if err != nil {
		return nil, errors.Join(err, complaints.Close())
	}
	d := &daemon{process, complaints}
	if detach != nil {
		if err := detach(cmd.Process.Pid); err != nil {
			return nil, errors.Join(err, d.stop(), complaints.Close())
		}
	}
	return d, cmd.Process.Release()
}

// findDaemon returns nil if the layer has none.
func (y *layer) findDaemon() (*daemon, error) {
	record := y.record(daemonSuffix)
	if !filelock.Held(record) {
		return nil, nil
	}
	holds := func(pid string) bool {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%s/fd/%d", pid, lockFD))
		return target == record
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() || !holds(entry.Name()) {
			continue
		}
		if process, err := pidfd.Open(pid); err == nil {
			if holds(entry.Name()) { // the number was not reused meanwhile
				return &daemon{Process: process}, nil
			}
			process.Close()
		}
	}
	// A process that is ending lets go of its locks a moment after it has closed its descriptors.
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if !filelock.Held(record) {
			return nil, nil
		}
	}
	return nil, y.outOfReach()
}

// awaitMount returns once the layer answers.
func (y *layer) awaitMount() error {
	d := y.daemon
	if d == nil || d.stderr == nil {
		if !y.mounted() {
			return y.outOfReach()
		}
		return nil
	}
	defer d.stderr.Close()
	table, err := unix.Open("/proc/thread-self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(table) }()
	// Wake when the mount table changes, or when the daemon ends and so hangs up on its stderr.
	events := []unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}, {Fd: int32(d.stderr.Fd())}}
	for deadline := time.Now().Add(mountLimit); !y.mounted(); {
		left := time.Until(deadline)
		if left <= 0 || events[1].Revents != 0 {
			d.Kill()
			said, _ := io.ReadAll(io.LimitReader(d.stderr, 4096))
			text := strings.TrimSpace(strings.ReplaceAll(string(said), "unknown argument ignored: lazytime\n", ""))
			return fail.New("fuse-overlayfs did not mount "+y.dir+": "+text, "run: lazaret-launch doctor")
		}
		_, _ = unix.Poll(events, int(left.Milliseconds())+1)
	}
	return nil
}

// endDaemon unmounts the layer if fuse-overlayfs serves it, or did until it died.
func (y *layer) endDaemon() error {
	if _, err := os.Lstat(y.record(daemonSuffix)); err != nil {
		return nil //nolint:nilerr // there is none
	}
	// Unmounting is not enough to end it: the private mount namespaces of other keepers hold copies of the mount.
	d, err := y.findDaemon()
	if err != nil {
		return err
	}
	_ = unix.Unmount(y.merged(), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // not there after a reboot
	if err := d.stop(); err != nil {
		return fmt.Errorf("cannot end the fuse-overlayfs of %s: %w", y.merged(), err)
	}
	y.dropTransient()
	return os.Remove(y.record(daemonSuffix))
}

// stop needs no grace: with no sandbox left and no write-back cache, the daemon holds nothing unwritten.
func (d *daemon) stop() error {
	if d == nil {
		return nil
	}
	defer d.Close()
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	d.Kill()
	return d.Wait(ctx)
}
