package lab

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// User is one test's login: a fresh home, runtime directory and project, under one of the lab's accounts.
type User struct {
	T       testing.TB
	Variant Variant
	UID     int // also the gid

	Dir     string // holds Home and Project, and anything else that the test wants on disk
	Home    string
	Runtime string // XDG_RUNTIME_DIR, in memory
	Project string // empty at first. Commands run here, and relative paths start here
	Env     []string
}

var logins atomic.Int64

// New logs a user in. When the test ends, whatever sandboxes they left are stopped.
func New(t testing.TB, variant Variant) *User {
	t.Helper()
	if os.Getenv(stageVariable) != "test" {
		t.Fatal("not in a lab: call lab.Main from TestMain")
	}
	dependOnSources()
	a, n := accounts[variant], logins.Add(1)
	dir := fmt.Sprintf("%s/u%d", top, n)
	u := &User{T: t, Variant: variant, UID: a.uid, Dir: dir, Home: dir + "/home", Project: dir + "/project", Runtime: fmt.Sprintf("/run/u%d", n)}
	u.Env = []string{
		"PATH=" + Bin + ":" + a.dir() + "/bin:" + systemPath, "HOME=" + u.Home, "XDG_RUNTIME_DIR=" + u.Runtime,
		"USER=" + a.name, "LOGNAME=" + a.name, "SHELL=/bin/bash", "LANG=C.UTF-8",
	}
	u.Mkdir(u.Project)
	u.Mkdir(u.Runtime)
	check(t, os.Chmod(u.Runtime, 0o700))
	u.WriteFile("~/.gitconfig", "[user]\nname = Lab\nemail = lab@example.com\n[init]\ndefaultBranch = main\n")
	u.WriteFile("~/.config/containers/storage.conf", a.storageConf())
	u.WriteFile("~/.config/containers/containers.conf", a.containersConf())
	switch variant {
	case Root: // Podman reads no file in root's home
		u.Setenv("CONTAINERS_STORAGE_CONF", u.Path("~/.config/containers/storage.conf"))
		u.Setenv("CONTAINERS_CONF", u.Path("~/.config/containers/containers.conf"))
	case Podman5:
		u.Setenv("PODMAN_IGNORE_CGROUPSV1_WARNING", "1")
	case Podman4:
	}
	// Podman finds its pause process, and so its namespaces, through the runtime directory.
	for _, name := range []string{"libpod", "containers"} {
		check(t, os.Symlink(a.runtime()+"/"+name, u.Runtime+"/"+name))
	}
	check(t, a.open(u))
	t.Cleanup(func() {
		if live, _ := filepath.Glob(u.Runtime + "/lazaret/*/*"); len(live) > 0 {
			u.In(dir).Launch("stop", "--all")
		}
	})
	return u
}

// Each runs f as a subtest for each rootless Podman, or for those that LAZARET_LAB_PODMANS lists.
func Each(t *testing.T, f func(t *testing.T, u *User)) {
	t.Helper()
	for variant := range strings.FieldsSeq(cmp.Or(os.Getenv("LAZARET_LAB_PODMANS"), "podman4 podman5")) {
		t.Run(variant, func(t *testing.T) { f(t, New(t, Variant(variant))) })
	}
}

// In returns the same login with another project directory, which it makes if need be.
func (u *User) In(dir string) *User {
	u.T.Helper()
	other := u.With(u.T)
	other.Project = u.Mkdir(dir)
	return other
}

// With returns the same login for use in a subtest. Changes to its environment stay with the copy.
func (u *User) With(t testing.TB) *User {
	other := *u
	other.T, other.Env = t, slices.Clone(u.Env)
	return &other
}

// Getenv returns a variable of the user's environment.
func (u *User) Getenv(name string) string {
	for _, entry := range u.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Setenv sets a variable for the programs started from now on.
func (u *User) Setenv(name, value string) {
	u.Unsetenv(name)
	u.Env = append(u.Env, name+"="+value)
}

// Unsetenv removes a variable.
func (u *User) Unsetenv(name string) {
	u.Env = slices.DeleteFunc(u.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// PrependPath puts dir first on the user's PATH.
func (u *User) PrependPath(dir string) { u.Setenv("PATH", u.Path(dir)+":"+u.Getenv("PATH")) }

// Path makes a path absolute: "~/" is the home, and a relative path is in the project.
func (u *User) Path(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(u.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(u.Project, path)
}

// Mkdir makes a directory and its parents, owned by the user, and returns its absolute path.
func (u *User) Mkdir(path string) string {
	u.T.Helper()
	path = u.Path(path)
	if !u.Exists(path) {
		u.Mkdir(filepath.Dir(path))
		check(u.T, errors.Join(os.Mkdir(path, 0o755), os.Chown(path, u.UID, u.UID)))
	}
	return path
}

// WriteFile writes a file that the user owns, and returns its absolute path. One that starts with "#!" is executable.
func (u *User) WriteFile(path, content string) string {
	u.T.Helper()
	path = u.Path(path)
	u.Mkdir(filepath.Dir(path))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	check(u.T, errors.Join(os.WriteFile(path, []byte(content), mode), os.Chown(path, u.UID, u.UID)))
	return path
}

// ReadFile returns a file's content.
func (u *User) ReadFile(path string) string {
	u.T.Helper()
	content, err := os.ReadFile(u.Path(path))
	check(u.T, err)
	return string(content)
}

// Exists reports whether anything is at path, even a dangling symlink.
func (u *User) Exists(path string) bool {
	_, err := os.Lstat(u.Path(path))
	return err == nil
}

// Config writes the user's Lazaret configuration.
func (u *User) Config(toml string) {
	u.T.Helper()
	u.WriteFile("~/.config/lazaret/config.toml", toml)
}
