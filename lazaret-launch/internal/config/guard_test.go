package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/version"
	"lazaret/policy/subpath"
)

func withVolume(host, mode string) string {
	return fmt.Sprintf("[[profiles.shell.volumes]]\nhost = %q\ncontainer = '/mnt'\nmode = %q\n", host, mode)
}

func symlink(t *testing.T, target, link string) {
	must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	must(t, os.Symlink(target, link))
}

func TestVolumesCannotWriteLazaretsOwnPaths(t *testing.T) {
	h := newHost(t)
	for path, reason := range map[string]string{
		h.Dirs.Home:                              "Lazaret's configuration",
		h.Dirs.Home + "/.config":                 "Lazaret's configuration",
		h.Dirs.Config + "/sub":                   "Lazaret's configuration",
		h.Dirs.State + "/trust":                  "trust store",
		h.Dirs.Cache:                             "cache",
		h.Dirs.Data:                              "private git directories",
		h.Dirs.Data + "/.work/p/name":            "private git directories",
		h.Dirs.Data + "/.layers":                 "storage root",
		h.Dirs.Data + "/shell":                   "storage root",
		h.Dirs.Data + "/claude":                  "storage root",
		h.Dirs.Data + "/claude/usr_changes/x":    "storage root",
		h.Dirs.Home + "/.config/containers":      "Podman's configuration",
		h.Dirs.Home + "/.local/share/containers": "Podman's storage",
		h.Dirs.Bin:                               "binaries",
		h.Project.Root:                           "git hooks",
		h.Project.Root + "/.git/hooks":           "git hooks",
	} {
		t.Run(reason, func(t *testing.T) {
			must(t, os.MkdirAll(path, 0o755))
			equal(t, mustPlan(t, h, "shell", withVolume(path, "ro")).Volumes[0].Source, path)
			_, err := planOf(h, "shell", withVolume(path, "rw"))
			refused(t, err, "f.toml:2:", "would let the sandbox write", reason)
		})
	}
}

func TestVolumesCannotExposeSockets(t *testing.T) {
	h := newHost(t)
	sockets := h.Dirs.Home + "/data/sockets"
	must(t, os.MkdirAll(h.Dirs.Run+"/id", 0o700))
	symlink(t, h.Dirs.Run, h.Dirs.Home+"/alias")
	for _, path := range []string{"/", filepath.Dir(h.Dirs.Run), h.Dirs.Run + "/id", "~/alias"} {
		_, err := planOf(h, "shell", withVolume(path, "ro"))
		refused(t, err, "would expose Lazaret's run directory")
	}
	mustPlan(t, h, "shell", withVolume("~/data", "ro"))
	_, err := planOf(h, "shell", "escalation.socket_dir = '"+sockets+"'\n"+withVolume("~/data", "ro"))
	refused(t, err, "would expose the escalation sockets")
}

func TestProjectCannotHoldLazaretsOwnPaths(t *testing.T) {
	h := newHost(t)
	mustPlan(t, h, "shell")
	_, err := planOf(h, "shell", "storage.data_root = '~/project/store'")
	refused(t, err, "mounting the project", "private git directories")

	home := h
	home.Project.Root = h.Dirs.Home
	_, err = planOf(home, "shell")
	refused(t, err, "your home directory", "change to a project's directory")

	// A dotfiles repository, which the configuration is linked into, directly or by way of another link.
	symlink(t, "../../project/link.toml", h.Dirs.Config+"/"+UserFile)
	symlink(t, "../data/real.toml", h.Project.Root+"/link.toml")
	_, err = planOf(h, "shell")
	refused(t, err, "mounting the project", "Lazaret's configuration")
}

func TestProjectCannotHoldTheSessionsSockets(t *testing.T) {
	h := newHost(t)
	socket := fmt.Sprintf("%s/tmux-%d", h.Project.Root, os.Getuid())
	for name, value := range map[string]string{"TMUX": socket + ",12,0", "TMUX_TMPDIR": h.Project.Root, "SSH_AUTH_SOCK": socket} {
		h.LookupEnv = func(asked string) (string, bool) { return map[string]string{name: value}[asked], asked == name }
		mustPlan(t, h, "shell")
		must(t, os.Mkdir(socket, 0o700))
		_, err := planOf(h, "shell")
		refused(t, err, "would let the sandbox connect to", socket)
		must(t, os.Remove(socket))
	}
}

