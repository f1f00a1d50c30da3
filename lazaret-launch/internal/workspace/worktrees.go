package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// addWorktrees makes the user's worktrees in the project into worktrees of the private git directory.
// layout holds the mounts of that directory, its own first.
func (w *Workspace) addWorktrees(ctx context.Context, names []string, layout *Layout) error {
	private := layout.Mounts[0]
	gitDir, err := hostiledir.Open(private.Source)
	if err != nil {
		return err
	}
	defer gitDir.Release()
	current := map[string]bool{}
	for _, name := range names {
		git, err := hostgit.New(w.Plan.Project)
		if err != nil {
			return err
		}
		dotGit := path.Join(plan.Workspace, name, ".git")
		layout.Generated[dotGit] = "" // what git cannot use on the host, it need not use inside
		host, err := hostgit.Open(ctx, git, filepath.Join(w.Plan.Project, name))
		if err != nil {
			continue
		}
		dir := "worktrees/" + filepath.Base(host.GitDir)
		current[dir] = true
		if err := seedWorktree(gitDir, dir, host, dotGit); err != nil {
			return fmt.Errorf("cannot set up the worktree %s for the sandbox: %w", name, err)
		}
		layout.Generated[dotGit] = "gitdir: " + path.Join(private.Target, dir) + "\n"
	}
	// One that the user has removed would keep its branch checked out.
	known, _ := gitDir.List("worktrees", maxWorktrees)
	for _, entry := range known {
		dir := "worktrees/" + entry.Name()
		if _, err := gitDir.Lstat(dir + "/" + shadow.SeedFile); err == nil && !current[dir] {
			_ = gitDir.RemoveAll(dir)
		}
	}
	return nil
}

// maxWorktrees bounds the search for those.
const maxWorktrees = 1000

// seedWorktree gives the sandbox a worktree's HEAD and index. Its own continue while the user's HEAD has not moved.
func seedWorktree(gitDir hostiledir.Dir, dir string, host *hostgit.Repo, dotGit string) error {
	seed := strings.Join([]string{host.Branch, host.Head, dotGit}, "\n")
	last, _ := gitDir.Read(dir+"/"+shadow.SeedFile, int64(2*len(seed))+1024)
	if last == seed {
		return nil
	}
	if err := errors.Join(gitDir.MakeDir("worktrees"), gitDir.RemoveAll(dir)); err != nil {
		return err
	}
	files := map[string]string{
		"HEAD": host.Head + "\n", "commondir": "../..\n", "gitdir": dotGit + "\n", "locked": "it is the user's\n",
	}
	if host.Branch != "" {
		files["HEAD"] = "ref: " + host.Branch + "\n"
	}
	if host.Branch != "" && last != "" { // a branch that a worktree stands on is not refreshed with the others
		if err := gitDir.Put(host.Branch, host.Head+"\n"); err != nil {
			return err
		}
	}
	for name, content := range files {
		if err := gitDir.Put(dir+"/"+name, content); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(host.GitDir)
	for _, entry := range entries {
		if name := entry.Name(); name == "index" || strings.HasPrefix(name, "sharedindex.") {
			err = errors.Join(err, shadow.CopyDated(filepath.Join(host.GitDir, name), gitDir, dir+"/"+name))
		}
	}
	if err != nil {
		return err
	}
	return gitDir.Put(dir+"/"+shadow.SeedFile, seed)
}
