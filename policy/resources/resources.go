// Package resources decides how much of the machine sandboxes get, and when one has taken too much.
// All amounts are bytes.
package resources

import "time"

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30

	// DefaultProcesses counts threads too, as the kernel does.
	DefaultProcesses = 4096
	// CPUWeight is that of all sandboxes together, where the user's desktop has 100.
	CPUWeight = 30
)

// SharedMemory is what all sandboxes together may use.
func SharedMemory(machine int64) int64 { return machine / 4 * 3 / mebibyte * mebibyte }

// LeavesPool reports whether a sandbox was given more than all others share. It is then not counted with them, so
// that limits.memory can always raise the limit.
func LeavesPool(asked, shared int64) bool { return asked > shared }

// HostTasks bounds the host's threads for a sandbox of this many. gVisor needs up to three for each, and some of its
// own. It enforces the user's number itself, but for each account inside, so this is the bound that cannot be evaded.
func HostTasks(processes int64) int64 { return 3*processes + 256 }

// Memory is the state of a cgroup.
type Memory struct {
	Limit   int64
	Held    int64         // what the kernel cannot take back without swap
	Stalled time.Duration // for how long its processes have done little but wait for memory
}

// stallPatience is for how long a cgroup that is nearly full may thrash.
const stallPatience = 2 * time.Second

// NearlyFull leaves so little for the cache that a program's own code may be read again and again.
func (m Memory) NearlyFull() bool { return m.Limit > 0 && m.Held >= m.Limit/4*3 }

// Exhausted reports whether a cgroup is out of memory although the kernel, which can still drop a page now and then,
// has killed nothing.
func (m Memory) Exhausted() bool { return m.NearlyFull() && m.Stalled >= stallPatience }

// Brimming is for the pool. There the kernel would kill the largest process, which need not be in the largest sandbox.
func (m Memory) Brimming() bool { return m.Limit > 0 && m.Held >= m.Limit/100*97 }

// IsStall reports whether a stretch of time went mostly to waiting for memory.
func IsStall(waited, elapsed time.Duration) bool { return waited > elapsed/3 }

// Machine is the memory of a machine on which no cgroup bounds the sandboxes.
type Machine struct {
	Total     int64
	Available int64 // without swapping
}

// Short reports whether the kernel is close to killing a process of its own choice.
func (m Machine) Short() bool { return m.Total > 0 && m.Available < m.Total/20 }

// IsTakenBy reports whether a sandbox that holds own bytes must end. others is what each other sandbox holds.
// The largest goes once all together have more than they may share, or once the machine is short and they have a real
// part in that. Each keeper so comes to the same answer, and a program of the user's that takes it all costs none.
func (m Machine) IsTakenBy(own int64, others []int64) bool {
	together := own
	for _, other := range others {
		if other > own {
			return false
		}
		together += other
	}
	return m.Total > 0 && together > SharedMemory(m.Total) || m.Short() && together >= m.Total/5
}

// Pause is how long the memory can go unwatched, if a sandbox takes it as fast as it can.
func (m Machine) Pause(longest time.Duration) time.Duration {
	const fastestTaker = 4 * gibibyte // in a second
	headroom := max(0, m.Available-m.Total/20)
	return min(max(time.Duration(float64(headroom)/fastestTaker*float64(time.Second)), reactionTime), longest)
}
