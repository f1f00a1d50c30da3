//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"lazaret/internal/bpf"
	"lazaret/internal/bpf/brokerbpf"
	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/bpf/routerbpf"
)

var actions = map[string]func() error{
	"work": func() error {
		var threads sync.WaitGroup
		for range 20 {
			threads.Go(func() {
				runtime.LockOSThread()
				time.Sleep(time.Millisecond)
				runtime.KeepAlive(make([]byte, 4<<20))
				runtime.GC()
			})
		}
		threads.Wait()
		return unix.Tgkill(os.Getpid(), os.Getpid(), 0)
	},
	"open":   func() error { _, err := unix.Open("/dev/null", unix.O_RDONLY, 0); return err },
	"socket": func() error { _, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0); return err },
	"exec":   func() error { return unix.Exec("/bin/echo", []string{"echo", "<nil>"}, nil) },
	"signal": func() error { return unix.Tgkill(parent, parent, 0) },
	"code": func() error {
		_, err := unix.Mmap(-1, 0, 4096, unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANON)
		return err
	},
}

var parent = os.Getppid()

// TestMain doubles as the confined process. The action runs on a thread that is older than the confinement.
func TestMain(m *testing.M) {
	filter, action, isChild := strings.Cut(os.Getenv("CONFINE_TEST"), " ")
	if !isChild {
		os.Exit(m.Run())
	}
	step := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		step <- struct{}{}
		<-step
		fmt.Println(actions[action]())
		exitConfined()
	}()
	<-step
	everything := bpf.Program{Code: []unix.SockFilter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}}
	programs := map[string]bpf.Program{
		"broker": brokerbpf.Broker, "router": routerbpf.Router, "descriptors": helperbpf.Descriptors, "files": helperbpf.Files, "landlock": everything,
	}
	if program, ok := programs[filter]; ok {
		if err := Self(Policy{Filter: program}); err != nil {
			fmt.Println(err)
			exitConfined()
		}
	}
	close(step)
	select {}
}

// exitConfined skips the hooks of os.Exit, which under -cover would write files.
func exitConfined() { unix.Exit(0) }

func outcome(t *testing.T, filter, action string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = []string{"CONFINE_TEST=" + filter + " " + action}
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return strings.TrimSuffix(exit.String(), " (core dumped)") + string(out)
	}
	return strings.TrimSpace(string(out))
}

func TestSelf(t *testing.T) {
	if builtWithCgo {
		if got := outcome(t, "broker", "work"); !strings.Contains(got, "built with cgo") {
			t.Errorf("a cgo build did not say so: %s", got)
		}
		return
	}
	const killed = "signal: bad system call"
	for action, want := range map[string]string{
		"work": "<nil>", "open": "permission denied", "socket": killed, "exec": killed, "signal": killed, "code": killed,
	} {
		if got := outcome(t, "none", action); got != "<nil>" {
			t.Errorf("%s, unconfined: %s", action, got)
		}
		for _, filter := range []string{"broker", "router", "descriptors", "files"} {
			if got := outcome(t, filter, action); got != want {
				t.Errorf("%s as %s: got %q, want %q", action, filter, got, want)
			}
		}
	}
	want := "permission denied"
	abi, err := landlocksys.LandlockGetABIVersion()
	if err != nil {
		want = "<nil>"
	}
	for _, action := range []string{"open", "exec"} {
		if got := outcome(t, "landlock", action); got != want {
			t.Errorf("%s under Landlock ABI %d alone: %s", action, abi, got)
		}
	}
}
