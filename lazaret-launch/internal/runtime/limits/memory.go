package limits

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/beat"
	"lazaret/policy/resources"
)

// WatchMemory tells report how much memory is in use, now and then. It returns the limit that was reached, or nil when
// ctx ends. others says what each other sandbox has reported, which counts where no cgroup bounds them.
func (s *Scope) WatchMemory(ctx context.Context, report func(bytes int64), others func() []int64) error {
	interval := memoryInterval
	own, shared := stallMeter{cgroup: s.sandbox}, stallMeter{cgroup: s.pool}
	var reported int64
	var reportedAt time.Time
	for {
		now := time.Now()
		if now.Sub(reportedAt) >= reportInterval {
			if used := s.memoryInUse(); max(used-reported, reported-used) > reported/20 {
				reported, reportedAt = used, now
				report(used)
			}
		}
		if err := s.kernelsCause(); err != nil {
			return err
		}
		if s.enforced() && own.read(now).Exhausted() {
			return s.outOfOwnMemory()
		}
		if s.enforced() && s.pool != "" {
			if pool := shared.read(now); (pool.Exhausted() || pool.Brimming()) && s.isLargest() {
				return s.outOfSharedMemory()
			}
		}
		if !s.boundsMemory() {
			machine := readMachine(readFile("/proc/meminfo"))
			if err := takesMachine(machine, s.memoryInUse, others); err != nil {
				return err
			}
			interval = machine.Pause(reportInterval)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-beat.Within(interval):
		}
	}
}

func (s *Scope) boundsMemory() bool { return s.enforced() && s.unit.has(memoryController) }

func readMachine(meminfo string) resources.Machine {
	return resources.Machine{Total: field(meminfo, "MemTotal:") << 10, Available: field(meminfo, "MemAvailable:") << 10}
}

// takesMachine measures the sandboxes only once so much is in use that they may be over their share.
func takesMachine(machine resources.Machine, own func() int64, others func() []int64) error {
	if machine.Total-machine.Available <= resources.SharedMemory(machine.Total) {
		return nil
	}
	used := own()
	if !machine.IsTakenBy(used, others()) {
		return nil
	}
	const text = "out of memory: it had taken %s of the machine's %s, and %s were left"
	return fail.New(
		fmt.Sprintf(text, plan.RoundSize(used), plan.RoundSize(machine.Total), plan.RoundSize(machine.Available)),
		"close other programs, or run fewer sandboxes at once")
}

// SetCause keeps the first limit that a watch has found to be reached.
func (s *Scope) SetCause(reached error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reached = cmp.Or(s.reached, reached)
}

// Cause names the limit that was reached, if any. It also asks the kernel, which may have acted between two looks.
func (s *Scope) Cause() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.reached, s.kernelsCause())
}

// kernelsCause names the limit if the kernel has killed or refused one of gVisor's own processes.
func (s *Scope) kernelsCause() error {
	if !s.enforced() {
		return nil
	}
	events := s.sandbox.read("memory.events")
	switch killed := field(events, "oom_kill") > 0; {
	case killed && field(events, "oom") > 0:
		return s.outOfOwnMemory()
	case killed && s.pool != "" && field(s.pool.read("memory.events.local"), "oom") > s.poolOOMs:
		return s.outOfSharedMemory()
	case killed:
		return fail.New("out of memory: the machine had none left",
			"close other programs, or give each sandbox a smaller share with limits.memory or --memory")
	case field(s.sandbox.read("pids.events"), "max") > 0:
		return fail.New(fmt.Sprintf("too many processes: the limit is %d", s.processes()),
			"raise limits.processes in the profile")
	}
	return nil
}

func (s *Scope) outOfOwnMemory() error {
	return fail.New("out of memory: the limit is "+plan.FormatSize(s.asked.Memory),
		"raise limits.memory in the profile, or launch with --memory")
}

func (s *Scope) outOfSharedMemory() error {
	limit := plan.RoundSize(s.pool.number("memory.max"))
	return fail.New("out of memory: the limit for all sandboxes together is "+limit,
		"run fewer at once, or give this one more than that with limits.memory or --memory")
}

// isLargest lets each keeper decide alone that its sandbox is the one to go.
func (s *Scope) isLargest() bool {
	own := s.sandbox.held()
	others, _ := filepath.Glob(string(s.pool.child("*").child("sandbox")))
	for _, other := range others {
		if cgroup(other) != s.sandbox && cgroup(other).held() > own {
			return false
		}
	}
	return true
}

// stallMeter follows one cgroup.
type stallMeter struct {
	cgroup  cgroup
	at      time.Time
	waited  time.Duration
	stalled time.Duration
}

func (m *stallMeter) read(now time.Time) resources.Memory {
	waited, elapsed := m.cgroup.waited(), now.Sub(m.at)
	stalls := !m.at.IsZero() && resources.IsStall(waited-m.waited, elapsed)
	m.at, m.waited = now, waited
	m.stalled += elapsed
	if !stalls {
		m.stalled = 0
	}
	return resources.Memory{Limit: m.cgroup.number("memory.max"), Held: m.cgroup.held(), Stalled: m.stalled}
}

// memoryInUse leaves out the cache of files. Without a cgroup it adds up gVisor's own memory and its programs'.
func (s *Scope) memoryInUse() int64 {
	if s.boundsMemory() {
		return s.sandbox.held()
	}
	var sum int64
	for _, pid := range s.tracked() {
		sum += field(readFile(fmt.Sprintf("/proc/%d/status", pid)), "RssAnon:") << 10
		for _, path := range descriptors(pid) {
			if target, _ := os.Readlink(path); strings.HasPrefix(target, "/memfd:runsc-memory") {
				_, size := allocated(path)
				sum += size
				break
			}
		}
	}
	return sum
}
