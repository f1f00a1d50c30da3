package guard

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
	"lazaret/policy/subpath"
)

// look is one round of a patrol. It disarms only what an everyday git command would run. The rest, such as the steps
// of a rebase, the sandbox may still need, so that is left to the exit scan.
type look struct {
	*Patrol
	scan    *scan
	isArmed bool // the current place is
	isLast  bool // it has been so too often, and is disarmed even while it is being written
}

func (l *look) at(place string) {
	switch parent := path.Dir(place); {
	case place == "HEAD":
		if l.isGitDir(".") {
			l.moveAside(place, whyBareTop)
		}
	case !isDotGit(path.Base(place)):
		if l.isGitDir(parent) {
			l.atGitDir(parent)
			l.atWorkTree(parent)
		}
	case l.dir.IsDir(place):
		l.atGitDir(place)
		l.atWorkTree(parent)
	default:
		l.atPointer(place)
	}
}

func (l *look) has(name string) bool {
	_, err := l.dir.Lstat(name)
	return !isMissing(err)
}

func (l *look) isGitDir(name string) bool {
	return l.has(name+"/HEAD") && (l.has(name+"/commondir") || l.has(name+"/objects") && l.has(name+"/refs"))
}

func (l *look) isNewGitDir(name string) bool {
	return name != "." && l.dir.IsDir(name) && l.isGitDir(name) && !l.isProtected(name)
}

func (l *look) isProtected(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if l.scan.Protected[name] != "" && l.scan.isStillProtected(name) {
			return true
		}
	}
	return false
}

func (l *look) atGitDir(dir string) {
	if hasHooks(l.dir, dir+"/hooks") {
		l.moveAside(dir+"/hooks", "hooks")
	}
	for _, file := range configFiles() {
		if name := dir + "/" + file; !l.isInert(name) {
			l.disarm(name, func(s *scan) { s.disarmConfig(file, true) })
		}
	}
	common, err := l.dir.Read(dir+"/commondir", maxRead)
	switch above := path.Dir(path.Dir(dir)); {
	case isMissing(err):
	case common == "../..\n" && l.isNewGitDir(above):
		l.atGitDir(above)
	default:
		l.moveAside(dir+"/commondir", whyCommonDir)
	}
}

func (l *look) isInert(config string) bool {
	text, err := l.dir.Read(config, maxRead)
	if err != nil || l.inert[text] {
		return err == nil || isMissing(err)
	}
	entries, err := l.guard.Parse(text)
	if _, armed := gitconfig.Disarm(entries); err != nil || len(armed) > 0 {
		return false
	}
	if len(l.inert) < maxPatrolled && len(text) < maxRemembered {
		l.inert[text] = true
	}
	return true
}

func (l *look) atWorkTree(top string) {
	for _, name := range l.scan.armedPaths(top, l.named()) {
		l.moveAside(name, whyNamedInNew)
	}
}

func (l *look) atPointer(name string) {
	named := readPointer(l.dir, name)
	leadsInside := strings.HasPrefix(named, plan.Workspace+"/")
	if leadsInside && hostiledir.Identity(plan.Workspace) == hostiledir.Absent || isSandboxWorktree(l.dir, name) {
		return
	}
	target, _ := pointerTarget(l.dir, l.scan.top, name)
	if l.isUsersOwn(name, symlinks.Follow(target)) {
		return
	}
	if gitDir, ok := l.scan.straightTarget(name); ok && l.isNewGitDir(gitDir) {
		l.atGitDir(gitDir)
		l.atWorkTree(path.Dir(name))
		return
	}
	l.moveAside(name, whyUnchecked)
}

// isUsersOwn reports whether a pointer is that of a submodule or a worktree which the user has added to their own
// repository. Their git may still be at work on it.
func (l *look) isUsersOwn(pointer string, route symlinks.Route) bool {
	return route.Err == nil && len(route.Links) == 0 && slices.ContainsFunc(l.guard.repos, func(repo *hostgit.Repo) bool {
		if filepath.Dir(route.End) != repo.CommonDir+"/worktrees" {
			return subpath.Within(route.End, repo.GitDir+"/modules")
		}
		back, _ := readSmall(route.End + "/gitdir")
		return filepath.Clean(resolve(route.End, back)) == filepath.Join(l.scan.top, pointer)
	})
}

func (l *look) moveAside(name, why string) {
	l.disarm(name, func(s *scan) { s.moveAside(path.Base(name), why) })
}

// disarm spares what is still being written, so that no git inside fails half way. The sandbox can put a symlink on
// the way to name at any moment, so do gets a scan of just the directory, once that is open and known not to be
// the user's.
func (l *look) disarm(name string, do func(s *scan)) {
	l.isArmed = true
	info, err := l.dir.Lstat(name)
	if err != nil || !l.isLast && time.Since(hostiledir.Changed(info)) < settleTime {
		return
	}
	root, err := l.dir.OpenRoot(path.Dir(name))
	if err != nil {
		return
	}
	s := &scan{Guard: l.guard, Tree: l.scan.Tree, dir: hostiledir.Dir{Root: root}, movedTo: map[string]bool{}}
	defer s.dir.Release()
	location, _ := s.dir.Location()
	parent, isInside := subpath.Relative(location, l.scan.top)
	name = path.Join(parent, path.Base(name))
	if !isInside || l.isProtected(name) || l.holdsProtected(name) {
		return
	}
	do(s)
	for _, f := range s.disarmed {
		l.scan.disarmed = append(l.scan.disarmed, finding{name, f.what})
	}
}

func (l *look) holdsProtected(dir string) bool {
	for name := range l.scan.Protected {
		if strings.HasPrefix(name, dir+"/") {
			return true
		}
	}
	return false
}
