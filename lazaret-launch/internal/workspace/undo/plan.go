package undo

import (
	"context"
	"io"
	"path"
	"slices"
	"strconv"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/guard/inuse"
	"lazaret/policy/subpath"
)

// keptSuffix is added to the name of what is in the way of a restored file, and cannot be saved.
const keptSuffix = ".lazaret-kept"

// restoration is what an undo will do. It is worked out once, shown, and then applied.
type restoration struct {
	*Comparison
	write    []Entry           // files, as saved
	dirs     []Entry           // directories to make, or to give their mode back, as saved
	remove   []Entry           // files and directories, as they are now
	setAside map[string]string // new names
	left     []string          // a line for each thing that stays as it is

	lost   map[string]bool // saved content that cannot be had
	inodes map[uint64]Entry
}

// selected returns the differences at or below paths, with those of the directories that they need.
func (c *Comparison) selected(paths []string) []Difference {
	if len(paths) == 0 || slices.Contains(paths, ".") {
		return c.Differences
	}
	return slices.DeleteFunc(slices.Clone(c.Differences), func(d Difference) bool {
		isNeeded := d.Was.Stamp.IsDir() && !d.Now.Stamp.IsDir() && slices.ContainsFunc(paths, func(name string) bool {
			return subpath.Within(name, d.Path) && find(c.Save.Entries, name).Stamp.Exists()
		})
		return !isNeeded && !subpath.Within(d.Path, paths...)
	})
}

// plan needs the files as they are now to have been kept, since it deletes only what can be brought back.
func (c *Comparison) plan(ctx context.Context, paths []string) (*restoration, error) {
	r := &restoration{Comparison: c, setAside: map[string]string{}, inodes: map[uint64]Entry{}}
	differences := c.selected(paths)
	if err := r.findLost(ctx, differences); err != nil {
		return nil, err
	}
	for _, e := range c.Save.Entries {
		r.inodes[e.Stamp.Inode] = e
	}
	var moved []string
	inUse := c.openDatabases()
	for _, d := range differences {
		d.Now = find(c.now, d.Path)
		if subpath.Within(d.Path, moved...) {
			continue
		}
		if subpath.Within(d.Path, inUse...) {
			r.leave(d.Path, "part of a database that a program has open; stop that first")
			continue
		}
		r.decide(d)
		if r.setAside[d.Path] != "" && d.Now.Stamp.IsDir() {
			moved = append(moved, d.Path)
		}
	}
	return r, nil
}

func (c *Comparison) openDatabases() []string {
	var names []string
	for _, e := range c.now {
		if e.Stamp.IsRegular() {
			names = append(names, e.Path)
		}
	}
	return inuse.Databases(c.Top, names)
}

func (r *restoration) findLost(ctx context.Context, differences []Difference) error {
	r.lost = map[string]bool{}
	var saved []Entry
	for _, d := range differences {
		if d.Was.IsKept() {
			saved, r.lost[d.Path] = append(saved, d.Was), true
		}
	}
	return r.ReadSaved(ctx, saved, func(i int, _ int64, _ io.Reader) error {
		delete(r.lost, saved[i].Path)
		return nil
	})
}

func (r *restoration) decide(d Difference) {
	wasWalked := d.Was.Stamp.IsDir() && (d.Was.Keeping == Listed || r.Save.Scope.Tracked[d.Path])
	switch {
	case isNothing(d.Was):
		r.deleteNew(d.Now)
	case wasWalked:
		if !d.Now.Stamp.IsDir() {
			r.clear(d.Now)
		}
		r.dirs = append(r.dirs, d.Was)
	case d.Was.IsKept() && !r.lost[d.Path]:
		r.clear(d.Now)
		r.write = append(r.write, d.Was)
	default:
		r.leave(d.Path, "cannot be brought back: "+d.Was.Keeping.Why(r.Bounds))
	}
}

func (r *restoration) leave(name, why string) {
	r.left = append(r.left, escape.Text(name)+"  ("+why+")")
}

func (r *restoration) deleteNew(now Entry) {
	if why := r.whyNotDelete(now); why != "" {
		r.leave(now.Path, "new, and not deleted: "+why)
	} else if !now.Stamp.IsDir() || !r.holdsWhatStays(now.Path) {
		r.remove = append(r.remove, now)
	}
}

// clear makes room for what was saved.
func (r *restoration) clear(now Entry) {
	switch {
	case !now.Stamp.Exists():
	case r.whyNotDelete(now) == "" && !r.holdsWhatStays(now.Path):
		r.remove = append(r.remove, now)
	default:
		name := now.Path + keptSuffix
		for n := 2; find(r.now, name).Stamp.Exists() || find(r.Save.Entries, name).Stamp.Exists(); n++ {
			name = now.Path + keptSuffix + "-" + strconv.Itoa(n)
		}
		r.setAside[now.Path] = name
		r.leave(now.Path, "what is there now cannot be saved, and becomes "+escape.Text(path.Base(name)))
	}
}

func (r *restoration) holdsWhatStays(dir string) bool {
	return slices.ContainsFunc(below(r.now, dir), func(e Entry) bool {
		return e.Keeping == Special || r.whyNotDelete(e) != ""
	})
}

// whyNotDelete returns "" for what an undo may delete.
func (r *restoration) whyNotDelete(now Entry) string {
	if now.Keeping == Special || now.Keeping == Listed && now.Stamp.IsDir() {
		return ""
	}
	if !now.IsKept() {
		return now.Keeping.Why(r.Bounds)
	}
	// It is older than the save, and so may be the only copy of something that the sandbox moved here.
	was, known := r.inodes[now.Stamp.Inode]
	known = known && was.Stamp.SameFile(now.Stamp)
	isOlder := now.Stamp.Born != 0 && now.Stamp.Born < r.Save.Time.Add(-bornSlack).UnixNano()
	if known && !was.IsKept() || !known && isOlder {
		return "it was moved here from a place that is not saved"
	}
	return ""
}

func (r *restoration) isEmpty() bool { return len(r.write)+len(r.dirs)+len(r.remove) == 0 }

// lines lists what will be restored and deleted. A directory that goes whole is one line.
func (r *restoration) lines() (restored, deleted []string) {
	comesBack := map[string]bool{}
	for _, e := range r.dirs {
		comesBack[e.Path] = true
		if len(below(r.Save.Entries, e.Path)) == 0 || find(r.now, e.Path).Stamp.Exists() {
			restored = append(restored, escape.Text(e.Path)+"/")
		}
	}
	for _, e := range r.write {
		restored, comesBack[e.Path] = append(restored, escape.Text(e.Path)), true
	}
	goesWhole := map[string]bool{}
	for _, e := range r.remove {
		inside := below(r.now, e.Path)
		if goesWhole[path.Dir(e.Path)] || len(inside) > maxNamed {
			goesWhole[e.Path] = true
		}
		switch {
		case goesWhole[path.Dir(e.Path)]:
		case goesWhole[e.Path]:
			deleted = append(deleted, escape.Text(e.Path)+"/  (and the "+strconv.Itoa(len(inside))+" things in it)")
		case comesBack[e.Path] || len(inside) > 0:
		case e.Stamp.IsDir():
			deleted = append(deleted, escape.Text(e.Path)+"/")
		default:
			deleted = append(deleted, escape.Text(e.Path))
		}
	}
	slices.Sort(restored)
	return restored, deleted
}
