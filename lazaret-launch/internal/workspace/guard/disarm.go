package guard

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
	"lazaret/policy/protect"
	"lazaret/policy/subpath"
)

// disarmedSuffix ends the name of whatever was moved out of git's way. Nothing is deleted.
const disarmedSuffix = ".lazaret-disarmed"

// Why something was moved aside.
const (
	whyBareTop    = "made the project look like a bare repository"
	whyCommonDir  = "takes its config from another directory"
	whyUnchecked  = "leads to no repository that was checked"
	whyNamedInNew = "in a new repository, and " + protect.WhyNamed
)

func configFiles() []string { return []string{"config", "config.worktree"} }

// steeringFiles are the other files of a git directory that can make git run a program or reach outside it.
var steeringFiles = []finding{
	{"objects/info/alternates", "borrows from another directory"},
	{"rebase-merge/git-rebase-todo", "steps of a rebase, which can run commands"},
	{"rebase-merge/strategy", "names the program that a rebase merges with"},
	{"sequencer/opts", "names the program that a cherry-pick merges with"},
	{"commondir", whyCommonDir},
}

// controlFiles lists the files whose change in one of the user's git directories is not just a commit.
func controlFiles() []string {
	names := append(configFiles(), "gitdir")
	for _, file := range steeringFiles {
		names = append(names, file.path)
	}
	return names
}

// disarm leaves each repository usable, with nothing of the sandbox's in it that makes git run a program or reach
// outside it. It works from the deepest path up, so that no move takes away a path that is still to come.
func (s *scan) disarm() {
	for _, link := range s.suspects.gitLinks { // first, so that no later step is led elsewhere
		s.moveAside(link, "a symlink in a git directory")
	}
	for _, pointer := range s.suspects.pointers {
		if !s.isHarmless(pointer) {
			s.moveAside(pointer, whyUnchecked)
		}
	}
	for _, dir := range deepestFirst(slices.Collect(maps.Keys(s.suspects.gitDirs))) {
		switch isNew := s.suspects.gitDirs[dir]; {
		case time.Now().After(s.deadline):
			s.unchecked = append(s.unchecked, finding{dir, filetree.ErrLate.Error()})
		case dir == "." && isNew: // its config and hooks may be the project's own files
			s.moveAside("HEAD", whyBareTop)
		default:
			s.disarmGitDir(dir, isNew)
		}
	}
	s.disarmWorkTrees()
	s.disarmRoutes()
}

// disarmWorkTrees deals with the user's own settings, which hold in a new repository too. One that names hooks or a
// script by a relative path would run what the sandbox has put there.
func (s *scan) disarmWorkTrees() {
	var tops []string
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.suspects.gitDirs)), s.suspects.pointers) {
		if isNew, isGitDir := s.suspects.gitDirs[name]; isGitDir && !isNew || isSandboxWorktree(s.dir, name) {
			continue
		}
		if isDotGit(path.Base(name)) {
			name = path.Dir(name)
		}
		tops = append(tops, name)
	}
	if len(tops) == 0 {
		return
	}
	named := s.personalPaths()
	for _, top := range deepestFirst(tops) {
		for _, name := range s.armedPaths(top, named) {
			s.moveAside(name, whyNamedInNew)
		}
	}
}

// personalPaths returns what the user's own settings name, as if a work tree were at nowhere.
func (g *Guard) personalPaths() gitconfig.Named {
	return gitconfig.Paths(newConfigs(g.Parse, g.Home).withIncludes(g.Personal(), nowhere), nowhere, g.Home)
}

// armedPaths returns each script and directory of hooks that is named and lies in the work tree at top, or else the
// first symlink on the way to it.
func (s *scan) armedPaths(top string, named gitconfig.Named) []string {
	var armed []string
	for _, file := range slices.Concat(named.Hooks, named.Scripts) {
		rest, isRelative := strings.CutPrefix(file, nowhere+"/")
		name := path.Join(top, rest)
		if !isRelative || !filepath.IsLocal(name) || name == top || s.isStillProtected(name) {
			continue
		}
		for above := path.Dir(name); above != top && above != "."; above = path.Dir(above) {
			if _, err := s.dir.Readlink(above); err == nil {
				name = above
			}
		}
		if info, err := s.dir.Lstat(name); err == nil && (!info.IsDir() || hasHooks(s.dir, name)) {
			armed = append(armed, name)
		}
	}
	return armed
}

func deepestFirst(names []string) []string {
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(depth(b), depth(a)), cmp.Compare(b, a)) })
	return names
}

func (s *scan) disarmGitDir(dir string, isNew bool) {
	isUsers := func(name string) bool {
		return !isNew && (s.Known[name] == ledger.Fingerprint(s.dir, name) || s.isStillProtected(name))
	}
	if hooks := path.Join(dir, "hooks"); !isUsers(hooks) && !s.isUsersLink(hooks) && hasHooks(s.dir, hooks) {
		s.moveAside(hooks, "hooks")
	}
	for _, file := range configFiles() {
		if name := path.Join(dir, file); !isUsers(name) {
			s.disarmConfig(name, isNew)
		}
	}
	for _, file := range steeringFiles {
		name := path.Join(dir, file.path)
		if !isUsers(name) && (file.path != "commondir" || !s.isWorktreeOfNew(dir)) {
			s.moveAside(name, file.what)
		}
	}
	if name := path.Join(dir, "gitdir"); !isNew && !isUsers(name) {
		s.moveAside(name, "names another directory as the worktree")
	}
}

func (s *scan) isStillProtected(name string) bool {
	return s.Protected[name] == hostiledir.Identity(filepath.Join(s.top, name))
}

