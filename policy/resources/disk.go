package resources

import "time"

const (
	fastestWriter = 4 * gibibyte // in a second
	reactionTime  = 100 * time.Millisecond
	shortestPause = 10 * time.Millisecond
	longestPause  = time.Second
)

// DefaultReserve is a twentieth of a disk, up to 2 GiB. A disk under 1 GiB holds no desktop, and has none.
func DefaultReserve(size int64) int64 {
	if size < gibibyte {
		return 0
	}
	return min(size/20/mebibyte*mebibyte, 2*gibibyte)
}

// Disk follows one file system, to tell whether one sandbox is the writer that fills it.
type Disk struct {
	Reserve int64
	Free    int64 // at the last look

	taken int64 // by the sandbox, since the disk came near its reserve
}

// Observe takes the free space now, and what the sandbox has written anywhere since the last look. It reports whether
// the sandbox must end.
//
// A sandbox is charged only with space that went while it wrote. So one that is idle outlives another's flood, and one
// that starts on a disk that is already short can still do a little, such as commit or delete.
func (d *Disk) Observe(free, written int64, elapsed time.Duration) (filling bool) {
	gone := d.Free - free
	d.Free = free
	own := min(gone, written)
	if own <= 0 || own < gone/8 { // it freed space, or another is the writer
		d.taken = max(0, d.taken+min(gone, 0))
		return false
	}
	// What it will write before it can be stopped.
	momentum := min(int64(float64(own)*float64(reactionTime)/float64(max(elapsed, shortestPause))), d.Reserve)
	if free-momentum >= d.Reserve+2*d.allowance() {
		d.taken = 0
		return false
	}
	d.taken += own
	return d.taken > min(d.allowance(), free/2)
}

// Admits reports whether a writer may add size bytes, which bring what it has written to total.
func (d *Disk) Admits(size, total int64) bool {
	return d.Free-size >= d.Reserve || total <= min(d.allowance(), d.Free/2)
}

// Wanted is the free space under which room is made, early enough that a writer need not be ended.
func (d *Disk) Wanted() int64 { return d.Reserve + d.Reserve/2 }

// allowance is what a sandbox may write near or inside the reserve.
func (d *Disk) allowance() int64 { return min(d.Reserve/16, 128*mebibyte) }

// Pause is how long the disk can go unwatched.
func (d *Disk) Pause() time.Duration {
	headroom := d.Free - d.Reserve
	if headroom < 0 { // it was short to begin with, which may last for days
		headroom = d.Free / 4
	}
	pause := time.Duration(float64(headroom) / fastestWriter * float64(time.Second))
	return min(max(pause, shortestPause), longestPause)
}
