package lab

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Command prepares a program to run as the user, in their project, in a session of its own with no terminal.
func (u *User) Command(name string, args ...string) *exec.Cmd {
	cmd := &exec.Cmd{Path: name, Args: append([]string{name}, args...), Dir: u.Project, WaitDelay: 10 * time.Second}
	cmd.Env = append(cmd.Env, u.Env...)
	if !strings.Contains(name, "/") {
		cmd.Err = fmt.Errorf("%s is not on the user's PATH", name)
		for _, dir := range filepath.SplitList(u.Getenv("PATH")) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				cmd.Path, cmd.Err = path, nil
				break
			}
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.UID)}}
	return cmd
}

// Result is what a program printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	Code           int // 128+n for a signal

	t       testing.TB
	command string
}

func (r Result) String() string {
	return fmt.Sprintf("%s\nexit status %d\nstdout: %s\nstderr: %s", r.command, r.Code, r.Stdout, r.Stderr)
}

// Expect ends the test unless the status is code and each text is on stdout or stderr.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit status %d from %v", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout, text) && !strings.Contains(r.Stderr, text) {
			r.t.Fatalf("want %q from %v", text, r)
		}
	}
	return r
}

// Run runs a program to its end, with an empty stdin.
func (u *User) Run(name string, args ...string) Result {
	u.T.Helper()
	return u.Start(name, args...).Wait()
}

// Must runs a program that has to succeed, and returns its stdout, trimmed.
func (u *User) Must(name string, args ...string) string {
	u.T.Helper()
	return strings.TrimSpace(u.Run(name, args...).Expect(0).Stdout)
}

// Sh is Must for a script, on the machine, under `sh -e`.
func (u *User) Sh(script string) string {
	u.T.Helper()
	return u.Must("sh", "-ec", script)
}

// Launch runs lazaret-launch.
func (u *User) Launch(args ...string) Result {
	u.T.Helper()
	return u.Run("lazaret-launch", args...)
}

// Inside runs a script under `sh -e` in a new sandbox of the profile.
func (u *User) Inside(profile, script string) Result {
	u.T.Helper()
	return u.Launch("run", profile, "--", "sh", "-ec", script)
}

// Process is a program in the background. It is killed when the test ends.
type Process struct {
	Cmd   *exec.Cmd
	Stdin io.WriteCloser

	t              testing.TB
	stdout, stderr transcript
	done           chan struct{}
}

// Start starts a program with its stdin held open.
func (u *User) Start(name string, args ...string) *Process {
	u.T.Helper()
	p := &Process{Cmd: u.Command(name, args...), t: u.T, done: make(chan struct{})}
	p.Cmd.Stdout, p.Cmd.Stderr = &p.stdout, &p.stderr
	var err error
	p.Stdin, err = p.Cmd.StdinPipe()
	check(u.T, err)
	check(u.T, p.Cmd.Start())
	go func() {
		_ = p.Cmd.Wait()
		close(p.done)
	}()
	u.T.Cleanup(func() {
		if p.Running() {
			_ = unix.Kill(-p.Cmd.Process.Pid, unix.SIGKILL)
			<-p.done
		}
	})
	return p
}

// Stdout returns what has been printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what has been printed so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal signals the program alone, not its process group.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	check(p.t, p.Cmd.Process.Signal(signal))
}

// WaitFor waits until text is on stdout or stderr.
func (p *Process) WaitFor(text string) {
	p.t.Helper()
	printed := func() bool { return strings.Contains(p.Stdout(), text) || strings.Contains(p.Stderr(), text) }
	if poll(func() bool { return printed() || !p.Running() }); !printed() {
		p.t.Fatalf("%s never printed %q\nstdout: %s\nstderr: %s", p.Cmd, text, p.Stdout(), p.Stderr())
	}
}

// Wait closes stdin and waits for the end.
func (p *Process) Wait() Result {
	p.t.Helper()
	_ = p.Stdin.Close()
	select {
	case <-p.done:
	case <-time.After(runLimit):
		p.t.Fatalf("%s still runs after %v\nstdout: %s\nstderr: %s", p.Cmd, runLimit, p.Stdout(), p.Stderr())
	}
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), Code: exitCodeOf(p.Cmd.ProcessState), t: p.t, command: p.Cmd.String()}
}

type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
