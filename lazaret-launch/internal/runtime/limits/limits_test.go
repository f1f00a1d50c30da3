package limits

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/pidfd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onPaper divides a scope whose cgroups are plain directories. tests/guest tries the kernel's.
func onPaper(t *testing.T, asked plan.Limits, controllers string) (*Scope, error) {
	pool := cgroup(t.TempDir())
	s := &Scope{asked: asked, pool: pool, unit: pool.child("own.scope")}
	must(t, os.Mkdir(string(s.unit), 0o755))
	must(t, s.unit.write("cgroup.controllers", controllers))
	must(t, pool.write("memory.max", fmt.Sprintln(512<<20)))
	return s, s.divide()
}

const allControllers = "cpu memory pids\n"

func TestTheLimitsGoOnTheSandboxAndNotOnTheKeeper(t *testing.T) {
	s, err := onPaper(t, plan.Limits{Memory: 300 << 20, CPUs: 1.5, Processes: 100}, allControllers)
	must(t, err)
	for file, want := range map[string]string{
		"sandbox/memory.max": "314572800", "sandbox/memory.swap.max": "0", "sandbox/cpu.max": "150000 100000",
		"sandbox/pids.max": "556", "keeper/cgroup.procs": fmt.Sprint(os.Getpid()), "keeper/memory.max": "", "memory.max": "",
	} {
		if got := s.unit.read(file); got != want {
			t.Errorf("%s holds %q, want %q", file, got, want)
		}
	}
	cmd := exec.Command("true")
	s.Place(cmd)
	if !cmd.SysProcAttr.UseCgroupFD || s.Processes() != 100 || !strings.HasPrefix(string(s.MemInfo()), "MemTotal: 307200 kB") {
		t.Errorf("gVisor would get %+v, %d processes and %s", cmd.SysProcAttr, s.Processes(), s.MemInfo())
	}
}

func TestAMissingControllerSkipsOnlyADefault(t *testing.T) {
	s, err := onPaper(t, plan.Limits{}, "memory")
	must(t, err)
	if s.Processes() != 0 || !strings.HasPrefix(string(s.MemInfo()), "MemTotal: 524288 kB") {
		t.Errorf("%d processes, and %s", s.Processes(), s.MemInfo())
	}
	if _, err := onPaper(t, plan.Limits{CPUs: 2}, "memory pids"); !strings.Contains(fail.HintOf(err), "Delegate=cpu") {
		t.Errorf("got %v", err)
	}
}

func TestTheCauseNamesTheLimitThatWasReached(t *testing.T) {
	for _, c := range []struct{ own, pool, pids, want string }{
		{own: "oom 1\noom_kill 0\n", want: "<nil>"},
		{own: "oom 1\noom_kill 1\n", want: "out of memory: the limit is 300M"},
		{own: "oom 0\noom_kill 1\n", pool: "oom 3\n", want: "all sandboxes together is 512M"},
		{own: "oom 0\noom_kill 1\n", pool: "oom 2\n", want: "the machine had none left"},
		{own: "oom 0\noom_kill 0\n", pool: "oom 3\n", want: "<nil>"},
		{pids: "max 1\n", want: "too many processes: the limit is 4096"},
	} {
		s, err := onPaper(t, plan.Limits{Memory: 300 << 20}, allControllers)
		must(t, err)
		s.poolOOMs = 2
		must(t, s.sandbox.write("memory.events", c.own))
		must(t, s.sandbox.write("pids.events", c.pids))
		must(t, s.pool.write("memory.events.local", c.pool))
		if got := fmt.Sprint(s.Cause()); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// thrash makes a cgroup report that it does nothing but wait for memory.
func thrash(ctx context.Context, c cgroup) {
	for start := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		_ = c.write("next", fmt.Sprintf("some avg10=0 total=1\nfull avg10=0 total=%d\n", time.Since(start).Microseconds()))
		_ = os.Rename(string(c.child("next")), string(c.child("memory.pressure")))
	}
}

func TestAHogThatStallsIsEnded(t *testing.T) {
	for name, want := range map[string]string{"own": "the limit is 300M", "shared": "all sandboxes together"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, err := onPaper(t, plan.Limits{Memory: 300 << 20}, allControllers)
			must(t, err)
			must(t, s.sandbox.write("memory.stat", fmt.Sprintf("anon %d\nfile %d\nshmem %d\n", 10<<20, 290<<20, 280<<20)))
			must(t, s.pool.write("memory.stat", fmt.Sprintf("anon %d\n", 450<<20)))
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			var thrashing sync.WaitGroup
			defer thrashing.Wait()
			defer stop()
			thrashing.Go(func() { thrash(ctx, map[string]cgroup{"own": s.sandbox, "shared": s.pool}[name]) })
			var used int64
			err = s.WatchMemory(ctx, func(bytes int64) { used = bytes }, func() []int64 { return nil })
			if !strings.Contains(fmt.Sprint(err), want) || used != 290<<20 {
				t.Errorf("got %v, with %d in use", err, used)
			}

			other := s.pool.child("other.scope").child("sandbox")
			must(t, os.MkdirAll(string(other), 0o755))
			must(t, other.write("memory.stat", fmt.Sprintf("anon %d\n", 291<<20)))
			if s.isLargest() {
				t.Error("it would end in place of a larger one")
			}
		})
	}
}

