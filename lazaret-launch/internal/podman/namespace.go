package podman

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// JoinNamespace returns a command that runs argv as podman unshare would, in a twentieth of the time, by entering the
// namespaces of Podman's pause process. It returns nil if there is no such process to be found.
func (t Tools) JoinNamespace(argv ...string) *exec.Cmd {
	runtimeDir := os.Getenv("XDG_RUNTIME_DIR")
	nsenter, err := exec.LookPath("nsenter")
	if err != nil || !filepath.IsAbs(runtimeDir) {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(runtimeDir, "libpod/tmp/pause.pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	if string(name) != "catatonit\n" && string(name) != "podman pause\n" {
		return nil
	}
	enter := []string{nsenter, "--user", "--mount", "--preserve-credentials", "--target", strconv.Itoa(pid), "--"}
	cmd := t.Direct(append(enter, argv...)...)
	// By these Podman knows that it is rootless, and already in its namespace.
	cmd.Env = append(cmd.Env, "_CONTAINERS_USERNS_CONFIGURED=done",
		"_CONTAINERS_ROOTLESS_UID="+strconv.Itoa(os.Geteuid()), "_CONTAINERS_ROOTLESS_GID="+strconv.Itoa(os.Getegid()))
	return cmd
}

// Direct returns a command with the environment that Podman gets.
func (Tools) Direct(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = Environment()
	return cmd
}

// Environment is the one that Podman and the runtimes get.
func Environment() []string { return append(os.Environ(), "PODMAN_IGNORE_CGROUPSV1_WARNING=1") }
