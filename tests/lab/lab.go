// Package lab runs end-to-end tests on the real binaries, in a small world with no way out.
//
// A test package calls [Main] from TestMain. Its tests then run as root in new network, mount and PID namespaces.
// That network namespace is the developer's [Machine]. A veth joins it to the [World], which plays the LAN and the
// internet. [New] gives a test an account with a fresh home, and runs programs as that account.
// When the tests end the kernel ends every process and mount of the lab, so any number of labs can run at once.
package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// Cache holds what `.ci/setup test` fetched.
	Cache = "/var/cache/lazaret-lab"
	// NewGit is a directory with a git that knows reftable. See [User.PrependPath].
	NewGit = Cache + "/git/bin"
	// Bin holds the binaries under test. It is on every user's PATH.
	Bin = top + "/bin"
	// Runsc is the one that Lazaret brings.
	Runsc = Bin + "/runsc"

	top = "/run/lab" // the lab's directory on disk, under a name that is short and the same in every lab

	stageVariable = "LAZARET_LAB_STAGE"
	dirVariable   = "LAZARET_LAB_DIR"
)

// Main runs a package's tests and benchmarks inside a new lab, and exits.
// The test binary starts itself again for each stage: build, own (as root), init (pid 1) and test.
func Main(m *testing.M) {
	stages := map[string]func() (int, error){
		"": build, "own": own, "init": initialize,
		"test": func() (int, error) {
			if err := connect(); err != nil {
				return 0, err
			}
			return m.Run(), nil
		},
	}
	code, err := stages[os.Getenv(stageVariable)]()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	os.Exit(code)
}

// Checkout returns the top of the source tree.
var Checkout = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; len(dir) > 1; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
})

func built() string { return filepath.Join(Checkout(), "build/lab") }

// build runs as whoever typed `go test`, so that their build cache is used and stays theirs.
func build() (int, error) {
	if _, err := os.Stat(Cache + "/base.tar"); err != nil {
		return 0, errors.New("the lab is not set up; run: .ci/setup test")
	}
	if err := compile(); err != nil {
		return 0, err
	}
	settings, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return 0, err
	}
	root, modules, _ := strings.Cut(strings.TrimSpace(string(settings)), "\n")
	if err := errors.Join(os.Setenv("GOROOT", root), os.Setenv("GOMODCACHE", modules)); err != nil {
		return 0, err
	}
	if os.Geteuid() == 0 {
		return own()
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	args := []string{"env", stageVariable + "=own", "PATH=" + root + "/bin:" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
		"GOROOT=" + root, "GOMODCACHE=" + modules, "GOCACHE=" + Cache + "/go-build"}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "LAZARET_") || name == "GOFLAGS" || name == "CGO_ENABLED" {
			args = append(args, entry)
		}
	}
	return relay(exec.Command("sudo", append(append(args, self), os.Args[1:]...)...))
}

func compile() error {
	if err := os.MkdirAll(built(), 0o755); err != nil {
		return err
	}
	unlock, err := lock(built(), unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-w", "-o", built()+"/", "lazaret/lazaret-...")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return errors.Join(quietly(cmd), quietly(exec.Command(Checkout()+"/internal/packaging/runsc/build", built())))
}

// own makes the lab's directory, waits for the lab, and removes the directory.
func own() (int, error) {
	unix.Umask(0o022)
	dir, release, err := makeDirectory()
	if err != nil {
		return 0, err
	}
	defer release()
	unlock, err := lock(built(), unix.LOCK_SH)
	if err != nil {
		return 0, err
	}
	err = quietly(exec.Command("cp", "-r", "--no-preserve=mode", built(), dir+"/bin"))
	unlock()
	if err = errors.Join(err, quietly(exec.Command("chmod", "-R", "755", dir))); err != nil {
		return 0, err
	}
	cmd, err := stage("init")
	if err != nil {
		return 0, err
	}
	pidMax, err := os.ReadFile(pidMaxFile)
	if err != nil {
		return 0, err
	}
	cmd.Env = append(cmd.Env, dirVariable+"="+dir, pidMaxVariable+"="+string(pidMax))
	runtime.LockOSThread() // the parent-death signal follows the thread
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		Pdeathsig:  unix.SIGKILL,
	}
	return relay(cmd)
}

// makeDirectory also removes the directories of labs that were killed. A live lab holds a lock on its own.
func makeDirectory() (dir string, release func(), err error) {
	labs := Cache + "/labs"
	if err := os.MkdirAll(labs, 0o755); err != nil {
		return "", nil, err
	}
	unlockAll, err := lock(labs, unix.LOCK_EX)
	if err != nil {
		return "", nil, err
	}
	defer unlockAll()
	others, _ := filepath.Glob(labs + "/*")
	for _, other := range others {
		if unlock, err := lock(other, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = os.RemoveAll(other)
			unlock()
		}
	}
	if dir, err = os.MkdirTemp(labs, ""); err != nil {
		return "", nil, err
	}
	unlock, err := lock(dir, unix.LOCK_EX)
	return dir, func() { _ = os.RemoveAll(dir); unlock() }, err
}

// initialize is the lab's pid 1. It reaps orphans, as a machine's init would, until the tests end.
func initialize() (int, error) {
	if err := furnish(os.Getenv(dirVariable)); err != nil {
		return 0, err
	}
	cmd, err := stage("test")
	if err != nil {
		return 0, err
	}
	if err := startRelayed(cmd); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		if pid == cmd.Process.Pid {
			return exitCode(status), nil
		}
	}
}

func stage(name string) (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVariable+"="+name)
	return cmd, err
}

func startRelayed(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	return nil
}

func relay(cmd *exec.Cmd) (int, error) {
	if err := startRelayed(cmd); err != nil {
		return 0, err
	}
	_ = cmd.Wait()
	return exitCodeOf(cmd.ProcessState), nil
}

func exitCodeOf(state *os.ProcessState) int {
	status, _ := state.Sys().(syscall.WaitStatus)
	return exitCode(status)
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func lock(path string, how int) (unlock func(), err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = f.Close() }
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func quietly(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// dependOnSources looks at every source file, so that `go test` does not replay a result of older binaries.
var dependOnSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(Checkout(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, ".go") || strings.HasSuffix(path, ".toml") {
			_, _ = os.Stat(path)
		}
		return nil
	})
})
