package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/undo"
	"lazaret/lazaret-launch/internal/workspace/userside"
	"lazaret/policy/risk"
)

// fileChanges is how the user's directory differs from the save of the launch.
type fileChanges struct {
	git      hostgit.Git // can read both trees
	from, to string
	others   []string // what a patch cannot show
	risky    []string
}

func (f fileChanges) isEmpty() bool { return f.from == f.to && len(f.others) == 0 }

// WasFolder reports whether the sandbox last ran in a directory that was no repository. It may have made it one.
func WasFolder(subject Subject) bool {
	project, err := userside.UndoProject(subject.Dirs, subject.DataRoot, subject.Project, nil)
	if err != nil {
		return false
	}
	saves := project.Store.List(subject.Name)
	if _, err := os.Lstat(filepath.Join(subject.Project, ".git")); err == nil {
		saves = slices.DeleteFunc(saves, undo.Summary.IsDamaged)
	}
	return len(saves) > 0 && !saves[0].InRepository()
}

// OpenFolder is Open for such a sandbox. Of the verbs, only Diff works there.
func OpenFolder(subject Subject) *Review { return &Review{Subject: subject} }

func (r *Review) diffFolder(ctx context.Context, out io.Writer, options DiffOptions) error {
	files, err := r.sinceLaunch(ctx, &result{})
	if err != nil {
		return err
	}
	p := newPrinter(out, options)
	p.risky(files.risky)
	if err := cmp.Or(p.leftovers(ctx, leftovers{files: files}, false), p.out.Flush()); err != nil {
		return err
	}
	if len(files.risky) > 0 {
		r.Tell(shadow.Count(len(files.risky), "risky path") + ", listed at the top")
	} else if files.isEmpty() {
		r.Tell("no file has changed since the launch of " + r.Name)
	}
	return nil
}

// sinceLaunch leaves out what the commits of res show already.
func (r *Review) sinceLaunch(ctx context.Context, res *result) (fileChanges, error) {
	project, err := userside.UndoProject(r.Dirs, r.DataRoot, r.Project, r.hosts)
	if err != nil {
		return fileChanges{}, err
	}
	save, err := project.Store.LastLaunch(r.Name)
	if err != nil {
		return fileChanges{}, err
	}
	for _, line := range project.Store.Earlier(save) {
		r.Tell(line)
	}
	comparison, err := project.Compare(ctx, save)
	if err != nil {
		return fileChanges{}, err
	}
	defer comparison.Close()
	if len(comparison.Differences) == 0 {
		return fileChanges{}, nil
	}
	if r.scratch == "" {
		if err := r.makeScratch(string(project.Store)); err != nil {
			return fileChanges{}, err
		}
	}
	gitDir := filepath.Join(r.scratch, "files.git")
	b := &patchBuilder{Comparison: comparison, room: project.Bounds.Total, was: changes.Tree{}, now: changes.Tree{}}
	if b.objects, err = newObjects(gitDir); err != nil {
		return fileChanges{}, err
	}
	if b.git, err = hostgit.New(r.Project); err != nil {
		return fileChanges{}, err
	}
	b.git = b.git.Env("GIT_DIR=" + gitDir).Set("core.bare=true")
	if err := b.build(ctx, res); err != nil {
		return fileChanges{}, err
	}
	var judge changes.Judge
	if r.Latest == nil {
		judge.Links = changes.LocalLinks(r.Project)
	} else {
		if judge, err = r.judge(ctx, r.Latest.Repos[0]); err != nil {
			return fileChanges{}, err
		}
		judge.Rules = nil // that a build leaves ignored files is no news
	}
	judge.Uncommitted = true
	b.risky, err = judge.Risks(ctx, b.git, "", b.list)
	return b.fileChanges, err
}

// patchBuilder copies both sides of each difference to where git can compare them.
type patchBuilder struct {
	fileChanges
	*undo.Comparison
	objects  *objects
	was, now changes.Tree
	list     []changes.Change // for the risk check
	room     int64
}

func (b *patchBuilder) build(ctx context.Context, res *result) (err error) {
	committed, err := agentsChanges(ctx, res)
	if err != nil {
		return err
	}
	var saved []undo.Entry
	var shown []undo.Difference
	inIgnored := map[string][]string{}
	for _, d := range b.News() {
		c, isCommitted := committed[d.Path]
		if dir := b.Save.IgnoredDirOf(d.Path); dir != "" && !isCommitted {
			inIgnored[dir] = append(inIgnored[dir], d.Path)
			continue
		}
		if !isCommitted && isNewCache(d) {
			continue
		}
		wasClean := d.Was.Keeping == undo.InGit && d.Was.ID == c.Old.ID || !d.Was.IsFile() && !c.Old.IsBlob()
		if isCommitted && wasClean { // the commits show the way to there
			d.Was = undo.Entry{}
			if c.New.IsBlob() {
				d.Was = undo.Entry{Path: d.Path, Keeping: undo.InGit, ID: c.New.ID, Stamp: stampOf(c.New.Mode)}
			}
		} else {
			b.noteOdd(d)
		}
		if b.addNow(d) && d.Was.IsKept() {
			saved = append(saved, d.Was)
		}
		shown = append(shown, d)
	}
	b.noteIgnored(inIgnored)
	err = b.ReadSaved(ctx, saved, func(i int, size int64, content io.Reader) error {
		id, err := b.objects.write("blob", size, content)
		b.was[saved[i].Path] = changes.Entry{Mode: gitMode(saved[i].Stamp), ID: id}
		return err
	})
	for _, e := range saved {
		if _, read := b.was[e.Path]; !read {
			b.note(e.Path, "changed, and its earlier content has been lost")
		}
	}
	for _, d := range shown {
		c := changes.Change{Path: d.Path, Old: sideOf(d.Was, b.was), New: sideOf(d.Now, b.now)}
		if c.Old != c.New || c.New.IsBlob() && c.New.ID == "" || d.Now.Keeping == undo.IgnoredDir {
			b.list = append(b.list, c)
		}
	}
	from, fromErr := b.objects.writeTree(b.was)
	to, toErr := b.objects.writeTree(b.now)
	b.from, b.to = from, to
	return errors.Join(err, fromErr, toErr)
}

