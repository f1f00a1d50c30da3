package guard

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/origin"
	"lazaret/policy/protect"
	"lazaret/policy/subpath"
)

// scan is the exit scan of one tree.
type scan struct {
	*Guard
	*ledger.Tree
	dir             hostiledir.Dir
	top             string // where the tree is now
	since, deadline time.Time

	visitors
	pass      int
	suspects  suspects // of this pass
	changed   bool
	reclaimed int
	findings  []finding
	disarmed  []finding
	unchecked []finding
	movedTo   map[string]bool // the base names that symlinks were given
}

// suspects is what one walk found that could lead git to the sandbox's work.
type suspects struct {
	gitDirs  map[string]bool // true if new, false if the user's own and writable
	pointers []string        // new .git files and symlinks
	gitLinks []string        // new symlinks in git directories
	made     []string        // the identities of the new git directories and pointers
}

// run scans and disarms until a pass finds nothing to move: each move changes where other paths lead.
func (s *scan) run() {
	s.movedTo = map[string]bool{}
	for name, why := range s.Disarmed {
		s.disarmed = append(s.disarmed, finding{name, why})
	}
	s.Disarmed = nil
	for s.pass = 0; s.pass < maxPasses; s.pass++ {
		s.suspects, s.unchecked = suspects{gitDirs: map[string]bool{}}, nil
		missed := walk(s.dir, s.deadline, s.visit)
		s.unchecked = append(s.unchecked, missed...)
		if s.pass == 0 {
			s.markMade()
			s.reportDeleted()
		}
		before := len(s.disarmed)
		s.disarm()
		if len(s.disarmed) == before || time.Now().After(s.deadline) && len(s.unchecked) > 0 {
			return
		}
	}
	s.unchecked = append(s.unchecked, finding{".", "something is still making repositories here"})
}

func (s *scan) markMade() {
	for _, identity := range s.suspects.made {
		if err := origin.Put(s.StateDir, identity, s.top); err != nil {
			s.findings = append(s.findings, finding{".", "cannot note which repositories are new: " + cause(err)})
			return
		}
	}
}

func (s *scan) report(name, what string) {
	s.locked(func() { s.findings = append(s.findings, finding{name, what}) })
}

func (s *scan) visit(d directory) (below []string) {
	// Git looks at a .git first, so the top cannot pass for a bare repository while the sandbox cannot spoil that.
	if d.isGitDir && (d.Path != "." || s.Protected[".git"] == "") {
		s.addGitDir(d)
	}
	inGitDir := d.inGitDir || s.Shared["."] != ""
	if d.Path == "." && s.pass == 0 {
		s.checkOwnerAndMode(d, ".")
	}
	for _, entry := range d.Entries {
		name := d.Join(entry.Name())
		was, isProtected := s.Protected[name]
		if isProtected && was == hostiledir.IdentityAt(d.FD, entry.Name()) {
			continue
		}
		if s.pass == 0 {
			s.checkOwnerAndMode(d, entry.Name())
			if isProtected && protect.Why(name) == "" && !isDotGit(entry.Name()) && was != hostiledir.Absent {
				s.report(name, "replaced on the host, which ended its protection")
			}
		}
		switch isLink := entry.Type() == fs.ModeSymlink; {
		case entry.IsDir():
			below = append(below, entry.Name())
		case isDotGit(entry.Name()):
			s.locked(func() {
				s.suspects.pointers = append(s.suspects.pointers, name)
				s.suspects.made = append(s.suspects.made, hostiledir.IdentityAt(d.FD, entry.Name()))
			})
		case inGitDir && isLink:
			if !s.movedTo[entry.Name()] && s.Known[name] != linkFingerprint(d.Readlink(entry.Name())) {
				s.locked(func() { s.suspects.gitLinks = append(s.suspects.gitLinks, name) })
			}
		case s.pass == 0 && (!s.IsVolume || s.IsUsers):
			s.reportIfRisky(d, name, isLink)
		}
	}
	return below
}

func (s *scan) addGitDir(d directory) {
	identity := hostiledir.IdentityAt(d.FD, ".")
	isNew := s.Shared[d.Path] != identity
	s.locked(func() {
		s.suspects.gitDirs[d.Path] = isNew
		if isNew {
			s.suspects.made = append(s.suspects.made, identity)
		}
	})
}

// checkOwnerAndMode gives a changed file back to the user, and reports it if it is setuid.
func (s *scan) checkOwnerAndMode(d directory, base string) {
	var stat unix.Stat_t
	if unix.Fstatat(d.FD, base, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	if !s.isNewer(&stat) {
		return
	}
	name := d.Join(base)
	// Owners in a volume may be meant: a database there runs under an account of its own.
	isUsers := !s.IsVolume && !subpath.Within(name, s.Others...)
	reclaimed := isUsers && reclaim(s.Owner, d, base, &stat)
	s.locked(func() {
		s.changed = true
		if reclaimed {
			s.reclaimed++
		}
	})
	if stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		s.report(name, protect.WhySetuid)
	}
}