func TestTheThreadIsNarrowedToTheLimit(t *testing.T) {
	s, err := onPaper(t, plan.Limits{CPUs: 0.5}, allControllers)
	must(t, err)
	counts := make(chan int)
	go func() {
		runtime.LockOSThread() // it ends with this goroutine
		var set unix.CPUSet
		if s.NarrowThread() == nil {
			_ = unix.SchedGetaffinity(0, &set)
		}
		counts <- set.Count()
	}()
	if got := <-counts; got != 1 {
		t.Errorf("it may use %d processors", got)
	}
}

func TestHostUID(t *testing.T) {
	const podman = "         0       1000          1\n         1     100000      65536\n"
	if hostUID(podman, 0) != 1000 || hostUID("0 0 4294967295\n", 1000) != 1000 || hostUID(podman, 2) != 100001 {
		t.Error("a uid was mapped wrongly")
	}
}

// writer stands for gVisor: a shell that runs each line that it is given, itself.
func writer(t *testing.T, s *Scope) (run func(line string), cmd *exec.Cmd) {
	cmd = exec.Command("sh")
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	process, err := pidfd.Open(cmd.Process.Pid)
	must(t, err)
	t.Cleanup(process.Kill)
	s.Track(process)
	return func(line string) {
		fmt.Fprintln(input, line+"; echo")
		_, err := output.Read(make([]byte, 1))
		must(t, err)
	}, cmd
}

func TestWritesAreMeasuredHoweverTheyAreMade(t *testing.T) {
	s, dir := &Scope{}, t.TempDir()
	run, cmd := writer(t, s)
	var meter writeMeter
	for _, c := range []struct {
		line        string
		least, most int64
	}{
		{"cd " + dir, 0, 1 << 20},
		{"printf %2000000s x >closed", 2_000_000, 3 << 20},
		{"exec 3>open; fallocate -l 8M open", 8 << 20, 9 << 20},
		{"exec 4<closed", 0, 1 << 20},
	} {
		run(c.line)
		if got := meter.read(s.tracked()); got < c.least || got > c.most {
			t.Errorf("%s counts as %d bytes", c.line, got)
		}
	}
	if s.memoryInUse() == 0 {
		t.Error("it uses no memory")
	}
	s.Kill()
	if cmd.Wait() == nil {
		t.Error("it was not killed")
	}
}

func TestADiskIsWatchedOnceAndChargedToItsWriter(t *testing.T) {
	dir := t.TempDir()
	s := &Scope{asked: plan.Limits{DiskReserve: new(int64(1 << 50))}}
	run, _ := writer(t, s)
	disks, warnings, err := s.OpenDisks([]string{dir, filepath.Dir(dir)}, nil)
	must(t, err)
	defer disks.Close()
	if len(disks.disks) != 1 || len(warnings) != 1 || !strings.Contains(warnings[0], "disk_reserve") {
		t.Fatalf("%d disks, and the warnings %q", len(disks.disks), warnings)
	}
	disks.Mark()

	// The disk's real figure moves with every other program, so the last look is set instead.
	d := disks.disks[0]
	d.Free += 300 << 20
	if d.isFilledBy(s.tracked()) {
		t.Error("an idle sandbox is charged")
	}
	run("exec 3>" + dir + "/open; fallocate -l 200M " + dir + "/open")
	d.Free += 300 << 20
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	if err := disks.Watch(ctx); !strings.Contains(fmt.Sprint(err), "filling the disk of "+dir) {
		t.Errorf("got %v", err)
	}
}

func TestALimitAroundTheLauncherIsKept(t *testing.T) {
	user := cgroup(t.TempDir()).child("user@1000.service")
	slice := user.child("app.slice")
	run := slice.child("run-1.scope")
	must(t, os.MkdirAll(string(run), 0o755))
	must(t, errors.Join(user.write("memory.max", "1"), slice.write("memory.max", "800\n"), slice.write("cpu.max", "max 100000"),
		run.write("memory.max", "max"), run.write("cpu.max", "200000 100000\n")))
	for asked, want := range map[plan.Limits]plan.Limits{
		{}:                     {Memory: 800, CPUs: 2},
		{Memory: 500, CPUs: 4}: {Memory: 500, CPUs: 2},
	} {
		if got := inherit(asked, run); got != want {
			t.Errorf("%+v became %+v", asked, got)
		}
	}
}

func TestOnlyALoginSessionIsHeldOpen(t *testing.T) {
	if anchor, err := holdLogin("/app.slice/terminal.scope"); anchor != nil || err != nil {
		t.Errorf("got %v, %v", anchor, err)
	}
	anchor, err := holdLogin("/user-1000.slice/session-3.scope")
	must(t, err)
	must(t, anchor.Close())
}

func TestDoctorLearnsWhatIsMissing(t *testing.T) {
	owner := cgroup(t.TempDir())
	must(t, owner.write("cgroup.controllers", "memory pids"))
	if _, err := describe(owner); !strings.Contains(fmt.Sprint(err), "the cpu controller") {
		t.Errorf("got %v", err)
	}
	must(t, os.Mkdir(string(owner.child(poolSlice)), 0o755))
	must(t, errors.Join(owner.write("cgroup.controllers", allControllers), owner.child(poolSlice).write("memory.max", "2147483648")))
	if text, err := describe(owner); err != nil || !strings.Contains(text, "share 2.0G") {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestABuildIsChargedWithAllThatGoes(t *testing.T) {
	disks, _, err := (&Scope{asked: plan.Limits{DiskReserve: new(int64(1 << 50))}}).OpenDisks([]string{t.TempDir()}, nil)
	must(t, err)
	defer disks.Close()
	disks.ChargeAll()
	disks.disks[0].Free += 10 << 30
	if !disks.disks[0].isFilledBy(nil) {
		t.Error("it goes on")
	}
}
