package guard

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
	"lazaret/policy/risk"
)

// maxPerDotDirectory is how many files of one unknown dot-directory are listed before the directory stands for them.
const maxPerDotDirectory = 3

// needsFingerprint picks the risky files that a launch reads. An unknown dot-directory may hold any number of files,
// so those are judged by their times.
func needsFingerprint(name string, isLink bool) bool {
	why := risk.WhyLeft(name, isLink)
	return why != "" && (why != risk.WhyDotPath || risk.DotDirectory(name) == "")
}

func (s *scan) isNewer(stat *unix.Stat_t) bool {
	changed := time.Unix(stat.Ctim.Unix())
	if stat.Ctim.Nsec == 0 { // this file system counts in steps of up to two seconds
		changed = changed.Add(2 * time.Second)
	}
	return changed.After(s.since)
}

// whyWatched says why a change to a file deserves a look, or returns "".
func (s *scan) whyWatched(d directory, name string, isLink bool) string {
	why := risk.WhyLeft(name, isLink)
	listed := strings.TrimPrefix(why, risk.WhyDotPath)
	if isLink {
		target := d.Readlink(path.Base(name))
		if virtualenv, ok := protect.IsInterpreterLink(name, target); ok && s.Watched[name] == "" {
			if _, err := s.dir.Lstat(virtualenv + "/pyvenv.cfg"); err == nil {
				return why
			}
		}
		if risk.Escapes(name, target) {
			return cmp.Or(listed, risk.WhySymlink)
		}
	}
	switch {
	case s.Watched[name] != "":
		return cmp.Or(why, risk.WhyNamed)
	case d.isGitDir || d.inGitDir: // disarming sees to what git would run
		return ""
	}
	return why
}

func (s *scan) reportIfRisky(d directory, name string, isLink bool) {
	why := s.whyWatched(d, name, isLink)
	if why == "" || slices.Contains(s.Scripts, name) {
		return
	}
	was := s.Watched[name]
	if was == "" && why == risk.WhyDotPath {
		var stat unix.Stat_t
		err := unix.Fstatat(d.FD, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW)
		isReplaced := s.Protected[name] != "" && s.Protected[name] != hostiledir.Absent // which is reported as such
		if err == nil && !isReplaced && s.isNewer(&stat) {
			s.report(name, newDotPath)
		}
		return
	}
	switch was {
	case "":
		s.report(name, "new: "+why)
	case ledger.Fingerprint(s.dir, name):
	default:
		s.report(name, "changed: "+why)
	}
}

const newDotPath = "new or changed: " + risk.WhyDotPath

// reportDeleted lists the risky files that are gone: a hook or a setting that is missing may let something else run.
func (s *scan) reportDeleted() {
	for name, was := range s.Watched {
		why := risk.WhyLeft(name, false)
		if _, err := s.dir.Lstat(name); isMissing(err) && was != hostiledir.Absent && why != "" {
			s.report(name, "deleted: "+why)
		}
	}
}

// byDotDirectory puts one finding in the place of the many that an unknown dot-directory has.
func byDotDirectory(findings []finding) []finding {
	counts := map[string]int{}
	for _, f := range findings {
		if dir := risk.DotDirectory(f.path); dir != "" && f.what == newDotPath {
			counts[dir]++
		}
	}
	findings = slices.DeleteFunc(findings, func(f finding) bool {
		return f.what == newDotPath && counts[risk.DotDirectory(f.path)] > maxPerDotDirectory
	})
	for dir, count := range counts {
		if count > maxPerDotDirectory {
			findings = append(findings, finding{dir, fmt.Sprintf("%d files, %s", count, newDotPath)})
		}
	}
	return findings
}
