package guard

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/origin"
	"lazaret/policy/gitconfig"
	"lazaret/policy/subpath"
)

// nowhere stands for the work tree of a config that has none, so that only its absolute paths count.
const nowhere = "/nonexistent"

// protectRepositories protects every repository that the sandbox can see, and what the config of each names.
func (p *planner) protectRepositories() error {
	for _, repo := range p.Repos {
		p.protectConfig(repo.Config, repo.Top, repo.CommonDir)
	}
	if len(p.Repos) == 0 {
		p.protectConfig(p.Personal(), nowhere, nowhere)
	}
	for _, v := range p.views {
		if count := len(v.gitDirs) + len(v.pointers); count > maxMounts && v.isProject {
			return tooManyMounts(v.Source, count, "; or use --branch")
		}
		p.parseAhead(v)
		for _, name := range v.gitDirs {
			p.protectGitDir(v, name)
		}
		for _, name := range v.pointers {
			p.protectPointer(v, name)
		}
		if !v.isProject && !v.ReadOnly && !p.isProfiles(v) {
			p.protectEnclosing(v.Source)
		}
	}
	return p.configs.err
}

// parseAhead only saves time: each parse is a process.
func (p *planner) parseAhead(v *view) {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, name := range v.gitDirs {
		group.Go(func() error {
			p.configs.read(v.hostPath(name + "/config"))
			return nil
		})
	}
	_ = group.Wait()
}

// isProfiles reports whether a view is storage that Lazaret keeps for the profile, rather than the user's own.
func (p *planner) isProfiles(v *view) bool {
	return p.ProfileDir != "" && subpath.Within(v.Source, p.ProfileDir)
}

// protectGitDir makes a git directory in the project read-only. One in a volume stays open for commits.
func (p *planner) protectGitDir(v *view, name string) {
	gitDir := v.hostPath(name)
	config := filepath.Join(gitDir, "config")
	p.filterCredentials(filepath.Join(gitDir, "config.worktree"))
	if v.ReadOnly {
		for _, e := range p.configs.withIncludes(p.configs.read(config), gitDir) {
			p.filterCredentials(e.File)
		}
		return
	}
	if p.isToolsOwn(v, name) {
		return
	}
	if v.isProject {
		p.treat(gitDir, readOnly)
	} else {
		p.share(v, name)
	}
	if info, err := os.Stat(config); err == nil && info.Mode().IsRegular() {
		shown := gitconfig.ForSharedDirectory(slices.Concat(p.Personal(), p.configs.read(config)))
		p.files[symlinks.Follow(config).End] = gitconfig.Render(shown)
	}
	top := gitDir
	if isDotGit(path.Base(name)) {
		top = filepath.Dir(gitDir)
	}
	p.protectWorkTree(top, gitDir)
}

// isToolsOwn reports whether a git directory is one that sandboxes keep for themselves, as a package manager does in
// its cache. They may go on changing and removing it, and it is disarmed at each exit.
func (p *planner) isToolsOwn(v *view, name string) bool {
	if !p.isProfiles(v) {
		return false
	}
	_, isMarked, _ := origin.Get(p.StateDir, v.hostPath(name))
	_, armed := gitconfig.Disarm(p.configs.read(v.hostPath(name + "/config")))
	return isMarked && len(armed) == 0 && !hasHooks(v.dir, name+"/hooks")
}

// share notes what the exit scan needs to tell the user's parts of a writable git directory from the sandbox's.
func (p *planner) share(v *view, name string) {
	v.Shared[name] = hostiledir.Identity(v.hostPath(name))
	p.treat(v.hostPath(name), pinned)
	for _, file := range controlFiles() {
		v.Known[path.Join(name, file)] = ledger.Fingerprint(v.dir, path.Join(name, file))
	}
	for _, file := range configFiles() {
		for _, e := range p.configs.read(v.hostPath(path.Join(name, file))) {
			v.Known[settingKey(path.Join(name, file), e)] = "set"
		}
	}
}

// settingKey stands for one setting of one file. It holds no credential.
func settingKey(file string, e gitconfig.Entry) string {
	return fmt.Sprintf("%s\x00%x", file, sha256.Sum256([]byte(e.Key+"\x00"+e.Value)))
}