// isNewCache picks what a tool has made for itself, unless it has a name that the host acts on.
func isNewCache(d undo.Difference) bool {
	isPlain := d.Now.Stamp.IsRegular() || d.Now.Stamp.IsDir() && d.Now.Keeping != undo.Repository
	return !d.Was.Stamp.Exists() && isPlain && risk.InCache(d.Path) && risk.WhyLeft(d.Path, false) == ""
}

// agentsChanges returns what the agent's commits change, by path in the project, where the result has them as they are.
func agentsChanges(ctx context.Context, res *result) (map[string]changes.Change, error) {
	all := map[string]changes.Change{}
	for _, s := range res.spans {
		for _, c := range s.changes {
			if len(res.joins) == 0 || s.repo.Path != "" {
				all[path.Join(s.repo.Path, c.Path)] = c
			}
		}
	}
	if len(res.joins) == 0 {
		return all, nil
	}
	own, err := newSpan(ctx, res.chosen.Repo, res.spans[0].git, res.chosen.Repo.Base, res.chosen.ID)
	for _, c := range own.changes {
		all[c.Path] = c
	}
	return all, err
}

func stampOf(mode string) filetree.Stamp {
	return filetree.Stamp{Mode: map[string]uint32{
		changes.Regular: 0o100644, changes.Executable: 0o100755, changes.Symlink: 0o120777,
	}[mode]}
}

// sideOf has no ID for a file whose content is not shown.
func sideOf(e undo.Entry, shown changes.Tree) changes.Entry {
	if !e.IsFile() {
		return changes.Entry{Mode: changes.Absent}
	}
	if entry, isShown := shown[e.Path]; isShown {
		return entry
	}
	return changes.Entry{Mode: changes.Regular}
}

func (b *patchBuilder) note(name, what string) { b.others = append(b.others, name+"  ("+what+")") }

// noteIgnored gives each ignored directory one line, since a build rewrites many files there.
func (b *patchBuilder) noteIgnored(changed map[string][]string) {
	const maxNamed = 5
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		names := changed[dir]
		what := "ignored, so not shown; changed: " + strings.Join(names[:min(len(names), maxNamed)], ", ")
		if more := len(names) - maxNamed; more > 0 {
			what += fmt.Sprintf(" and %d more", more)
		}
		b.note(dir+"/", what)
	}
}

// addNow stores the file as it is, and reports whether the patch can show the difference.
func (b *patchBuilder) addNow(d undo.Difference) bool {
	if d.Was.IsFile() && !d.Was.IsKept() {
		what := "changed"
		if !d.Now.Stamp.Exists() {
			what = "deleted"
		}
		b.note(d.Path, what+", and was not saved: "+d.Was.Keeping.Why(b.Bounds))
		return false
	}
	if !d.Now.IsFile() {
		return true
	}
	if size := d.Now.Stamp.Size; d.Now.Stamp.IsRegular() && size > min(risk.MaxShown, b.room) {
		b.note(d.Path, fmt.Sprintf("new or changed, and too large to show: %d bytes", size))
		return false
	}
	content, size, err := b.OpenNow(d.Now)
	var id string
	if err == nil {
		id, err = b.objects.write("blob", size, content)
		err = errors.Join(err, content.Close())
	}
	if err != nil {
		b.note(d.Path, "new or changed, and cannot be shown: "+err.Error())
		return false
	}
	b.now[d.Path], b.room = changes.Entry{Mode: gitMode(d.Now.Stamp), ID: id}, b.room-size
	return true
}

// noteOdd lists what git has no way to show: directories, repositories and permissions.
func (b *patchBuilder) noteOdd(d undo.Difference) {
	was, now := d.Was.Stamp, d.Now.Stamp
	sameKind := was.Exists() && was.Mode-was.Permissions() == now.Mode-now.Permissions()
	isOnlyExecutable := was.IsRegular() && gitMode(was) != gitMode(now) && (was.Mode^now.Mode)&^0o111 == 0
	switch {
	case d.Now.Keeping == undo.Repository && d.Was.Keeping != undo.Repository:
		b.note(d.Path, "a new git repository, which is not shown")
	case d.Was.Keeping == undo.Repository:
		b.note(d.Path, "a git repository, which is gone")
	case sameKind && was.Mode != now.Mode && !isOnlyExecutable:
		b.note(d.Path, fmt.Sprintf("mode %04o is now %04o", was.Permissions(), now.Permissions()))
	case sameKind:
	case now.IsDir() && d.Now.Keeping != undo.Listed:
		b.note(d.Path+"/", "new, and not shown: "+d.Now.Keeping.Why(b.Bounds))
	case was.IsDir() && d.Was.Keeping != undo.Listed:
		b.note(d.Path+"/", "deleted, and was not saved: "+d.Was.Keeping.Why(b.Bounds))
	case now.IsDir() && !b.ChangesBelow(d.Path):
		b.note(d.Path+"/", "a new empty directory")
	case was.IsDir() && !b.ChangesBelow(d.Path):
		b.note(d.Path+"/", "an empty directory, deleted")
	}
}
