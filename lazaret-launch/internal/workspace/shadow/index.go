package shadow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
	"lazaret/policy/protect"
	"lazaret/policy/subpath"
)

// checkOut fills the private checkout, which no sandbox has touched yet. It runs in the user's repository with
// another index and work tree, so sparse patterns, large files and partial clones work as for `git worktree add`.
func (s *Shadow) checkOut(ctx context.Context) error {
	if err := os.RemoveAll(s.Files()); err != nil {
		return err
	}
	if err := os.Mkdir(s.Files(), 0o755); err != nil {
		return err
	}
	tree, err := hostiledir.Open(s.Files())
	if err != nil {
		return err
	}
	defer tree.Release()

	top := s.Repos[0]
	dirty := make(chan bool, 1)
	go func() {
		// Owners look different from Podman's user namespace, and git would read every file again.
		git := filesWithoutFilters(top.Host).Set("core.checkStat=minimal")
		changes, _ := git.Run(ctx, "status", "--porcelain", "--ignore-submodules=dirty", "--no-renames")
		// The settings that init has just written are in force without a commit.
		dirty <- changes != "" && strings.TrimSpace(changes) != "?? lazaret.toml"
	}()
	var done []*Repo
	for _, r := range s.Repos {
		if r != top && (!tree.IsDir(r.Path) || !s.findBase(ctx, r, done)) {
			continue
		}
		if err := s.readTree(ctx, r, r.Base, true); err != nil {
			return fail.Hint(fmt.Errorf("%scannot make the private checkout: %w", r.Label(), err),
				"check that the disk under "+s.Store.Dir+" has room")
		}
		done = append(done, r)
	}
	s.Repos = done
	if <-dirty {
		s.note(top, "your uncommitted changes are not in the private checkout, which starts from your last commit")
	}
	return nil
}

// filesWithoutFilters returns a git on the user's files. An earlier sandbox may have written their attributes.
func filesWithoutFilters(host *hostgit.Repo) hostgit.Git {
	return host.In(host.Top).WithoutFilters(gitconfig.FilterNames(host.Config))
}

// findBase sets a submodule's base to the commit that its parent records, if the host has that.
func (s *Shadow) findBase(ctx context.Context, r *Repo, parents []*Repo) bool {
	if r.Base = recordedCommit(ctx, r, parents); r.Base == "" {
		s.note(r, "left empty, since your copy lacks the commit that is recorded for it")
	}
	return r.Base != ""
}

// recordedCommit returns what the base of a submodule's parent records for it, or "" if the host lacks that commit.
func recordedCommit(ctx context.Context, r *Repo, parents []*Repo) string {
	for _, parent := range slices.Backward(parents) {
		if parent.Path != "" && !subpath.Within(r.Path, parent.Path) {
			continue
		}
		name := strings.TrimPrefix(r.Path[len(parent.Path):], "/")
		id, err := parent.Host.Line(ctx, "rev-parse", "--quiet", "--verify", parent.Base+":"+name)
		if err == nil && r.Host.Has(ctx, id) {
			return id
		}
		break
	}
	return ""
}

// readTree writes Lazaret's own index for commit, and with files also the checkout.
func (s *Shadow) readTree(ctx context.Context, r *Repo, commit string, files bool) error {
	index := s.own("index", r.Part)
	if err := errors.Join(os.RemoveAll(index), os.RemoveAll(index+".lock")); err != nil || commit == "" {
		return err
	}
	git, args := r.Host.Git, []string{"read-tree", commit}
	if files {
		git = r.Host.In(filepath.Join(s.Files(), r.Path)).Online().Set("checkout.workers=0").
			WithoutFilters(gitconfig.HostOnlyFilters(r.Host.Config))
		args = []string{"read-tree", "--reset", "-u", "--no-recurse-submodules", commit}
	}
	_, err := git.Index(index).Run(ctx, args...)
	return err
}

// copyIndex gives an in-place sandbox the user's index. Tracked files under a mask are marked skip-worktree in it,
// or they would look deleted.
func (s *Shadow) copyIndex(ctx context.Context, r *Repo) error {
	index := s.own("index", r.Part)
	if err := CopyIndex(r.Host.Path("index"), index); err != nil {
		return err
	}
	defer func() { _ = os.Remove(index) }()
	masks := slices.DeleteFunc(protect.With(protect.Mask), func(name string) bool {
		entries, _ := os.ReadDir(filepath.Join(r.Host.Top, name))
		return r.Path != "" || len(entries) == 0
	})
	if len(masks) > 0 {
		git := filesWithoutFilters(r.Host).Index(index)
		tracked, err := git.Run(ctx, append([]string{"ls-files", "-z", "--"}, masks...)...)
		if err == nil && tracked != "" {
			_, err = git.Input(tracked).Run(ctx, "update-index", "--skip-worktree", "-z", "--stdin")
		}
		if err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(r.Host.GitDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			err = errors.Join(err, CopyDated(filepath.Join(r.Host.GitDir, entry.Name()), s.git, r.in(entry.Name())))
		}
	}
	return errors.Join(err, s.installIndex(r))
}

// installIndex gives the sandbox a copy of Lazaret's own index.
func (s *Shadow) installIndex(r *Repo) error {
	return CopyDated(s.own("index", r.Part), s.git, r.in("index"))
}

// CopyIndex copies an index file, or makes sure that there is no copy if there is no index.
func CopyIndex(source, target string) error {
	dir, err := hostiledir.Open(filepath.Dir(target))
	if err != nil {
		return err
	}
	defer dir.Release()
	return errors.Join(os.RemoveAll(target+".lock"), CopyDated(source, dir, filepath.Base(target)))
}

// CopyDated keeps the time of the file, by which git knows which of an index's entries are too fresh to trust.
func CopyDated(source string, dir hostiledir.Dir, name string) error {
	if err := dir.RemoveAll(name); err != nil {
		return err
	}
	from, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), dir.Chtimes(name, info.ModTime(), info.ModTime()))
}

// TrustedIndex returns an index of the workspace's files that no sandbox has written.
func (s *Shadow) TrustedIndex(r *Repo) string {
	if s.Mode == Checkout {
		return s.own("index", r.Part)
	}
	return r.Host.Path("index")
}
