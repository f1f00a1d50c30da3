package lab

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NothingLeft waits until teardown has removed every container, process, mount, socket and certificate.
// Programs that the test started and that still run, such as an approver, do not count.
// It looks at the whole lab, so it cannot be used while parallel tests have sandboxes.
func (u *User) NothingLeft() {
	u.T.Helper()
	var left []string
	if !poll(func() bool { left = u.Leftovers(); return len(left) == 0 }) {
		u.T.Fatalf("still there after %v:\n%s", waitLimit, strings.Join(left, "\n"))
	}
}

// Leftovers describes what NothingLeft would be waiting for. It asks Podman only once all else is gone.
func (u *User) Leftovers() []string {
	u.T.Helper()
	if left := slices.Concat(orphans(), u.mounts(), u.files()); len(left) > 0 {
		return left
	}
	if containers := u.Must("podman", "ps", "--all", "--external", "--format", "container {{.Names}} {{.Status}}"); containers != "" {
		return strings.Split(containers, "\n")
	}
	return nil
}

// pauses returns the processes that hold rootless Podman's namespaces. They are Podman's, and meant to stay.
func pauses() []int {
	var pids []int
	shared, _ := filepath.Glob("/run/*/libpod/tmp/pause.pid")
	fallback, _ := filepath.Glob("/tmp/*/libpod/tmp/pause.pid")
	for _, path := range append(shared, fallback...) {
		text, _ := os.ReadFile(path)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func orphans() []string {
	var left []string
	expected := append(pauses(), os.Getpid())
	for _, p := range Processes() {
		if p.Parent == 1 && !slices.Contains(expected, p.PID) {
			left = append(left, "process "+p.String())
		}
	}
	return left
}

// mounts looks in the lab's mount namespace and in Podman's. A test's own tmpfs under Dir does not count.
func (u *User) mounts() []string {
	var left []string
	for _, pid := range append(pauses(), os.Getpid()) {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", pid))
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			source, target := fields[0], fields[1]
			if source != testMount && (strings.HasPrefix(target, u.Dir+"/") || strings.HasPrefix(target, u.Runtime+"/lazaret") ||
				strings.HasPrefix(target, "/tmp/lazaret-") || strings.HasPrefix(target, top) && strings.HasSuffix(target, "/merged")) {
				left = append(left, "mount "+strings.TrimSpace(line))
			}
		}
	}
	return left
}

func (u *User) files() []string {
	var left []string
	for _, dir := range []string{u.Runtime, u.Home, fmt.Sprintf("/tmp/lazaret-%d", u.UID)} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !strings.Contains(path, "lazaret"):
			case strings.HasSuffix(path, "_changes") || strings.HasSuffix(path, "_merged") || entry.Name() == ".work":
				return filepath.SkipDir // what a sandbox saved there is meant to stay
			case entry.IsDir() && (entry.Name() == "root" || entry.Name() == "homes") && strings.Contains(path, "lazaret/."):
				return filepath.SkipDir // the same, for its own layer and those beneath it
			case entry.Type() == fs.ModeSocket:
				left = append(left, "socket "+path)
			case slices.Contains([]string{".pem", ".crt", ".key"}, filepath.Ext(path)):
				left = append(left, "certificate "+path)
			case slices.Contains([]string{".scratch", ".passing"}, filepath.Base(filepath.Dir(path))),
				entry.IsDir() && filepath.Dir(path) == u.Runtime+"/lazaret" && holdsFiles(path):
				left = append(left, "directory "+path)
			}
			return nil
		})
	}
	return left
}

// holdsFiles tells a sandbox's run directory from one that only ever holds locks, or is empty.
func holdsFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), "lock") })
}
