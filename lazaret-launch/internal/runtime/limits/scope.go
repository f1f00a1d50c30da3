// Package limits keeps one sandbox from taking the machine's memory, processors, processes or disks.
//
// All but the disks need systemd and cgroup v2:
//
//	lazaret.slice            three quarters of the memory, and a low CPU weight, for all sandboxes together
//	└─ lazaret-ID.scope
//	   ├─ keeper             the keeper, the link and the broker, which must outlive a hog to say what happened
//	   ├─ (a container's id) the router, which runc puts here
//	   └─ sandbox            gVisor, for the command, each service and each build: the sandbox's own limits
package limits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/pidfd"
	"lazaret/policy/resources"
)

// The controllers.
const (
	memoryController = "memory"
	cpuController    = "cpu"
	pidsController   = "pids"
)

// Scope is the limits of one sandbox. A nil Scope has none, and neither has one on a machine that cannot enforce them.
type Scope struct {
	asked plan.Limits

	// These are "" without systemd. pool is also "" for a sandbox that was given more than the pool has.
	unit, sandbox, pool cgroup
	sandboxDir          *os.File
	anchor              io.Closer // see holdLogin
	poolOOMs            int64     // how often the pool had run out before this sandbox began

	mu      sync.Mutex
	kernels []*pidfd.Process // each gVisor
	reached error            // see SetCause
}

// Enter moves this process into a new scope. It must come before any child is started. Defaults that cannot be
// enforced are skipped, but a limit that the user asked for is an error. warn gets lines for the user.
func Enter(id string, asked plan.Limits, warn func(line string)) (*Scope, error) {
	s := &Scope{asked: asked}
	err := s.enter(id, warn)
	if err == nil {
		return s, nil
	}
	if keys := askedKeys(asked); len(keys) > 0 {
		hint := "take the limit away to launch without it; lazaret-launch doctor says what this machine can enforce"
		if fix := fail.HintOf(err); fix != "" {
			hint = fix + "; or " + hint
		}
		return nil, fail.New(fmt.Sprintf("cannot enforce %s: %v", strings.Join(keys, " and "), err), hint)
	}
	if _, missing := managerSocket(HostUID()); missing == nil {
		warn("warning: this sandbox runs without limits: " + err.Error())
	}
	return &Scope{asked: asked, anchor: s.anchor}, nil
}

func askedKeys(asked plan.Limits) []string {
	var keys []string
	if asked.Memory > 0 {
		keys = append(keys, "the limit on memory")
	}
	if asked.CPUs > 0 {
		keys = append(keys, "the limit on cpus")
	}
	if asked.Processes > 0 {
		keys = append(keys, "the limit on processes")
	}
	return keys
}

func (s *Scope) enter(id string, warn func(string)) error {
	ctx, cancel := context.WithTimeout(context.Background(), systemdTime)
	defer cancel()
	systemd, err := dialManager(ctx)
	if err != nil {
		return err
	}
	from, err := ownCgroup()
	if err != nil {
		return err
	}
	s.asked = inherit(s.asked, from)
	if s.anchor, err = holdLogin(from); err != nil {
		const fix = "to keep it, run: sudo loginctl enable-linger"
		warn(fmt.Sprintf("warning: this sandbox will end when you log out (%v); %s %d", err, fix, HostUID()))
	}
	inPool := !resources.LeavesPool(s.asked.Memory, resources.SharedMemory(machineMemory()))
	if s.unit, err = systemd.join(ctx, id, inPool); err != nil {
		return err
	}
	if inPool {
		s.pool = s.unit.parent()
		s.poolOOMs = field(s.pool.read("memory.events.local"), "oom")
		if err := systemd.limitPool(s.pool); err != nil {
			return err
		}
	}
	return s.divide()
}

// holdLogin leaves a process behind in the login session, until the result is closed or this process ends.
//
// A session lasts while it has a process, and systemd ends the user's scopes ten seconds after their last session.
// So a sandbox outlives a logout just where its keeper would have, had it stayed in the session.
func holdLogin(from cgroup) (io.Closer, error) {
	if !strings.HasPrefix(from.name(), "session-") {
		return nil, nil
	}
	cmd := exec.Command("cat")
	cmd.Env = []string{}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _ = cmd.Wait() }()
	return input, nil
}

