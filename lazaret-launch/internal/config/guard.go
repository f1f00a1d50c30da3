package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
	"lazaret/internal/version"
	"lazaret/policy/subpath"
)

// ownPath is a host path that decides what Lazaret does next, so that no sandbox may write it.
type ownPath struct {
	symlinks.Route
	what   string
	hidden bool // it holds sockets, which work through a read-only mount too
}

// touches reports whether writing in dir could change what the path leads to.
func (o ownPath) touches(dir string) bool {
	inDir := func(path string) bool { return subpath.Within(path, dir) }
	return inDir(o.End) || slices.ContainsFunc(o.Links, inDir)
}

// guard judges the host paths that one sandbox would be given.
type guard struct {
	host       Host
	own        []ownPath
	dataRoot   symlinks.Route
	profileDir string
	writable   []string // what this sandbox can write
}

func newGuard(h Host, dataRoot, socketDir, profileDir string) *guard {
	g := &guard{host: h, dataRoot: symlinks.Follow(dataRoot), profileDir: profileDir}
	add := func(path, what string, hidden bool) {
		g.own = append(g.own, ownPath{symlinks.Follow(path), what, hidden})
	}
	beside := func(dir, name string) string { return filepath.Join(filepath.Dir(dir), name) }
	d := h.Dirs
	add(d.Config, "Lazaret's configuration", false)
	// The user's file is often a symlink into a dotfiles repository.
	add(filepath.Join(d.Config, UserFile), "Lazaret's configuration", false)
	add(d.State, "Lazaret's trust store and audit log", false)
	add(d.Cache, "Lazaret's cache", false)
	add(d.Run, "Lazaret's run directory", true)
	if socketDir != d.Run {
		add(socketDir, "the escalation sockets", true)
	}
	for _, root := range slices.Compact([]string{dataRoot, d.Data}) {
		add(filepath.Join(root, ".work"), "the private git directories", false)
		add(filepath.Join(root, ".scratch"), "the roots of other sandboxes", false)
	}
	add(beside(d.Config, "containers"), "Podman's configuration", false)
	add(beside(d.Data, "containers"), "Podman's storage", false)
	add("/etc/containers", "Podman's configuration", false)
	add("/var/lib/containers", "Podman's storage", false)
	for _, name := range []string{"podman", "containers", "libpod", "runsc", "runc"} {
		add(beside(d.Run, name), "Podman's run directory", true)
		if os.Geteuid() == 0 {
			add("/run/"+name, "Podman's run directory", true)
		}
	}
	return g
}

// conflict says what is wrong with mounting source, or "".
func (g *guard) conflict(source string, readOnly bool) string {
	for _, own := range g.own {
		switch inside := subpath.Within(source, own.End); {
		case own.hidden && (inside || subpath.Within(own.End, source)):
			return fmt.Sprintf("would expose %s (%s)", own.what, own.End)
		case !readOnly && (inside || own.touches(source)):
			return fmt.Sprintf("would let the sandbox write %s (%s)", own.what, own.End)
		}
	}
	if !readOnly && g.isStorage(source) {
		return "would let the sandbox write Lazaret's own part of the storage root, where persisted layers are kept"
	}
	return ""
}

// isStorage reports whether dir is, holds or lies in something that Lazaret manages under the storage root.
// A profile's directory holds its layers; its other subdirectories are the user's.
func (g *guard) isStorage(dir string) bool {
	profileDir := g.profileDir // which may be a symlink to another disk
	if subpath.Within(profileDir, dir) {
		return true
	}
	if !subpath.Within(dir, profileDir) {
		if !subpath.Within(dir, g.dataRoot.End) {
			return false
		}
		name := firstPart(dir, g.dataRoot.End)
		if strings.HasPrefix(name, ".") {
			return true
		}
		profileDir = filepath.Join(g.dataRoot.End, name)
	}
	entry := firstPart(dir, profileDir)
	return entry == "" || slices.ContainsFunc([]string{"_changes", "_work", "_merged"}, func(suffix string) bool {
		return strings.HasSuffix(entry, suffix)
	})
}

// firstPart returns the entry of outer that holds inner.
func firstPart(inner, outer string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(inner[len(outer):], "/"), "/")
	return first
}

// sandboxWrites reports whether this sandbox can write path, or an earlier one could.
func (g *guard) sandboxWrites(path string) bool {
	return subpath.Within(path, g.writable...) || g.host.WasWritable != nil && g.host.WasWritable(path)
}

// checkLinks refuses a route through a symlink that a sandbox may have made.
func (g *guard) checkLinks(r symlinks.Route) error {
	for _, link := range r.Links {
		if g.sandboxWrites(filepath.Dir(link)) {
			return fail.New(
				fmt.Sprintf("%s is a symlink in a place that a sandbox can write, and leads to %s", link, r.End),
				"if you made it, name its destination instead; if not, remove it")
		}
	}
	return nil
}

