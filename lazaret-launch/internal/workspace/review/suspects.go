package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/ignore"
	"lazaret/policy/risk"
)

// suspects is the search for the files of one repository that may differ from the agent's last commit.
type suspects struct {
	files        []string // the missing ones first
	repositories []string
	unread       []string // see leftovers
	room         int64    // how many more bytes may be read

	shadow  *shadow.Shadow
	repo    *shadow.Repo
	tree    filetree.Tree
	base    changes.Tree // what the work began with
	unseen  changes.Tree // what the commit has, and the search has not come to
	dirs    map[string]bool
	trusted map[string]changes.Indexed
	rules   ignore.Rules // as they were when the work began, whatever the sandbox has written since
}

func (r *Review) findSuspects(
	ctx context.Context, s *shadow.Shadow, repo *shadow.Repo, head string,
) (*suspects, error) {
	found := &suspects{shadow: s, repo: repo, room: maxCompared}
	workspace, err := filetree.Open(s.Files())
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	if found.tree, err = workspace.Below(path.Clean(repo.Path)); filetree.Missing(err) {
		return found, nil // the agent has removed the submodule
	} else if err != nil {
		return nil, err
	}
	defer found.tree.Close()
	if err := found.load(ctx, r, head); err != nil {
		return nil, err
	}
	if err := found.visit(ctx, ".", false, false); err != nil {
		return nil, err
	}
	found.files = append(found.missing(), found.files...)
	return found, nil
}

func (f *suspects) load(ctx context.Context, r *Review, head string) (err error) {
	host := f.repo.Host
	if f.base, err = r.treeOf(ctx, f.repo, f.repo.Base); err != nil {
		return err
	}
	if f.rules, err = f.base.IgnoreRules(ctx, host); err != nil {
		return err
	}
	committed, err := r.treeOf(ctx, f.repo, head)
	if err != nil {
		return err
	}
	f.unseen, f.dirs = maps.Clone(committed), map[string]bool{}
	for name := range f.unseen {
		for dir := path.Dir(name); !f.dirs[dir]; dir = path.Dir(dir) {
			f.dirs[dir] = true
		}
	}
	f.trusted, err = changes.ReadIndex(ctx, host.Git, f.shadow.TrustedIndex(f.repo))
	return err
}

// visit is told whether the directory is ignored, and whether it may have been renamed since the work began.
func (f *suspects) visit(ctx context.Context, dir string, ignored, touched bool) error {
	var items []filetree.Item
	err := f.tree.Insist(dir, func() (err error) {
		items, err = f.tree.List(dir)
		return err
	})
	if err != nil && !filetree.Missing(err) || ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	if dir != "." && !f.dirs[dir] && slices.ContainsFunc(items, isDotGit) {
		f.noteRepository(dir, touched)
		return nil
	}
	if !f.dirs[dir] && dir != "." && marksItselfCache(items) {
		return nil
	}
	for _, item := range items {
		entry, tracked := f.unseen[item.Path]
		itemTouched := touched || item.Changed > f.shadow.Work.Since.UnixNano()
		isIgnored := func() bool {
			matches, _ := f.rules.Match(item.Path, item.IsDir())
			return ignored || matches || risk.InCache(item.Path)
		}
		switch {
		case isDotGit(item):
		case item.IsDir() && entry.Mode == changes.Gitlink:
			if f.isAgentsModule(item.Path, entry) {
				f.noteRepository(item.Path, itemTouched)
			}
		case item.IsDir():
			if inside := isIgnored(); !inside || f.dirs[item.Path] {
				if err := f.visit(ctx, item.Path, inside, itemTouched); err != nil {
					return err
				}
			}
		case !item.IsRegular() && !item.IsSymlink():
		case f.shadow.Mode == shadow.InPlace && !itemTouched: // the user's own
			delete(f.unseen, item.Path)
		default:
			if tracked || !isIgnored() {
				f.weigh(item, entry)
			}
			delete(f.unseen, item.Path)
		}
	}
	return nil
}

func (f *suspects) noteRepository(dir string, touched bool) {
	if touched || f.shadow.Mode == shadow.Checkout {
		f.repositories = append(f.repositories, path.Join(f.repo.Path, dir))
	}
}

// isAgentsModule reports whether a gitlink stands for commits that no import brings, since the user has no such
// submodule checked out. One that the sandbox has only initialised has a .git file, and is where it was.
func (f *suspects) isAgentsModule(dir string, committed changes.Entry) bool {
	dotGit, err := f.tree.Stat(dir + "/.git")
	return err == nil && submodule(f.shadow, f.repo, dir) == nil && (dotGit.IsDir() || committed != f.base[dir])
}

func marksItselfCache(items []filetree.Item) bool {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = path.Base(item.Path)
	}
	return risk.MarksItselfCache(names)
}

func isDotGit(item filetree.Item) bool { return strings.EqualFold(path.Base(item.Path), ".git") }

// weigh notes a file unless it is what the commit has. A sparse file of any size costs the sandbox nothing to make.
func (f *suspects) weigh(item filetree.Item, committed changes.Entry) {
	if trusted := f.trusted[item.Path]; trusted.Entry == committed && trusted.Vouches(item.Stamp) {
		return
	}
	most := f.room
	if committed.ID == "" {
		most = min(most, risk.MaxShown)
	}
	if item.Size > most {
		line := fmt.Sprintf("%s  (%s: %s)", path.Join(f.repo.Path, item.Path), risk.WhyTooLarge,
			plan.RoundSize(item.Size))
		f.unread = append(f.unread, escape.Text(line))
		return
	}
	f.room -= item.Size
	if committed.ID == "" || !f.isClean(item, committed) {
		f.files = append(f.files, item.Path)
	}
}

func (f *suspects) isClean(item filetree.Item, entry changes.Entry) bool {
	id, err := f.tree.BlobID(len(entry.ID), item)
	return err == nil && id == entry.ID && hasMode(f.repo.Host, item.Stamp, entry.Mode)
}

// missing lists the files of the commit that are gone, but for those that are meant to be absent.
func (f *suspects) missing() []string {
	host := f.repo.Host
	selects := sparseSelection(host)
	var names []string
	for name, entry := range f.unseen {
		if entry.Mode != changes.Gitlink && !f.trusted[name].Skipped && selects(name) {
			names = append(names, name)
		}
	}
	return names
}
