package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/proto/keeperfit"
)

const attemptVariable = "LAZARET_TEST_ATTEMPT"

// attempts are made in a directory that has the folders home, below and upper, and the socket listener.
var attempts = map[string]func() error{
	"write the layer":     func() error { return os.WriteFile("upper/file", nil, 0o600) },
	"read what is below":  func() error { _, err := os.ReadFile("below/file"); return err },
	"write what is below": func() error { return os.WriteFile("below/file", nil, 0o600) },
	"read the home":       func() error { _, err := os.ReadFile("home/file"); return err },
	"execute":             func() error { return unix.Exec("/bin/echo", []string{"echo", "<nil>"}, nil) },
	"connect": func() error {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return unix.Connect(fd, &unix.SockaddrUnix{Name: "listener"})
	},
}

// serveOneJob runs the program's real body, so that it counts only if that confines itself.
func serveOneJob() error {
	keeper, theirs, err := wire.SocketPair()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(keeper)
	layer := keeperfit.Layer{Upper: layertree.Upper{Dir: "/", Path: "upper"}, Snapshots: []byte("[{},{}]")}
	job := keeperfit.Job{Below: []string{"below"}, Layers: []keeperfit.Layer{layer}}
	err = wire.New[keeperfit.Answer, keeperfit.Job](keeper, keeperfit.MaxAnswer).Send(job)
	if err = errors.Join(err, unix.Dup3(int(theirs.Fd()), 0, 0)); err != nil {
		return err
	}
	return run(nil)
}

// attempt is the whole life of a child of TestTheMergeIsConfinedToItsLayers.
func attempt(mode, name string) {
	if mode == "confined" {
		if err := serveOneJob(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
	fmt.Println(attempts[name]())
	os.Exit(0)
}

func TestTheMergeIsConfinedToItsLayers(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"home", "below", "upper"} {
		must(t, os.Mkdir(dir, 0o700), os.WriteFile(dir+"/file", nil, 0o600))
	}
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err, unix.Bind(listener, &unix.SockaddrUnix{Name: "listener"}), unix.Listen(listener, 8))
	defer unix.Close(listener)
	outcome := func(mode, name string) string {
		cmd := exec.Command("/proc/self/exe")
		cmd.Env = append(os.Environ(), attemptVariable+"="+mode+" "+name)
		said, _ := cmd.Output()
		return strings.TrimSpace(string(said))
	}
	// Under the race detector it must refuse to do anything.
	refuses := strings.Contains(outcome("confined", "write the layer"), "built with cgo")
	for name := range attempts {
		isItsWork := name == "write the layer" || name == "read what is below"
		free, confined := outcome("free", name) == "<nil>", outcome("confined", name) == "<nil>"
		if !free || confined != (isItsWork && !refuses) {
			t.Errorf("can it %s? unconfined %v, confined %v", name, free, confined)
		}
	}
}

func TestMain(m *testing.M) {
	if mode, name, isChild := strings.Cut(os.Getenv(attemptVariable), " "); isChild {
		attempt(mode, name)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
