package guard

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
)

// survey is the walk before a launch. It reads directories, and looks at no file but those with a telling name.
type survey struct {
	*view
	planner *planner
	masks   []string

	mu        sync.Mutex
	toHide    []string // host paths
	databases map[string]bool
}

// survey notes what the exit scan compares with, and finds repositories, secrets and open databases.
func (p *planner) survey(v *view) (err error) {
	if v.Owner, err = ownerOf(v.Source); err != nil {
		return err
	}
	s := &survey{view: v, planner: p, databases: map[string]bool{}}
	if v.isProject {
		s.masks = protect.With(protect.Mask)
	}
	var deadline time.Time
	mayHoldHidden := !p.Hide.Empty() && (protect.Within(p.Project, v.Source) || protect.Within(v.Source, p.Project))
	if v.ReadOnly && !mayHoldHidden {
		deadline = time.Now().Add(readOnlySurveyTime)
	}
	if name, ok := relative(p.Project, v.Source); ok && name != "." && p.Hide.Covers(name, true) {
		return fail.New("the volume "+v.Source+" would show what `hide` hides", "drop the volume, or the pattern")
	}
	missed := walk(v.dir, deadline, s.visit)
	missed = slices.DeleteFunc(missed, func(f finding) bool { return v.ReadOnly && f.what == closed })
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
	for _, path := range s.toHide {
		p.hide(path)
	}
	p.protectDatabases(v, s.databases)
	return nil
}

func (s *survey) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *survey) visit(d directory) (below []string) {
	isGitDir := d.isGitDir && (d.path != "." || !d.has(".git"))
	if isGitDir {
		s.locked(func() { s.gitDirs = append(s.gitDirs, d.path) })
	}
	var stat unix.Stat_t
	if !s.ReadOnly && unix.Fstat(d.fd, &stat) == nil && !s.Owner.owns(&stat) {
		s.locked(func() { s.Others = append(s.Others, d.path) })
	}
	for _, entry := range d.entries {
		name := d.join(entry.Name())
		_, isMountedOver := s.mounts[name]
		switch {
		case isMountedOver || slices.Contains(s.masks, name) && entry.IsDir():
		case !d.inGitDir && s.hides(name, entry):
			s.locked(func() { s.toHide = append(s.toHide, s.hostPath(name)) })
		case entry.IsDir():
			if !isGitDir || !slices.Contains([]string{"objects", "refs", "logs", "lfs"}, entry.Name()) {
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

func (s *survey) hides(name string, entry fs.DirEntry) bool {
	if s.planner.Hide.Empty() {
		return false
	}
	inProject := true
	if !s.isProject {
		name, inProject = relative(s.planner.Project, s.hostPath(name))
	}
	return inProject && name != "." && isHidden(s.planner.Hide, name, entry)
}

func (s *survey) noteFile(d directory, name string, entry fs.DirEntry, inGitDir bool) {
	isLink := entry.Type() == fs.ModeSymlink
	if isLink && inGitDir {
		sum := linkFingerprint(d.readLink(entry.Name()))
		s.locked(func() { s.Known[name] = sum })
	}
	escapes := isLink && protect.Escapes(name, d.readLink(entry.Name()))
	if s.isProject && (escapes || !inGitDir && needsFingerprint(name, isLink)) {
		sum := fingerprint(s.dir, name)
		s.locked(func() { s.Watched[name] = sum })
	}
	if s.isProject && looksSecret(s.dir, name, entry) {
		s.locked(func() { s.planner.result.Secrets = append(s.planner.result.Secrets, name) })
	}
	if database := openDatabase(s.dir, d, entry.Name()); database != "" {
		s.locked(func() { s.databases[database] = true })
	}
}

func linkFingerprint(target string) string { return "link to " + target }

// fingerprint stands for what is at name. A file that git only wrote again, as on a stash and its pop, keeps it.
func fingerprint(dir hostiledir.Dir, name string) string {
	if target, err := dir.Readlink(name); err == nil {
		content, _ := dir.Read(name, maxRead) // nothing, if it leads out of the project
		return fmt.Sprintf("link %x", sha256.Sum256([]byte(target+"\x00"+content)))
	}
	info, err := dir.Lstat(name)
	if err != nil {
		return hostiledir.Absent
	}
	if content, err := dir.Read(name, maxRead); err == nil {
		return fmt.Sprintf("%t %x", info.Mode()&0o111 != 0, sha256.Sum256([]byte(content)))
	}
	return fmt.Sprint(info.Size(), hostiledir.Changed(info).UnixNano())
}
