package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain, in a child, does one thing, after the reader's own lockDown or without it.
func TestMain(m *testing.M) {
	action := os.Getenv("PROJECT_TEST_ACTION")
	if action == "" {
		os.Exit(m.Run())
	}
	var err error
	if os.Getenv("PROJECT_TEST_CONFINED") == "true" {
		err = lockDown()
	}
	switch home := os.Getenv("HOME"); {
	case err != nil:
	case action == "read":
		_, err = os.ReadFile(filepath.Join(home, "private"))
	case action == "connect":
		_, err = net.Dial("unix", filepath.Join(home, "socket"))
	case action == "execute":
		err = syscall.Exec("/bin/echo", []string{"echo", "<nil>"}, nil)
	}
	fmt.Println(err)
	unix.Exit(0) // the hooks of os.Exit would write files under -cover
}

func TestTheReaderCannotReadConnectOrExecute(t *testing.T) {
	home := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(home, "socket"))
	if err != nil || os.WriteFile(filepath.Join(home, "private"), nil, 0o600) != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	program := filepath.Join(t.TempDir(), "reader.test") // this one may have cgo, which no confined program can
	build := exec.Command("go", "test", "-c", "-o", program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s%v", printed, err)
	}
	try := func(action string, isConfined bool) string {
		cmd := exec.Command(program)
		cmd.Env = []string{"HOME=" + home, "PROJECT_TEST_ACTION=" + action, fmt.Sprint("PROJECT_TEST_CONFINED=", isConfined)}
		printed, err := cmd.CombinedOutput()
		if err != nil {
			return err.Error()
		}
		return strings.TrimSpace(string(printed))
	}
	for action, refusal := range map[string]string{
		"read": "permission denied", "connect": "bad system call", "execute": "bad system call",
	} {
		if got := try(action, false); got != "<nil>" {
			t.Errorf("%s, unconfined: %s", action, got)
		}
		if got := try(action, true); !strings.Contains(got, refusal) {
			t.Errorf("%s, confined: %s", action, got)
		}
	}
}
