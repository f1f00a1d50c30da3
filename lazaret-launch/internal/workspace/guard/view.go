package guard

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
	"lazaret/policy/subpath"
)

// view is one host directory as the sandbox sees it: the project, or a volume. Names are relative to its top.
type view struct {
	plan.Mount
	ledger.Tree // what the exit scan compares with
	dir         hostiledir.Dir
	isProject   bool

	mounts   map[string]treatment
	gitDirs  []string // that exist at launch
	pointers []string // .git files and symlinks that exist at launch
	sockets  []string
}

func (v *view) hostPath(name string) string   { return filepath.Join(v.Source, name) }
func (v *view) insidePath(name string) string { return path.Join(v.Target, name) }

func (p *planner) openViews() error {
	mounts := p.Volumes
	if p.InPlace {
		mounts = append([]plan.Mount{{Source: p.Project, Target: plan.Workspace}}, mounts...)
	}
	p.held = map[string]hostiledir.Dir{}
	for _, mount := range mounts {
		if info, err := os.Stat(mount.Source); err != nil || !info.IsDir() {
			continue // a single file is just what the user asked for, and a missing one fails its mount
		}
		dir, isHeld := p.held[mount.Source]
		if !isHeld || mount.ReadOnly {
			var err error
			if dir, err = hostiledir.Open(mount.Source); err != nil {
				return err
			}
		}
		if !mount.ReadOnly {
			p.held[mount.Source] = dir
		}
		v := &view{Mount: mount, dir: dir, Tree: ledger.NewTree(mount.Source), mounts: map[string]treatment{}}
		v.isProject = mount.Target == plan.Workspace
		v.IsVolume = !v.isProject
		p.markForeign(v)
		p.views = append(p.views, v)
	}
	return nil
}

func (p *planner) releaseReadOnlyViews() {
	for _, v := range p.views {
		if v.ReadOnly {
			v.dir.Release()
		}
	}
}

// markForeign notes where others mount in a view.
func (p *planner) markForeign(v *view) {
	for _, volume := range p.Volumes {
		if name, ok := strings.CutPrefix(volume.Target, v.Target+"/"); ok {
			info, err := os.Stat(volume.Source)
			p.addForeign(v, name, err != nil || info.IsDir())
		}
	}
	if !v.isProject {
		return
	}
	for _, name := range p.Covered {
		p.addForeign(v, name, true)
	}
	for _, repo := range p.Repos {
		for _, dir := range []string{repo.GitDir, repo.CommonDir} {
			if name, ok := subpath.Relative(dir, v.Source); ok {
				v.mounts[name] = max(v.mounts[name], hidden)
			}
		}
		if name, ok := subpath.Relative(filepath.Join(repo.Top, ".git"), v.Source); ok {
			v.mounts[name] = foreign
		}
	}
}

func (p *planner) addForeign(v *view, name string, isDir bool) {
	v.mounts[name] = foreign
	if v.isProject {
		p.missing[v.hostPath(name)] = isDir
	}
}

// writableViews calls do for each view through which the sandbox could write a host path.
func (p *planner) writableViews(path string, do func(v *view, name string)) {
	for _, v := range p.views {
		if name, ok := subpath.Relative(path, v.Source); ok && !v.ReadOnly {
			do(v, name)
		}
	}
}

// arrange turns the decisions about host paths into the mounts of one view.
func (p *planner) arrange(v *view) error {
	for path, kind := range p.paths {
		name, ok := subpath.Relative(path, v.Source)
		// A volume that is itself a protected path is what the user asked for.
		isWhole := name == "." && (kind == pinned || !v.isProject)
		if ok && !isWhole && (!v.ReadOnly || kind == hidden) {
			v.mounts[name] = max(v.mounts[name], kind)
		}
	}
	for name, kind := range maps.Clone(v.mounts) {
		if !v.ReadOnly && (kind != foreign || v.isProject) {
			v.pinParents(name)
		}
	}
	maps.DeleteFunc(v.mounts, func(name string, kind treatment) bool { return v.isCovered(name, kind) })
	return p.check(v)
}