func (s *scan) isUsersLink(name string) bool {
	target, err := s.dir.Readlink(name)
	return err == nil && s.Known[name] == linkFingerprint(target)
}

// isWorktreeOfNew reports whether dir takes its config from a new repository two levels up, as a worktree does.
// The user's own config will not do: it may name programs relative to the work tree.
func (s *scan) isWorktreeOfNew(dir string) bool {
	common, _ := s.dir.Read(dir+"/commondir", maxRead)
	return common == "../..\n" && s.isNewGitDir(path.Dir(path.Dir(dir)))
}

func (s *scan) isNewGitDir(name string) bool { return name != "." && s.suspects.gitDirs[name] }

// isHarmless reports whether a new pointer leads straight to a new repository, which this pass disarms.
func (s *scan) isHarmless(pointer string) bool {
	name, isStraight := s.straightTarget(pointer)
	return isSandboxWorktree(s.dir, pointer) || isStraight && s.isNewGitDir(name)
}

// straightTarget returns where a pointer leads, if it gets there through no symlink and without leaving the tree.
func (s *scan) straightTarget(pointer string) (string, bool) {
	target, _ := pointerTarget(s.dir, s.top, pointer)
	route := symlinks.Follow(target)
	name, isInside := subpath.Relative(route.End, s.top)
	isDetour := func(link string) bool { return link != filepath.Join(s.top, pointer) }
	leavesTree := func(place string) bool { return !subpath.Within(place, s.top) && !subpath.Within(s.top, place) }
	return name, route.Err == nil && isInside &&
		!slices.ContainsFunc(route.Links, isDetour) && !slices.ContainsFunc(route.Passed, leavesTree)
}

// disarmRoutes deals with the ways to protected files that no mount could hold.
func (s *scan) disarmRoutes() {
	for _, name := range deepestFirst(slices.Collect(maps.Keys(s.Links))) {
		const why = "changed on the way to a hidden file, or to what your git runs"
		if target, _ := s.dir.Readlink(name); target != s.Links[name] && s.moveAside(name, why) && s.Links[name] != "" {
			_ = s.dir.Symlink(s.Links[name], name) // the report has named it
		}
	}
	for _, name := range s.Scripts {
		if info, err := s.dir.Lstat(name); err == nil && !info.IsDir() && !s.isStillProtected(name) {
			s.moveAside(name, "new, and "+protect.WhyNamed)
		}
	}
}

// moveAside renames what is at name, and reports whether it did.
func (s *scan) moveAside(name, why string) bool {
	info, err := s.dir.Lstat(name)
	if err == nil {
		err = s.rename(name, info.Mode().Type() == fs.ModeSymlink && !isDotGit(path.Base(name)))
	}
	if err == nil {
		s.disarmed = append(s.disarmed, finding{name, why})
	} else if !isMissing(err) {
		s.unchecked = append(s.unchecked, finding{name, "STILL ARMED: " + cause(err)})
	}
	return err == nil
}

// rename gives a symlink a name that nobody could foresee: git follows any that a ref is named after.
func (s *scan) rename(name string, isLink bool) error {
	target := name + disarmedSuffix
	if _, err := s.dir.Lstat(target); err == nil || isLink {
		target = name + "." + strings.ToLower(rand.Text()[:10]) + disarmedSuffix
	}
	err := s.dir.Rename(name, target)
	if errors.Is(err, syscall.ENAMETOOLONG) {
		target = path.Join(path.Dir(name), rand.Text()+disarmedSuffix)
		err = s.dir.Rename(name, target)
	}
	if isLink {
		s.movedTo[path.Base(target)] = true
	}
	return err
}

// hasHooks reports whether dir holds more than git's samples, or cannot be read.
func hasHooks(tree hostiledir.Dir, dir string) bool {
	const samples = 64
	hooks, err := tree.List(dir, samples)
	isLive := func(hook fs.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") }
	return err != nil && !isMissing(err) || slices.ContainsFunc(hooks, isLive)
}

// disarmConfig replaces a config that has an armed setting with a copy that has none.
// In the user's own repository, the settings that were there at launch stay.
func (s *scan) disarmConfig(name string, isNew bool) {
	text, err := s.dir.Read(name, maxRead)
	if isMissing(err) || err == nil && text == "" {
		return
	}
	var entries []gitconfig.Entry
	if err == nil {
		entries, err = s.Parse(text)
	}
	_, armed := gitconfig.Disarm(entries)
	isUsers := func(e gitconfig.Entry) bool { return !isNew && s.Known[settingKey(name, e)] != "" }
	armed = slices.DeleteFunc(armed, isUsers)
	var why string
	switch {
	case err != nil:
		why, entries = "cannot be read", nil
	case len(armed) == 0:
		return
	case len(armed) == 1:
		why = fmt.Sprintf("sets %.60s", armed[0].Key)
	default:
		why = fmt.Sprintf("sets %.60s and %d more", armed[0].Key, len(armed)-1)
	}
	if !s.moveAside(name, why) {
		return
	}
	isArmed := map[gitconfig.Entry]bool{}
	for _, e := range armed {
		isArmed[e] = true
	}
	kept := slices.DeleteFunc(entries, func(e gitconfig.Entry) bool { return isArmed[e] })
	if err := s.dir.Put(name, gitconfig.Render(kept)); err != nil {
		s.findings = append(s.findings, finding{path.Dir(name), "left without a config: " + cause(err)})
	}
	_ = s.dir.Lchown(name, int(s.Owner.UID), -1) // matters only when root launched in another's project
}