func (g *guard) checkProject() error {
	root := g.host.Project.Root
	conflict := g.conflict(root, false)
	switch {
	case conflict == "":
		return checkSession(g.host)
	case root == symlinks.Follow(g.host.Dirs.Home).End:
		hint := "change to a project's directory, and launch there"
		if g.host.Project.Subdir != "" {
			hint = "your home directory is a git repository, which makes it the project; " +
				"run git init here, so that this directory is one"
		}
		return fail.New("the project is your home directory, and mounting it "+conflict, hint)
	}
	return fail.New(fmt.Sprintf("mounting the project %s %s", root, conflict),
		"launch in another directory, or move that path out of this one")
}

// guarded lists what Lazaret itself runs or reads from the project. The git shadow mounts those paths read-only.
func (g *guard) guarded() ([]string, error) {
	var paths []string
	root, bin := g.host.Project.Root, symlinks.Follow(g.host.Dirs.Bin).End
	if bin == root { // the directory itself must stay writable
		for _, name := range append(slices.Clip(version.Programs), "runsc") {
			binary := symlinks.Follow(filepath.Join(bin, name))
			if binary.Err != nil {
				return nil, fail.New("Lazaret's programs lie at the top of the project, where a sandbox could add "+name,
					"keep them in a directory of their own")
			}
			if subpath.Within(binary.End, root) {
				paths = append(paths, binary.End)
			}
		}
	} else if subpath.Within(bin, root) {
		paths = append(paths, bin)
	}
	if g.host.Named != "" {
		named := symlinks.Follow(g.host.Named)
		if err := g.checkLinks(named); err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		if subpath.Within(named.End, root) {
			paths = append(paths, named.End)
		}
	}
	return paths, nil
}

// resolvedVolume is a configured volume on its way into the plan.
type resolvedVolume struct {
	volume
	source symlinks.Route
	target string
}

// checkVolume runs once every writable place of this sandbox is known.
func (g *guard) checkVolume(v resolvedVolume) error {
	if err := g.checkLinks(v.source); err != nil {
		return err
	}
	source := v.source.End
	if conflict := g.conflict(source, v.readOnly); conflict != "" {
		return fail.New(fmt.Sprintf("mounting %s %s", source, conflict),
			"mount a narrower directory, such as {profile_dir}/data or ~/.config/tool")
	}
	if err := v.source.Err; err != nil && (!errors.Is(err, fs.ErrNotExist) || !subpath.Within(source, g.profileDir)) {
		return fail.Hint(fmt.Errorf("cannot mount %s: %w", source, cmp.Or(errors.Unwrap(err), err)),
			"create it, or mend the path; only directories under {profile_dir} are made for you")
	}
	if v.readOnly {
		return nil
	}
	// A second, plain mount would go round what protects these in the workspace.
	git := filepath.Join(g.host.Project.Root, ".git")
	var exposed string
	switch {
	case g.host.Project.Repo && (subpath.Within(git, source) || subpath.Within(source, git)):
		exposed = "the project's git hooks and configuration (" + git + ")"
	case subpath.Within(symlinks.Follow(g.host.Dirs.Bin).End, source):
		exposed = "Lazaret's binaries (" + g.host.Dirs.Bin + ")"
	case g.host.Named != "" && subpath.Within(symlinks.Follow(g.host.Named).End, source):
		exposed = "its own configuration (" + g.host.Named + ")"
	default:
		return nil
	}
	return fail.New("mounting "+source+" would let the sandbox write "+exposed,
		`add mode = "ro", or mount a narrower directory`)
}

// volumes resolves and judges a profile's volumes.
func (g *guard) volumes(configured []volume, e expander) ([]plan.Mount, error) {
	g.writable = []string{e.workspace, e.profileDir}
	var resolved []resolvedVolume
	for _, v := range configured {
		path, err := e.hostPath(v.host)
		if err != nil {
			return nil, v.host.at.blame(err)
		}
		r := resolvedVolume{v, symlinks.Follow(path), filepath.Clean(e.text(v.container.text))}
		if r.target == plan.Workspace && r.source.End == e.workspace && !v.readOnly {
			continue // it says what is done anyway
		}
		if err := checkPlace(r.target, resolved); err != nil {
			return nil, v.container.at.blame(err)
		}
		resolved = append(resolved, r)
		if !v.readOnly {
			g.writable = append(g.writable, r.source.End)
		}
	}
	var mounts []plan.Mount
	for _, r := range resolved {
		if err := g.checkVolume(r); err != nil {
			return nil, r.host.at.blame(err)
		}
		mounts = append(mounts, plan.Mount{
			Source:   r.source.End,
			Target:   r.target,
			ReadOnly: r.readOnly,
			Relabel:  r.relabel,
		})
	}
	return mounts, nil
}

func checkPlace(target string, earlier []resolvedVolume) error {
	if target == plan.Workspace {
		return fail.New(plan.Workspace+" is always the project", "mount this elsewhere, or launch from that directory")
	}
	if slices.ContainsFunc(earlier, func(v resolvedVolume) bool { return v.target == target }) {
		return fail.New("two volumes are mounted at "+target, "remove one")
	}
	return checkTarget(target)
}