func TestSymlinkedSources(t *testing.T) {
	h := newHost(t)
	data, earlier := h.Dirs.Home+"/data", h.Dirs.Home+"/earlier-project"
	must(t, os.Mkdir(data+"/sub", 0o755))
	for _, link := range []string{"/own", "/project/link", "/.local/share/lazaret/shell/link", "/shared/link", "/earlier-project/link"} {
		symlink(t, data, h.Dirs.Home+link)
	}
	symlink(t, "project/link", h.Dirs.Home+"/indirect")
	symlink(t, "loop", h.Dirs.Home+"/loop")
	for _, path := range []string{"~/own", "~/shared/link", "~/earlier-project/link"} {
		equal(t, mustPlan(t, h, "shell", withVolume(path, "rw")).Volumes[0].Source, data)
	}

	h.WasWritable = func(path string) bool { return subpath.Within(path, earlier) }
	const shared = "[[profiles.shell.volumes]]\nhost = '~/shared'\ncontainer = '/shared'"
	for _, path := range []string{"{workspace_dir}/link", "{workspace_dir}/link/sub", "{profile_dir}/link", "~/indirect", "~/shared/link", "~/earlier-project/link"} {
		_, err := planOf(h, "shell", withVolume(path, "ro")+shared)
		refused(t, err, "f.toml:2:", "is a symlink in a place that a sandbox can write")
	}
	_, err := planOf(h, "shell", withVolume("~/loop", "ro"))
	refused(t, err, "too many levels")
}

func TestOnlyTheProfilesOwnVolumesAreCreated(t *testing.T) {
	h := newHost(t)
	p := mustPlan(t, h, "shell", withVolume("{profile_dir}/a/~/{profile_name}", "z"))
	want := h.Dirs.Data + "/shell/a/~/shell"
	equal(t, p.Volumes[0].Source, want)
	if _, err := os.Stat(h.Dirs.Data); err == nil {
		t.Error("making a plan created a directory")
	}
	must(t, MakeVolumes(p))
	_, err := os.Stat(want)
	must(t, err)

	p = mustPlan(t, h, "shell", withVolume("{profile_dir}/b/planted", "z"))
	symlink(t, h.Dirs.Home+"/data", p.ProfileDir+"/b") // after the check, as a running sandbox could
	refused(t, MakeVolumes(p), "cannot create the volume")

	_, err = planOf(h, "shell", withVolume("~/absent", "z"))
	refused(t, err, "f.toml:2:", "no such file")
}

func TestTargets(t *testing.T) {
	h := newHost(t)
	p := mustPlan(t, h, "shell", `profiles.shell.volumes = [
		{ host = "{workspace_dir}", container = "/workspace", mode = "z" }, { host = "~/data", container = "~" }]`)
	equal(t, p.Volumes, []plan.Mount{{Source: h.Dirs.Home + "/data", Target: plan.Home}})
	equal(t, len(p.Persistent), 0)
	_, err := planOf(h, "shell", `profiles.shell.volumes = [{ host = "~/data", container = "/workspace" }]`)
	refused(t, err, "always the project")
	_, err = planOf(h, "shell", withVolume("~/data", "")+withVolume("~/data", "ro"))
	refused(t, err, "f.toml:7:", "two volumes")
	_, err = planOf(h, "shell", `profiles.shell.persistent_dirs = ["/usr/local"]`)
	refused(t, err, `cannot be kept with image = "host"`)
}

func TestGuarded(t *testing.T) {
	h := newHost(t)
	root := h.Project.Root
	equal(t, mustPlan(t, h, "shell").Guarded, nil)
	must(t, os.WriteFile(root+"/named.toml", nil, 0o644))
	var programs []string
	for _, name := range version.Programs {
		programs = append(programs, root+"/"+name)
		must(t, os.WriteFile(root+"/"+name, nil, 0o644))
	}
	h.Dirs.Bin, h.Named = root+"/out/bin", root+"/named.toml"
	equal(t, mustPlan(t, h, "shell").Guarded, []string{root + "/out/bin", root + "/named.toml"})
	h.Dirs.Bin, h.Named = root, ""
	_, err := planOf(h, "shell")
	refused(t, err, "could add runsc")
	must(t, os.WriteFile(root+"/runsc", nil, 0o644))
	equal(t, mustPlan(t, h, "shell").Guarded, append(programs, root+"/runsc"))

	h.Named = root + "/link.toml"
	symlink(t, "named.toml", h.Named)
	_, err = planOf(h, "shell")
	refused(t, err, "--config", "is a symlink")
	h.Named = h.Dirs.Home + "/data/named.toml"
	_, err = planOf(h, "shell", withVolume("~/data", "rw"))
	refused(t, err, "its own configuration")
}

func TestASandboxWithNoProjectHasNoneOfItsVolumes(t *testing.T) {
	h := newHost(t)
	c, err := layered(h, `profiles.shell.volumes = [
		{ host = "{workspace_dir}/docs", container = "/docs" }, { host = "~/data", container = "{workspace_dir}/data" },
		{ host = "~/data", container = "/workspace/data" }, { host = "~/data", container = "/data" }]`)
	must(t, err)
	p, err := c.PlanAlone(h, "shell")
	must(t, err)
	equal(t, p.Volumes, []plan.Mount{{Source: h.Dirs.Home + "/data", Target: "/data"}})
}
