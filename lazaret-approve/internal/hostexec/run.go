package hostexec

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Output is the start of one stream.
type Output struct {
	Bytes   []byte
	Dropped int64 // how many more were printed
}

// Outcome is how a command ended.
type Outcome struct {
	ExitCode       int  // 128+n for a signal
	Stopped        bool // it was still running when its context ended
	Stdout, Stderr Output
}

// Run executes c and keeps at most the given number of bytes of each stream. When ctx ends, so does c's process group.
// Children that c leaves behind when it ends by itself are left alone. An error means that nothing ran.
func (c Command) Run(ctx context.Context, maxStdout, maxStderr int) (Outcome, error) {
	stdout, stdoutEnd, err := os.Pipe()
	if err != nil {
		return Outcome{}, err
	}
	defer stdout.Close()
	stderr, stderrEnd, err := os.Pipe()
	if err != nil {
		return Outcome{}, errors.Join(err, stdoutEnd.Close())
	}
	defer stderr.Close()
	process, err := c.start(stdoutEnd, stderrEnd, syscall.SIGKILL)
	_ = stdoutEnd.Close()
	_ = stderrEnd.Close()
	if err != nil {
		return Outcome{}, err
	}

	var outcome Outcome
	var readers sync.WaitGroup
	readers.Go(func() { outcome.Stdout = collect(stdout, maxStdout) })
	readers.Go(func() { outcome.Stderr = collect(stderr, maxStderr) })
	outcome.Stopped = awaitOrStop(ctx, process.Pid)
	outcome.ExitCode = reap(process)
	deadline := time.Now().Add(lateOutput)
	_ = stdout.SetReadDeadline(deadline)
	_ = stderr.SetReadDeadline(deadline)
	readers.Wait()
	return outcome, nil
}

// Detach starts c with no output, to outlive this process if need be. The channel gets its exit code.
func (c Command) Detach() (<-chan int, error) {
	process, err := c.start(nil, nil, 0)
	if err != nil {
		return nil, err
	}
	exit := make(chan int, 1)
	go func() { exit <- reap(process) }()
	return exit, nil
}

// start gives the program a session of its own, so it cannot open the approver's terminal as /dev/tty.
func (c Command) start(stdout, stderr *os.File, ifOrphaned syscall.Signal) (*os.Process, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	if stdout == nil {
		stdout, stderr = null, null
	}
	own := append([]string{"PATH=" + c.path, "PWD=" + c.dir}, c.variables...)
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		replaced := slices.ContainsFunc(own, func(ours string) bool { return strings.HasPrefix(ours, name+"=") })
		return replaced || name == "OLDPWD"
	})
	return os.StartProcess(c.program, c.argv, &os.ProcAttr{
		Dir: c.dir, Env: append(env, own...), Files: []*os.File{null, stdout, stderr},
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: ifOrphaned},
	})
}

// awaitOrStop leaves the process unreaped, so its number still names its group and nobody else's.
func awaitOrStop(ctx context.Context, pid int) (stopped bool) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		}
	}()
	select {
	case <-ended:
		return false
	case <-ctx.Done():
	}
	_ = unix.Kill(-pid, unix.SIGTERM)
	// Nothing announces the end of a group, and a shell's children need their time after the shell has gone.
	for deadline := time.Now().Add(killAfter); groupRuns(pid) && time.Now().Before(deadline); {
		time.Sleep(groupPoll)
	}
	_ = unix.Kill(-pid, unix.SIGKILL)
	<-ended
	return true
}

// groupRuns leaves out zombies, such as the unreaped leader.
func groupRuns(group int) bool {
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pid, _ := strconv.Atoi(entry.Name())
		if its, err := unix.Getpgid(pid); pid == 0 || err != nil || its != group {
			return false
		}
		status, err := os.ReadFile("/proc/" + entry.Name() + "/status")
		return err == nil && !strings.Contains(string(status), "\nState:\tZ")
	})
}

func reap(process *os.Process) int {
	state, err := process.Wait()
	if err != nil {
		return -1
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// collect reads to the end, or to the deadline and then whatever the pipe already holds.
func collect(pipe *os.File, most int) Output {
	var out Output
	buffer := make([]byte, 32<<10)
	keep := func(n int) {
		kept := min(n, most-len(out.Bytes))
		out.Bytes = append(out.Bytes, buffer[:kept]...)
		out.Dropped += int64(n - kept)
	}
	for {
		n, err := pipe.Read(buffer)
		keep(n)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return out
		}
	}
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for left := maxPipe; left > 0; {
				n, _ := unix.Read(int(fd), buffer) // it does not block
				if n <= 0 {
					return
				}
				keep(n)
				left -= n
			}
		})
	}
	return out
}
