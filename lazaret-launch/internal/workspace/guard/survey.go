package guard

import (
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/guard/inuse"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/policy/protect"
)

// survey is the walk before a launch. It reads directories, and looks at no file but those with a telling name.
type survey struct {
	*view
	planner *planner
	masks   []string

	visitors
	databases map[string]bool
	links     map[[2]uint64]linked // by device and inode
}

// survey notes what the exit scan compares with, and finds repositories, sockets and open databases.
func (p *planner) survey(v *view) (err error) {
	if v.Owner, err = ownerOf(v.Source); err != nil {
		return err
	}
	s := &survey{view: v, planner: p, databases: map[string]bool{}, links: map[[2]uint64]linked{}}
	v.IsUsers = v.IsVolume && !p.isProfiles(v)
	if v.isProject {
		s.masks = protect.With(protect.Mask)
	}
	var deadline time.Time
	if v.ReadOnly {
		deadline = time.Now().Add(readOnlySurveyTime)
	}
	missed := walk(v.dir, deadline, s.visit)
	missed = slices.DeleteFunc(missed, func(f finding) bool {
		return v.ReadOnly && f.what == filetree.ErrClosed.Error()
	})
	switch {
	case len(missed) > 0 && !deadline.IsZero():
		p.result.Notes = append(p.result.Notes, fmt.Sprintf("warning: %s was not searched whole for git configs (%s), "+
			"so the sandbox may see credentials in them; mount a narrower directory", v.Source, missed[0].what))
	case len(missed) > 0:
		return fail.New(fmt.Sprintf("cannot look for repositories in %s: %s",
			escape.Quote(v.hostPath(missed[0].path)), missed[0].what), "remove that directory, or use --branch")
	case v.isProject && slices.Contains(v.gitDirs, "."):
		return fail.New(v.Source+" is a bare repository, whose hooks the sandbox could write",
			"launch from a clone of it")
	}
	slices.Sort(v.gitDirs)
	slices.Sort(v.pointers)
	p.protectDatabases(v, s.databases)
	return p.closeWaysOut(s)
}

func (s *survey) visit(d directory) (below []string) {
	isGitDir := d.isGitDir && (d.Path != "." || !d.Has(".git"))
	if isGitDir {
		s.locked(func() { s.gitDirs = append(s.gitDirs, d.Path) })
	}
	var stat unix.Stat_t
	if !s.ReadOnly && unix.Fstat(d.FD, &stat) == nil && !s.Owner.Owns(&stat) {
		s.locked(func() { s.Others = append(s.Others, d.Path) })
	}
	for _, entry := range d.Entries {
		name := d.Join(entry.Name())
		_, isMountedOver := s.mounts[name]
		switch {
		case isMountedOver || slices.Contains(s.masks, name) && entry.IsDir():
		case entry.Type() == fs.ModeSocket:
			s.locked(func() { s.sockets = append(s.sockets, name) })
		case entry.IsDir():
			isBulk := isGitDir && slices.Contains([]string{"objects", "refs", "logs", "lfs"}, entry.Name())
			if !isBulk || s.IsUsers && !s.ReadOnly { // a local clone's objects are hard links to those of its origin
				below = append(below, entry.Name())
			}
		case isDotGit(entry.Name()):
			s.locked(func() { s.pointers = append(s.pointers, name) })
		case !s.ReadOnly:
			s.noteFile(d, name, entry, d.inGitDir || isGitDir)
		}
	}
	return below
}

func (s *survey) noteFile(d directory, name string, entry fs.DirEntry, inGitDir bool) {
	isLink := entry.Type() == fs.ModeSymlink
	if isLink && inGitDir {
		sum := linkFingerprint(d.Readlink(entry.Name()))
		s.locked(func() { s.Known[name] = sum })
	}
	escapes := isLink && protect.Escapes(name, d.Readlink(entry.Name()))
	if s.IsUsers && entry.Type().IsRegular() {
		s.noteLinks(d, entry.Name())
	}
	if (s.isProject || s.IsUsers) && (escapes || !inGitDir && needsFingerprint(name, isLink)) {
		sum := ledger.Fingerprint(s.dir, name)
		s.locked(func() { s.Watched[name] = sum })
	}
	if database := inuse.Database(s.dir, name); database != "" {
		s.locked(func() { s.databases[database] = true })
	}
}

func linkFingerprint(target string) string { return "link to " + target }
