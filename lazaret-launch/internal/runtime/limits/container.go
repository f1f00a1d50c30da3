package limits

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/pidfd"
)

// Place makes cmd start under the sandbox's limits, with all that it starts in its turn.
func (s *Scope) Place(cmd *exec.Cmd) {
	if !s.enforced() {
		return
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(s.sandboxDir.Fd())
}

// Processes is how many gVisor should allow, or 0 for no bound.
func (s *Scope) Processes() int64 {
	if !s.enforced() || !s.unit.has(pidsController) {
		return 0
	}
	return s.processes()
}

// Cgroup is the scope's path as Podman names it, or "".
func (s *Scope) Cgroup() string {
	if !s.enforced() {
		return ""
	}
	return strings.TrimPrefix(string(s.unit), cgroupRoot)
}

// memoryLimit is the lower of the sandbox's own limit and the pool's, or 0.
func (s *Scope) memoryLimit() int64 {
	if !s.enforced() {
		return 0
	}
	var shared int64
	if s.pool != "" {
		shared = s.pool.number("memory.max")
	}
	return lower(s.asked.Memory, shared)
}

// MemInfo returns what runsc must find in /proc/meminfo for free to show the limit, or nil if there is none.
// Told to ignore cgroups, it takes the sandbox's memory from there.
func (s *Scope) MemInfo() []byte {
	limit := s.memoryLimit()
	if limit == 0 {
		return nil
	}
	const format = "MemTotal: %d kB\nMemFree: %[1]d kB\nMemAvailable: %[1]d kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n"
	return fmt.Appendf(nil, format, min(limit, machineMemory())>>10)
}

// NarrowThread lets the calling thread, and what it starts, run on only as many processors as the limit allows.
// runsc counts them once, and that is what nproc shows. Widen lifts the restriction again.
func (s *Scope) NarrowThread() error {
	if !s.enforced() || s.asked.CPUs == 0 {
		return nil
	}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	narrow := someOf(allowed, int(math.Ceil(s.asked.CPUs)))
	return unix.SchedSetaffinity(0, &narrow)
}

// someOf chooses at random, so that sandboxes that start together do not all share the first processors.
func someOf(allowed unix.CPUSet, count int) (chosen unix.CPUSet) {
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	for _, i := range rand.Perm(len(cpus))[:min(count, len(cpus))] {
		chosen.Set(cpus[i])
	}
	return chosen
}

// Track takes note of a gVisor that has booted, to measure it and to kill it. kernel must stay open.
func (s *Scope) Track(kernel *pidfd.Process) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kernels = append(s.kernels, kernel)
	}
}

func (s *Scope) tracked() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var pids []int
	for _, kernel := range s.kernels {
		pids = append(pids, kernel.ID)
	}
	return pids
}

// Kill ends each gVisor that has booted so far, without waiting.
func (s *Scope) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kernel := range s.kernels {
		kernel.Kill()
	}
}

// MakeExpendable has the kernel, when memory runs out, kill a sandbox before a keeper or the user's own programs.
// Every process gets the same mark, so that the largest is still the one to go.
func (s *Scope) MakeExpendable() {
	if !s.enforced() {
		return
	}
	for pid := range strings.FieldsSeq(s.sandbox.read("cgroup.procs")) {
		_ = os.WriteFile("/proc/"+pid+"/oom_score_adj", []byte(expendable), 0) // it may have ended
	}
}

// Widen undoes NarrowThread once every container has booted, so that the quota alone limits the sandbox.
// A thread that is missed only keeps to fewer processors.
func (s *Scope) Widen() {
	var all unix.CPUSet
	if !s.enforced() || s.asked.CPUs == 0 || unix.SchedGetaffinity(unix.Getpid(), &all) != nil {
		return
	}
	for thread := range strings.FieldsSeq(s.sandbox.read("cgroup.threads")) {
		if id, err := strconv.Atoi(thread); err == nil {
			_ = unix.SchedSetaffinity(id, &all)
		}
	}
}
