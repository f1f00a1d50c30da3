// Package podman finds Podman and the runtimes, and calls them. Package runtime starts containers with them.
package podman

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"lazaret/internal/fail"
)

// Tools holds the programs that a launch runs, found once by the launcher.
type Tools struct {
	Podman string `json:"podman"`
	Runsc  string `json:"runsc"`
	Runc   string `json:"runc"`
	Root   bool   `json:"root"` // the user is the host's real root
}

// Find locates Podman and runc, which is enough for all but starting gVisor. Package runsc finds that.
func Find() (Tools, error) {
	t := Tools{Root: os.Geteuid() == 0}
	var err error
	if t.Podman, err = lookUp("podman"); err != nil {
		return t, err
	}
	t.Runc, err = lookUp("runc", "/usr/sbin/runc")
	return t, err
}

func lookUp(name string, elsewhere ...string) (string, error) {
	for _, candidate := range append([]string{name}, elsewhere...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fail.New(name+" is not installed", "run: lazaret-launch doctor")
}

// Command prepares a call of Podman.
func (t Tools) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.Podman, args...)
	cmd.Env = Environment()
	return cmd
}

// Output calls Podman and returns what it printed, trimmed.
func (t Tools) Output(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := t.Command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("podman: %w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}