// pinParents keeps name in its place.
func (v *view) pinParents(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		v.mounts[dir] = max(v.mounts[dir], pinned)
	}
}

// isCovered reports whether name lies in a mount that leaves nothing for a mount of this kind to do.
func (v *view) isCovered(name string, kind treatment) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if above := v.mounts[dir]; above > viewed || above >= readOnly && kind <= viewed {
			return true
		}
	}
	return false
}

func (p *planner) check(v *view) error {
	hint := "use --branch, where the sandbox cannot write your files"
	if !v.isProject {
		hint = `give the volume mode = "ro"`
	}
	if _, whole := v.mounts["."]; whole {
		return fail.New("the project's top directory is itself a directory of git hooks, "+
			"or of programs that Lazaret runs", hint)
	}
	for link, behind := range p.links {
		if name, ok := subpath.Relative(link, v.Source); ok && !v.ReadOnly && !v.isCovered(name, readOnly) {
			return fail.New(fmt.Sprintf("git reaches %s through the symlink %s, which the sandbox could replace",
				escape.Quote(behind), escape.Quote(name)), "name the real path in your git config; or "+hint)
		}
	}
	if len(v.mounts) > maxMounts {
		return tooManyMounts(v.Source, len(v.mounts), "; or "+hint)
	}
	return nil
}

func tooManyMounts(dir string, count int, moreHints string) error {
	return fail.New(
		fmt.Sprintf("protecting the repositories, hooks, and hidden or unsaved files in %s takes %d mounts, and the limit is %d",
			dir, count, maxMounts),
		"launch from a smaller directory, hide whole directories rather than their files, or name in `reveal` "+
			"what only looks like secrets"+moreHints)
}

// isPassing reports whether a mount is there only for sockets and open databases, whose files come and go.
func (p *planner) isPassing(v *view, name string) bool {
	for below, kind := range v.mounts {
		if !subpath.Within(below, name) || slices.Contains(v.sockets, below) {
			continue
		}
		_, isTreated := p.paths[v.hostPath(below)]
		isOnlyAParent := kind == pinned && !isTreated
		isOnlyADatabase := kind == readOnly && p.databases[v.hostPath(below)]
		if !isOnlyAParent && !isOnlyADatabase {
			return false
		}
	}
	return true
}

func (p *planner) addMounts(v *view, blank blanks) {
	for _, name := range slices.Sorted(maps.Keys(v.mounts)) {
		kind := v.mounts[name]
		mount := plan.Mount{Source: v.hostPath(name), Target: v.insidePath(name), ReadOnly: kind == readOnly}
		_, isGenerated := p.files[mount.Source]
		switch kind {
		case viewed:
			mount.View = p.changesTo[name]
		case masked:
			mount.Source = ""
		case hidden:
			mount = blank.over(v.dir, name, mount.Target)
		}
		mount.Passing = p.isPassing(v, name)
		if kind > readOnly && kind != foreign || kind <= readOnly && !isGenerated {
			p.result.Mounts = append(p.result.Mounts, mount)
		}
		if v.isProject && kind != pinned && !isDotGit(path.Base(name)) {
			p.result.Fixed = append(p.result.Fixed, name)
		}
		// A database's side files come and go, and a changed lazaret.toml applies only once it is trusted again.
		mayBeReplaced := p.databases[v.hostPath(name)] || slices.Contains(protect.With(protect.ReadOnly), name)
		if v.isProject && kind != pinned && !mayBeReplaced {
			p.result.Held = append(p.result.Held, name)
		}
		if v.isProject && p.paths[v.hostPath(name)] == hidden {
			p.result.Hidden = append(p.result.Hidden, name)
			p.result.Replaced = append(p.result.Replaced, name)
		}
	}
	for file, content := range p.files {
		name, ok := subpath.Relative(file, v.Source)
		if !ok || v.mounts[name] > readOnly || v.isCovered(name, masked) {
			continue
		}
		p.result.Files[v.insidePath(name)] = content
		if v.isProject && !subpath.Within(name, slices.Concat(v.gitDirs, v.pointers)...) {
			p.result.Replaced = append(p.result.Replaced, name)
		}
	}
}
