package limits

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/beat"
	"lazaret/policy/resources"
)

// Disks are the file systems that a sandbox can write, each with its reserve.
type Disks struct {
	scope *Scope
	disks []*disk

	freeUp RoomMaker
	making sync.Mutex // held while that runs beside the watch
}

// A RoomMaker deletes what can go from the disk of dir, until that has wanted bytes free.
type RoomMaker func(dir string, wanted int64)

type disk struct {
	resources.Disk
	path   string
	handle *os.File // so that no later rename or symlink can point the watch elsewhere

	chargeAll bool
	writes    writeMeter
	seen      time.Time
}

// OpenDisks takes the directories that the sandbox can write. It returns a line for each disk that is short already.
// freeUp, which may be nil, is called for such a disk first, and later for one that falls towards its reserve.
func (s *Scope) OpenDisks(paths []string, freeUp RoomMaker) (*Disks, []string, error) {
	all := &Disks{scope: s, freeUp: freeUp}
	var devices []uint64
	var warnings []string
	for _, path := range paths {
		handle, err := os.OpenFile(path, unix.O_PATH, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var stat unix.Stat_t
		if err == nil {
			err = unix.Fstat(int(handle.Fd()), &stat)
		}
		if err != nil {
			all.Close()
			return nil, nil, fmt.Errorf("cannot watch the disk's free space: %w", err)
		}
		d := &disk{path: path, handle: handle}
		var size int64
		size, d.Free = d.space()
		d.Reserve = resources.DefaultReserve(size)
		if s.asked.DiskReserve != nil {
			d.Reserve = *s.asked.DiskReserve
		}
		if d.Reserve == 0 || size == 0 || slices.Contains(devices, stat.Dev) {
			_ = handle.Close()
			continue
		}
		devices, all.disks = append(devices, stat.Dev), append(all.disks, d)
		if d.Free < d.Reserve && freeUp != nil {
			freeUp(path, d.Reserve)
			_, d.Free = d.space()
		}
		if d.Free < d.Reserve {
			warnings = append(warnings, d.warning())
		}
	}
	return all, warnings, nil
}

func (d *disk) warning() string {
	return fmt.Sprintf("warning: the disk of %s has %s free, which is less than limits.disk_reserve (%s); "+
		"the sandbox will be ended if it writes much", d.path, plan.RoundSize(d.Free), plan.FormatSize(d.Reserve))
}

func (d *disk) cause() error {
	const text = "the disk is nearly full: it was filling the disk of %s, where limits.disk_reserve keeps %s free"
	return fail.New(fmt.Sprintf(text, d.path, plan.FormatSize(d.Reserve)),
		"make room, or lower limits.disk_reserve in the profile")
}

// space returns zeros if the file system does not say.
func (d *disk) space() (size, free int64) {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(d.handle.Fd()), &stat) != nil {
		return 0, 0
	}
	return int64(stat.Blocks) * stat.Frsize, int64(stat.Bavail) * stat.Frsize
}

// DiskIsFull says whether the disk that holds dir has no free inode, or fewer free bytes than least.
// One that gives no size is not full.
func DiskIsFull(dir string, least uint64) bool {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return false
	}
	return disk.Bavail*uint64(disk.Bsize) < least || disk.Files > 0 && disk.Ffree == 0
}

// Close ends what OpenDisks began.
func (all *Disks) Close() {
	all.making.Lock()
	defer all.making.Unlock()
	for _, d := range all.disks {
		_ = d.handle.Close()
	}
}

// Mark takes the state from which Watch starts. It is for when gVisor has booted, and nothing runs in it yet.
func (all *Disks) Mark() {
	for _, d := range all.disks {
		_, d.Free = d.space()
		d.seen = time.Now()
		d.writes.read(all.scope.tracked())
	}
}

// ChargeAll takes the place of Mark where there is no gVisor to measure. Whatever space goes is then held against it.
func (all *Disks) ChargeAll() {
	all.Mark()
	for _, d := range all.disks {
		d.chargeAll = true
	}
}

// Watch returns the cause when the sandbox is filling a disk, or nil when ctx ends.
func (all *Disks) Watch(ctx context.Context) error {
	for len(all.disks) > 0 {
		pause := time.Hour
		for _, d := range all.disks {
			before := d.Free
			if d.isFilledBy(all.scope.tracked()) {
				return d.cause()
			}
			if d.Free < before && d.Free < d.Wanted() {
				all.makeRoom(d.path, d.Wanted())
			}
			pause = min(pause, d.Pause())
		}
		select {
		case <-ctx.Done():
			return nil
		case <-beat.Within(pause):
		}
	}
	return nil
}

func (all *Disks) makeRoom(dir string, wanted int64) {
	if all.freeUp != nil && all.making.TryLock() {
		go func() {
			defer all.making.Unlock()
			all.freeUp(dir, wanted)
		}()
	}
}

func (d *disk) isFilledBy(kernels []int) bool {
	size, free := d.space()
	now := time.Now()
	elapsed := now.Sub(d.seen)
	d.seen = now
	if size == 0 || max(free-d.Free, d.Free-free) < min(smallChange, d.Reserve/64) {
		return false
	}
	if d.chargeAll {
		return d.Observe(free, size, elapsed)
	}
	return d.Observe(free, d.writes.read(kernels), elapsed)
}

// writeMeter estimates what gVisor has written. No one counter of the kernel's has it all: one misses tmpfs and FUSE,
// another mapped files, and both fallocate. So it takes the highest of three.
type writeMeter struct {
	passed, dirtied int64 // wchar and write_bytes of proc_pid_io(5)
	open            map[fileID]int64
}

type fileID struct{ device, inode uint64 }

// read returns the bytes since the last call.
func (m *writeMeter) read(kernels []int) int64 {
	now := writeMeter{open: map[fileID]int64{}}
	var grown int64
	for _, pid := range kernels {
		counters := readFile(fmt.Sprintf("/proc/%d/io", pid))
		now.passed += field(counters, "wchar:")
		now.dirtied += field(counters, "write_bytes:")
		for _, path := range descriptors(pid) {
			link, err := os.Lstat(path)
			if writable := err == nil && link.Mode()&0o200 != 0; !writable {
				continue
			}
			id, size := allocated(path)
			if _, counted := now.open[id]; !counted && size > 0 && !isMemfd(path) {
				now.open[id] = size
				grown += max(0, size-m.open[id])
			}
		}
	}
	written := max(now.passed-m.passed, now.dirtied-m.dirtied, grown)
	*m = now
	return written
}

func isMemfd(descriptor string) bool {
	target, _ := os.Readlink(descriptor)
	return strings.HasPrefix(target, "/memfd:")
}

// descriptors returns the path under /proc of each file that a process has open.
func descriptors(pid int) []string {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(dir) // it may have ended
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = dir + entry.Name()
	}
	return paths
}

// allocated is the space that a regular file takes. It asks no FUSE daemon, which might be stuck.
func allocated(path string) (fileID, int64) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &stat)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return fileID{}, 0
	}
	return fileID{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}, int64(stat.Blocks) * 512
}
