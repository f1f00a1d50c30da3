// Package confinetest shows what a program cannot do once it has confined itself.
package confinetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/confine"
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

// Check runs the calling test again for each action, with and without the policy. target is a directory to allow.
func Check(t *testing.T, policy func(target string) confine.Policy) {
	if order := strings.Split(os.Getenv(variable), ":"); len(order) == 3 {
		act(order[0], order[1], order[2] == "confined", policy)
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

func act(action, home string, confined bool, policy func(target string) confine.Policy) {
	var err error
	if confined {
		err = confine.Self(policy(filepath.Join(home, "target")))
	}
	if err == nil {
		err = actions[action](home)
	}
	fmt.Println(err)
	unix.Exit(0) // the hooks of os.Exit would write files
}