// divide makes the scope's two cgroups. The kernel lets a cgroup have either processes or limited children.
func (s *Scope) divide() (err error) {
	keeper := s.unit.child("keeper")
	s.sandbox = s.unit.child("sandbox")
	if err := errors.Join(os.MkdirAll(string(keeper), 0o755), os.MkdirAll(string(s.sandbox), 0o755)); err != nil {
		return err
	}
	if err := keeper.write("cgroup.procs", strconv.Itoa(os.Getpid())); err != nil {
		return err
	}
	for _, limit := range s.settings() {
		if err := s.apply(limit); err != nil {
			return err
		}
	}
	if s.asked.Memory > 0 {
		_ = s.sandbox.write("memory.swap.max", "0") // a kernel without swap has no such file
	}
	s.sandboxDir, err = os.Open(string(s.sandbox))
	return err
}

// A setting is one controller's limit on the sandbox's cgroup.
type setting struct {
	controller, file, value string
	asked                   bool
}

func (s *Scope) settings() []setting {
	const period = 100_000 // microseconds
	memory, quota := "max", "max"
	if s.asked.Memory > 0 {
		memory = fmt.Sprint(s.asked.Memory)
	}
	if s.asked.CPUs > 0 {
		quota = fmt.Sprint(int64(s.asked.CPUs * period))
	}
	tasks := min(resources.HostTasks(s.processes()), mostPIDs)
	return []setting{
		{memoryController, "memory.max", memory, s.asked.Memory > 0},
		{cpuController, "cpu.max", fmt.Sprint(quota, " ", period), s.asked.CPUs > 0},
		{pidsController, "pids.max", fmt.Sprint(tasks), s.asked.Processes > 0},
	}
}

func (s *Scope) apply(limit setting) error {
	if !s.unit.has(limit.controller) {
		if limit.asked {
			return notDelegated(limit.controller)
		}
		return nil
	}
	if err := s.unit.write("cgroup.subtree_control", "+"+limit.controller); err != nil {
		return err
	}
	return s.sandbox.write(limit.file, limit.value)
}

func notDelegated(controller string) error {
	return fail.New("systemd does not give users the "+controller+" controller",
		"run: sudo systemctl edit user@.service, put Delegate=cpu memory pids under [Service], and reboot")
}

func (s *Scope) enforced() bool   { return s != nil && s.sandboxDir != nil }
func (s *Scope) processes() int64 { return cmp.Or(s.asked.Processes, resources.DefaultProcesses) }

// Check says what a launch could enforce here, or why some or all of it is skipped. It changes nothing.
func Check() (string, error) {
	uid := HostUID()
	if _, err := managerSocket(uid); err != nil {
		return "", err
	}
	if uid == 0 {
		return describe(cgroupRoot)
	}
	return describe(cgroup(fmt.Sprintf("%s/user.slice/user-%d.slice/user@%[2]d.service", cgroupRoot, uid)))
}

// describe takes the cgroup of the systemd that would make the scope.
func describe(owner cgroup) (string, error) {
	for _, controller := range []string{memoryController, pidsController, cpuController} {
		if !owner.has(controller) {
			return "", notDelegated(controller)
		}
	}
	shared := cmp.Or(owner.child(poolSlice).number("memory.max"), resources.SharedMemory(machineMemory()))
	return fmt.Sprintf("all sandboxes share %s of memory; each may have %d processes",
		plan.RoundSize(shared), resources.DefaultProcesses), nil
}

// Detach moves a process that several sandboxes share into a scope of its own, so that it does not depend on this one.
func (s *Scope) Detach(pid int) error {
	if !s.enforced() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), systemdTime)
	defer cancel()
	systemd, err := dialManager(ctx)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("lazaret-layer-%d.scope", pid)
	return systemd.startScope(name, "Lazaret's persisted layer", pid, property{"Slice", dbus.MakeVariant(poolSlice)})
}
