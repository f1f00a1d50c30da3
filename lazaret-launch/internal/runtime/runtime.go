// Package runtime holds every flag that Podman and runsc get, and starts, freezes and removes containers.
package runtime

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/runtime/limits"
)

// Tools is what a keeper starts containers with.
type Tools struct {
	podman.Tools
	// Limits takes every gVisor that these tools start.
	Limits *limits.Scope
}

// begin starts a call of Podman with start. wait returns what it complained of.
func begin(cmd *exec.Cmd, start func(*exec.Cmd) error) (wait func() error, err error) {
	var stderr bytes.Buffer
	// conmon inherits stderr, and stays.
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	return func() error {
		if err := cmd.Wait(); !cmd.ProcessState.Success() {
			return fmt.Errorf("podman: %w: %s", err, strings.TrimSpace(stderr.String()))
		}
		return nil
	}, start(cmd)
}

// Import makes an image of a tar archive.
func (t Tools) Import(archive *os.File, image string) error {
	cmd := t.Command(context.Background(), "import", "--quiet", "-", image)
	cmd.Stdin = archive
	wait, err := begin(cmd, (*exec.Cmd).Start)
	if err != nil {
		return err
	}
	return wait()
}