// protectPointer keeps a .git file or symlink leading where it does.
func (p *planner) protectPointer(v *view, name string) {
	if v.ReadOnly || isSandboxWorktree(v.dir, name) || p.isToolsOwn(v, name) {
		return // the sandbox may remove its own, and the exit scan looks at them again
	}
	pointer := v.hostPath(name)
	target, isFile := pointerTarget(v.dir, v.Source, name)
	route := symlinks.Follow(target)
	p.holdRoute(route)
	if isFile {
		p.treat(pointer, readOnly)
	} else {
		v.Protected[name] = hostiledir.Identity(pointer)
	}
	if route.Err != nil || !route.Info.IsDir() {
		return
	}
	p.protectWorkTree(filepath.Dir(pointer), route.End)
	isOfProject := len(p.Repos) > 0 && filepath.Dir(route.End) == filepath.Join(p.Repos[0].CommonDir, "worktrees")
	if isFile && v.isProject && isOfProject {
		v.mounts[name] = foreign
		p.result.Worktrees = append(p.result.Worktrees, path.Dir(name))
	} else if gitDir, ok := subpath.Relative(route.End, v.Source); ok && isFile &&
		filepath.IsAbs(readPointer(v.dir, name)) {
		p.files[pointer] = "gitdir: " + v.insidePath(gitDir) + "\n"
	}
}

// protectEnclosing deals with the repository that a volume is a part of. Its config may name files in the volume.
func (p *planner) protectEnclosing(source string) {
	for top := filepath.Dir(source); top != "/"; top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		if _, err := os.Lstat(dotGit); err != nil {
			continue
		}
		text, _ := readSmall(dotGit)
		if named, ok := strings.CutPrefix(text, "gitdir: "); ok {
			dotGit = resolve(top, named)
		}
		p.protectWorkTree(top, symlinks.Follow(dotGit).End)
		return
	}
}

// protectWorkTree protects what git reads and runs when it works on top with this git directory.
func (p *planner) protectWorkTree(top, gitDir string) {
	commonDir := gitDir
	if text, _ := readSmall(filepath.Join(gitDir, "commondir")); text != "" {
		route := symlinks.Follow(resolve(gitDir, text))
		commonDir = route.End
		p.holdRoute(route)
	}
	config := filepath.Join(commonDir, "config")
	own := slices.Concat(p.configs.read(config), p.configs.read(filepath.Join(gitDir, "config.worktree")))
	p.protectFully(config, false)
	if elsewhere := gitconfig.Last(own, "core.worktree"); elsewhere != "" {
		top = symlinks.Follow(resolve(gitDir, elsewhere)).End
	}
	entries := slices.Concat(p.Personal(), own)
	if top == gitDir && commonDir != gitDir {
		entries = own[:0] // the config of a linked worktree is judged from its .git file
	}
	p.protectConfig(entries, top, commonDir)
	// The index of a nested repository may be a sandbox's, and is not read.
	for _, e := range p.configs.read(filepath.Join(top, ".gitmodules")) {
		if strings.HasPrefix(e.Key, "submodule.") && strings.HasSuffix(e.Key, ".path") && filepath.IsLocal(e.Value) {
			p.holdGitlink(filepath.Join(top, e.Value))
		}
	}
}

// holdGitlink keeps the sandbox from making a repository in the place of a submodule that is not initialised. A plain
// `git status` above would enter it, and run what its config names.
func (p *planner) holdGitlink(path string) {
	if hostiledir.Identity(filepath.Join(path, ".git")) == hostiledir.Absent {
		p.protectFully(path, true)
	}
}

func (p *planner) protectConfig(entries []gitconfig.Entry, top, commonDir string) {
	named := gitconfig.Paths(p.configs.withIncludes(entries, top), top, p.Home)
	named.Hooks = append(named.Hooks, filepath.Join(commonDir, "hooks"))
	p.protectNamed(named)
	for _, file := range named.Configs {
		p.filterCredentials(file)
	}
}

// filterCredentials shows a config file without its credentials, if the sandbox can see it and it has any.
func (p *planner) filterCredentials(file string) {
	file = symlinks.Follow(file).End
	isVisible := slices.ContainsFunc(p.views, func(v *view) bool {
		name, ok := subpath.Relative(file, v.Source)
		return ok && !v.isCovered(name, masked)
	})
	if _, isDone := p.files[file]; isDone || !isVisible {
		return
	}
	if kept, found := gitconfig.WithoutCredentials(p.configs.read(file)); found {
		p.files[file] = gitconfig.Render(kept)
	}
}

// resolve joins a path that git reads from a file to the directory that it counts from.
func resolve(dir, text string) string {
	name := strings.TrimRight(text, "\r\n")
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name // not cleaned: ".." may follow a symlink
}
