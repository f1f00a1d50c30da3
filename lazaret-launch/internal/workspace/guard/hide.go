package guard

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// blanks are an empty file and an empty directory on the host. They cover a hidden path in the host's kernel,
// so that nothing which a sandbox does to gVisor's own mounts uncovers it.
type blanks struct{ file, dir string }

func makeBlanks(stateDir string) (blanks, error) {
	state, err := filepath.EvalSymlinks(stateDir)
	if err != nil {
		return blanks{}, err
	}
	b := blanks{filepath.Join(state, "blank", "file"), filepath.Join(state, "blank", "dir")}
	if _, err := os.Lstat(b.file); err == nil {
		return b, nil
	}
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return b, err
	}
	return b, os.WriteFile(b.file, nil, 0o644)
}

// over returns the mount that hides name.
func (b blanks) over(dir hostiledir.Dir, name, target string) plan.Mount {
	if info, err := dir.Lstat(name); err == nil && info.IsDir() {
		return plan.Mount{Source: b.dir, Target: target, ReadOnly: true}
	}
	return plan.Mount{Source: b.file, Target: target, ReadOnly: true}
}

// hide hides what a path leads to. No mount can cover a symlink itself.
func (p *planner) hide(path string) error {
	route := symlinks.Follow(path)
	p.holdRoute(route)
	if route.Err != nil || subpath.Within(p.Project, route.End) {
		return nil //nolint:nilerr // it leads to nothing that can be hidden
	}
	for _, v := range p.views {
		if !v.isProject && subpath.Within(v.Source, route.End) && subpath.Within(route.End, p.Project) {
			return fail.New("the volume "+v.Source+" would show what `hide` hides", "drop the volume, or the pattern")
		}
	}
	p.treat(route.End, hidden)
	return nil
}

// HideInCheckout returns the mounts that hide these names in a private checkout. covered lists the names that others
// mount over.
func HideInCheckout(stateDir, checkout string, names, covered []string) (Protection, error) {
	var result Protection
	dir, err := hostiledir.Open(checkout)
	if err != nil {
		return result, err
	}
	defer dir.Release()
	v := &view{dir: dir, mounts: map[string]treatment{}}
	for _, name := range names {
		route := symlinks.Follow(filepath.Join(checkout, name))
		if end, ok := subpath.Relative(route.End, checkout); ok && route.Err == nil && end != "." {
			v.mounts[end] = hidden
		}
	}
	if len(v.mounts) == 0 {
		return result, nil
	}
	maps.DeleteFunc(v.mounts, func(name string, _ treatment) bool {
		return v.isCovered(name, hidden) || subpath.Within(name, ".git") || subpath.Within(name, covered...)
	})
	result.Hidden = slices.Sorted(maps.Keys(v.mounts))
	result.Fixed, result.Replaced = result.Hidden, result.Hidden
	for _, name := range result.Hidden {
		v.pinParents(name)
	}
	if len(v.mounts) > maxMounts {
		return result, tooManyMounts("the checkout", len(v.mounts), "")
	}
	blank, err := makeBlanks(stateDir)
	for _, name := range slices.Sorted(maps.Keys(v.mounts)) {
		mount := plan.Mount{Source: filepath.Join(checkout, name), Target: path.Join(plan.Workspace, name)}
		if v.mounts[name] == hidden {
			mount = blank.over(dir, name, mount.Target)
		}
		result.Mounts = append(result.Mounts, mount)
	}
	return result, err
}
