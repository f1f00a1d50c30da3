package review

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/guard/hooked"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/transaction"
	"lazaret/policy/attributes"
	"lazaret/policy/gitconfig"
	"lazaret/policy/ignore"
	"lazaret/policy/subpath"
)

// prepare locks the index, writes the new one and the new files aside, and plans the steps that put them in place.
func (m *move) prepare(ctx context.Context, t *transaction.Transaction, reason string) (err error) {
	host := m.repo.Host
	indexInfo := changes.IndexInfo(m.changes)
	headMove := transaction.Move{To: m.commit, Reason: reason, IndexInfo: indexInfo}
	if m.draft, err = t.Include(ctx, host, headMove); err != nil {
		return err
	}
	if !m.isAsDecided() { // the user went on working while the question was open
		if err := m.decide(ctx); err != nil {
			return err
		}
	}
	if err := shadow.CopyIndex(host.Path("index"), m.draft); err != nil {
		return err
	}
	if _, err := m.onDraft().Input(indexInfo).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	skipped := m.skipped()
	m.toWrite = slices.DeleteFunc(m.toWrite, func(c changes.Change) bool {
		return skipped[c.Path] && !m.found[c.Path].Exists()
	})
	made, err := m.makeFiles(ctx, t)
	if err != nil {
		return err
	}
	if len(skipped) > 0 {
		names := strings.Join(slices.Collect(maps.Keys(skipped)), "\x00") + "\x00"
		if _, err := m.onDraft().Input(names).Run(ctx, "update-index", "--skip-worktree", "-z", "--stdin"); err != nil {
			return err
		}
	}
	return m.addSteps(t, made)
}

func (m *move) isAsDecided() bool {
	for name, was := range m.found {
		if now, _ := m.tree.Stat(name); now != was {
			return false
		}
	}
	index, _ := filetree.StatPath(m.repo.Host.Path("index"))
	return index == m.indexStamp
}

// onDraft needs the real work tree: whenever git writes an index, it looks at the files that are as new as the old one.
// The attributes there may be a sandbox's, so no filter is left for them to choose.
func (m *move) onDraft() hostgit.Git {
	host := m.repo.Host
	// In a sparse index, git 2.39's update-index adds a file beside the entry for its directory.
	return host.In(host.Top).Index(m.draft).Set("index.sparse=false").WithoutPrograms(host.Config)
}

// refresh notes the times of the new files, so that git need not read them again.
func (m *move) refresh(ctx context.Context) error {
	var names []string
	for _, c := range m.changes {
		if c.New.IsBlob() {
			names = append(names, c.Path)
		}
	}
	if len(names) == 0 {
		return nil
	}
	if len(names) <= changes.MaxNamed {
		// This looks at no other file. Git refuses it for some, such as one outside a sparse checkout.
		args := append([]string{"add", "--refresh", "--"}, names...)
		if _, err := m.onDraft().Env("GIT_LITERAL_PATHSPECS=1").Run(ctx, args...); err == nil {
			return nil
		}
	}
	_, err := m.onDraft().Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	return err
}

// skipped returns the changed paths that a sparse checkout, or the user's own mark, keeps out of the work tree.
func (m *move) skipped() map[string]bool {
	host := m.repo.Host
	selects := sparseSelection(host)
	skipped := map[string]bool{}
	for _, c := range m.changes {
		isOutside := !m.found[c.Path].Exists() && !selects(c.Path)
		if c.New.Mode != changes.Absent && (isOutside || m.index[c.Path].Skipped) {
			skipped[c.Path] = true
		}
	}
	return skipped
}

// sparseSelection returns whether the user's work tree is meant to have a file.
func sparseSelection(host *hostgit.Repo) func(name string) bool {
	patterns, err := os.ReadFile(host.Path("info/sparse-checkout"))
	if err != nil || !gitconfig.True(host.Config, "core.sparsecheckout") {
		return func(string) bool { return true }
	}
	return ignore.Parse(string(patterns)).Selects
}

func (m *move) inProject(name string) string { return path.Join(m.repo.Path, name) }

