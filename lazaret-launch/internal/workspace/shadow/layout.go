package shadow

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
)

// ConfigName is the live copy of the user's config, under plan.RunDir.
const ConfigName = "git/config"

// Layout is what a sandbox needs besides /workspace itself. A mount's parent comes before it.
type Layout struct {
	Mounts []plan.Mount
	Files  []plan.File
}

// Layout ties the private directory to the user's objects and config, whatever an earlier sandbox left in it.
// hidden lists paths of the workspace that git should not try to add or clean away.
func (s *Shadow) Layout(hidden []string) (Layout, error) {
	top := s.Repos[0]
	layout := Layout{
		Mounts: []plan.Mount{{Source: s.gitDir(), Target: s.inside(top.Part)}},
		Files: []plan.File{
			{Name: ConfigName, Content: s.agentsConfig(top.Host, top.Host.Config)},
			{Name: standInName, Content: standIn},
		},
	}
	for _, r := range s.Repos {
		stores, err := s.Borrow(r, s.git, r.in("."), hidden)
		if err != nil {
			return layout, err
		}
		hidden = nil
		layout.Mounts = append(layout.Mounts, stores...)
		if r == top {
			err = s.linkConfig()
		} else { // `git submodule update` writes there
			err = s.git.Put(r.in("config"), s.agentsConfig(r.Host, r.Host.Config))
		}
		if dotGit := path.Join(plan.Workspace, r.Path, ".git"); err == nil && dotGit != s.inside(r.Part) {
			err = s.point(r, dotGit, &layout)
		}
		if err != nil {
			return layout, err
		}
	}
	return layout, nil
}

// agentsConfig is Config with the project's hooks, and with a stand-in for each filter that only the host can run.
func (s *Shadow) agentsConfig(host *hostgit.Repo, entries []gitconfig.Entry) string {
	return Config(entries) + gitconfig.Render(append(hookSettings(host, entries), s.filterSettings(entries)...))
}

// Config renders the settings that any sandbox gets.
func Config(entries []gitconfig.Entry) string {
	return "# A read-only copy of the host's settings for this repository.\n" +
		"# Use `git config --global` or `git -c` here.\n" +
		gitconfig.Render(gitconfig.ForSandbox(entries))
}

func (s *Shadow) linkConfig() error {
	target := path.Join(plan.RunDir, ConfigName)
	if current, _ := s.git.Readlink("config"); current == target {
		return nil
	}
	return errors.Join(s.git.RemoveAll("config"), s.git.Symlink(target, "config"))
}

// UnlinkConfig follows Layout for a set-up, and lets it write the config until the next Layout.
// `git submodule init` does so, and so do the installers of hooks.
func (s *Shadow) UnlinkConfig() error {
	top := s.Repos[0].Host
	return s.git.Put("config", s.agentsConfig(top, top.Config))
}

// point makes the .git file of a submodule or a linked worktree lead to the private directory.
func (s *Shadow) point(r *Repo, dotGit string, layout *Layout) error {
	pointer := "gitdir: " + s.inside(r.Part) + "\n"
	if s.Mode == InPlace {
		file := s.own("pointer", r.Part)
		layout.Mounts = append(layout.Mounts, plan.Mount{Source: file, Target: dotGit, ReadOnly: true})
		return atomicfile.Write(file, []byte(pointer), 0o644)
	}
	tree, err := hostiledir.Open(s.Files())
	if err != nil {
		return err
	}
	defer tree.Release()
	if _, err := tree.Lstat(r.Path + "/.git"); err == nil || !tree.IsDir(r.Path) {
		return nil // the agent's own arrangement
	}
	return tree.Put(r.Path+"/.git", pointer)
}

// Borrow lets the git directory at dir borrow the user's objects and large files, and copies what shapes git's view
// of the work tree. It returns the mounts that this needs.
func (s *Shadow) Borrow(r *Repo, git hostiledir.Dir, dir string, hidden []string) ([]plan.Mount, error) {
	stores, err := r.Host.Stores()
	if err != nil {
		return nil, err
	}
	var mounts []plan.Mount
	alternates := ""
	for i, store := range stores {
		inside := fmt.Sprintf("%s/%s-%d", plan.GitDir, r.key(), i)
		alternates += inside + "/objects\n"
		mounts = append(mounts, plan.Mount{Source: store, Target: inside + "/objects", ReadOnly: true})
		// Its host paths would make git complain.
		if _, err := os.Stat(filepath.Join(store, "info", "alternates")); err == nil {
			mask := plan.Mount{Source: s.own("empty"), Target: inside + "/objects/info", ReadOnly: true}
			mounts = append(mounts, mask)
		}
		// git-lfs looks beside each alternate.
		if large, err := filepath.EvalSymlinks(r.Host.LFS()); err == nil && i == 0 {
			mounts = append(mounts, plan.Mount{Source: large, Target: inside + "/lfs/objects", ReadOnly: true})
		}
	}
	files := map[string]string{"objects/info/alternates": alternates}
	for _, name := range hostgit.Carried() {
		if data, err := os.ReadFile(r.Host.Path(name)); err == nil {
			files[name] = string(data)
		}
	}
	ignored := personal(r.Host, "core.excludesfile", "ignore")
	files["info/exclude"] = ignored + "\n" + files["info/exclude"] + "\n" + patterns(hidden)
	if rules := personalFilterAttributes(r.Host); rules != "" {
		files["info/attributes"] = rules + files["info/attributes"]
	}
	for name, content := range files {
		name = path.Join(dir, name)
		current, err := git.Read(name, maxListFile+int64(len(content)))
		switch {
		case err == nil && (current == content || path.Base(name) == "sparse-checkout"):
			continue // the agent may have widened a sparse checkout
		case err == nil && path.Base(name) == "shallow":
			content = union(current, content)
		}
		if err := git.Put(name, content); err != nil {
			return nil, err
		}
	}
	return mounts, nil
}

// personal reads the rules that the user's own config names under key. A repository's could name any file of theirs.
func personal(host *hostgit.Repo, key, name string) string {
	global := slices.DeleteFunc(slices.Clone(host.Config), func(e gitconfig.Entry) bool { return e.Scope != "global" })
	return changes.PersonalRules(host, gitconfig.Last(global, key), name)
}

// patterns returns ignore rules that match exactly these paths.
func patterns(names []string) string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, ` `, `\ `, "\n", "?")
	rules := ""
	for _, name := range names {
		rules += "/" + literal.Replace(name) + "\n"
	}
	return rules
}

// union returns the ids that either list holds.
func union(a, b string) string {
	var ids strings.Builder
	seen := map[string]bool{}
	for id := range strings.FieldsSeq(a + "\n" + b) {
		if hostgit.IsID(id) && !seen[id] {
			seen[id] = true
			ids.WriteString(id + "\n")
		}
	}
	return ids.String()
}
