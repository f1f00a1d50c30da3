// Package confinetest shows what a program cannot do once it has confined itself.
package confinetest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/wire"
)

const variable = "LAZARET_CONFINE_TEST"

// actions get a directory that plays the home, in which a socket listens.
var actions = map[string]func(home string) error{
	"read a file in the home": func(home string) error {
		_, err := os.ReadFile(home + "/key")
		return err
	},
	"connect": func(home string) error {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return unix.Connect(fd, &unix.SockaddrUnix{Name: home + "/socket"})
	},
	"execute": func(string) error { return unix.Exec("/bin/echo", []string{"echo", "<nil>"}, nil) },
	"nothing": func(string) error { return nil },
}

// Program is a helper that takes its work from a channel on descriptor 0.
type Program struct {
	Run  func(args []string) error // its real body, so that it counts only if that confines itself
	Args []string
	// Begin sends what it needs before the channel ends, and may be nil. target is a directory that it may write.
	Begin func(caller *net.UnixConn, target *os.File) error
}

// Check runs the calling test again for each action, with and without a run of the program before it.
func Check(t *testing.T, program Program) {
	if order := strings.Split(os.Getenv(variable), ":"); len(order) == 3 {
		act(order[0], order[1], order[2] == "confined", program)
	}
	home := t.TempDir()
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	for _, err := range []error{
		err, unix.Bind(listener, &unix.SockaddrUnix{Name: home + "/socket"}), unix.Listen(listener, 8),
		os.WriteFile(home+"/key", nil, 0o600), os.Mkdir(home+"/target", 0o700),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	defer unix.Close(listener)
	outcome := func(action, how string) string {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{variable + "=" + action + ":" + home + ":" + how}
		said, _ := cmd.Output() // the filter may kill it
		return strings.TrimSpace(string(said))
	}
	// Under the race detector it refuses to go on at all, which the loop below accepts.
	if said := outcome("nothing", "confined"); said != "<nil>" && !strings.Contains(said, "built with cgo") {
		t.Fatalf("it does not survive its confinement: %q", said)
	}
	for action := range actions {
		if said := outcome(action, "free"); said != "<nil>" {
			t.Errorf("the control cannot %s: %q", action, said)
		}
		if action != "nothing" && outcome(action, "confined") == "<nil>" {
			t.Errorf("it can %s", action)
		}
	}
}

func act(action, home string, confined bool, program Program) {
	var err error
	if confined {
		err = program.run(filepath.Join(home, "target"))
	}
	if err == nil {
		err = actions[action](home)
	}
	fmt.Println(err)
	unix.Exit(0) // the hooks of os.Exit would write files
}

func (p Program) run(target string) error {
	caller, theirs, err := wire.SocketPair()
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(caller)
	dir, err := os.Open(target)
	if err == nil && p.Begin != nil {
		err = p.Begin(caller, dir)
	}
	if err = errors.Join(err, caller.CloseWrite(), unix.Dup3(int(theirs.Fd()), 0, 0)); err != nil {
		return err
	}
	return p.Run(p.Args)
}