// makeFiles has git write the new files into the holding directories, and returns where each is.
func (m *move) makeFiles(ctx context.Context, t *transaction.Transaction) (map[string]string, error) {
	made, byPrefix := map[string]string{}, map[string][]string{}
	for _, c := range m.toWrite {
		if !c.New.IsBlob() {
			continue
		}
		hold, err := t.Hold(m.inProject(c.Path))
		if err != nil {
			return nil, err
		}
		prefix := filepath.Join(hold, "new", m.repo.Path) + "/"
		made[c.Path], byPrefix[prefix] = prefix+c.Path, append(byPrefix[prefix], c.Path)
	}
	if len(made) == 0 {
		return made, nil
	}
	git, err := m.withFilters()
	if err != nil {
		return nil, err
	}
	for prefix, names := range byPrefix {
		input := strings.Join(names, "\x00") + "\x00"
		if _, err := git.Input(input).Run(ctx, "checkout-index", "--prefix="+prefix, "-z", "--stdin"); err != nil {
			if strings.Contains(err.Error(), "filter") {
				err = fail.Hint(err, "filters run without the project's files; if yours needs them, use `git merge`")
			}
			return nil, err
		}
	}
	return made, nil
}

// withFilters runs the user's filters in a directory that has only the programs which the user's config names.
// In the project, a filter such as `python -m NAME` would load whatever the agent had left there.
func (m *move) withFilters() (hostgit.Git, error) {
	host := m.repo.Host
	dir, err := os.MkdirTemp(m.review.scratch, "filters-")
	if err != nil {
		return hostgit.Git{}, err
	}
	programs := gitconfig.Named{Programs: host.Named(m.review.Dirs.Home).Programs}
	for _, name := range hooked.Paths(host.Top, programs) {
		if link := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(link), 0o700) == nil {
			_ = os.Symlink(filepath.Join(host.Top, name), link) // it may be there by way of an earlier link
		}
	}
	git := host.In(dir).Online().Index(m.draft)
	// Otherwise git would go on after a filter's failure, and write the stored form of the file.
	for _, e := range attributes.Filters(host.Config) {
		filter := strings.TrimSuffix(strings.TrimSuffix(e.Key, ".smudge"), ".process")
		if filter != e.Key && gitconfig.Last(host.Config, e.Key) != "" {
			git = git.Override(filter+".required", "true")
		}
	}
	return git, nil
}

func (m *move) addSteps(t *transaction.Transaction, made map[string]string) error {
	removed, needed := map[string]bool{}, map[string]bool{}
	for _, c := range m.toWrite {
		if old := m.found[c.Path]; old.Exists() && !old.IsDir() {
			if err := t.Remove(m.inProject(c.Path), old); err != nil {
				return err
			}
			removed[c.Path] = true
		}
		needed[c.Path] = needed[c.Path] || c.New.Mode == changes.Gitlink
		for dir := path.Dir(c.Path); dir != "." && c.New.Mode != changes.Absent; dir = path.Dir(dir) {
			needed[dir] = true
		}
	}
	unused := m.unusedDirs(removed, needed)
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(unused))) {
		t.RemoveDir(m.inProject(dir), unused[dir])
	}
	going := newAliases(m.tree, unused)
	for _, dir := range slices.Sorted(maps.Keys(needed)) {
		if stamp, _ := m.tree.Stat(dir); needed[dir] && (!stamp.IsDir() || going.has(dir, stamp)) {
			t.MakeDir(m.inProject(dir))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(made)) {
		if err := t.Place(m.inProject(name), made[name]); err != nil {
			return fmt.Errorf("git did not write the new file: %w", err)
		}
	}
	return nil
}

// unusedDirs returns the directories that a file replaces, and those that lose their last file.
// As git does, it leaves the one that the user is in.
func (m *move) unusedDirs(removed, needed map[string]bool) map[string]filetree.Stamp {
	unused, parents := map[string]filetree.Stamp{}, map[string]bool{}
	for _, c := range m.toWrite {
		if old := m.found[c.Path]; old.IsDir() {
			below, _ := m.emptied(c.Path, removed)
			for _, item := range append(below, filetree.Item{Path: c.Path, Stamp: old}) {
				unused[item.Path] = item.Stamp
			}
		}
		for dir := path.Dir(c.Path); dir != "." && !needed[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	here, _ := os.Getwd()
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(parents))) {
		items, err := m.tree.List(dir)
		stays := err != nil || subpath.Within(here, filepath.Join(m.repo.Host.Top, dir)) ||
			slices.ContainsFunc(items, func(item filetree.Item) bool {
				return !removed[item.Path] && !unused[item.Path].Exists()
			})
		if stamp, err := m.tree.Stat(dir); err == nil && !stays {
			unused[dir] = stamp
		}
	}
	return unused
}
