package guard

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
)

// linked is a file of a volume that has several names.
type linked struct {
	names []string // in the volume
	total int
}

// noteLinks is for volumes. The project's hard links are found by the listing for undo, which looks at each file
// anyway.
func (s *survey) noteLinks(d directory, base string) {
	var stat unix.Stat_t
	if unix.Fstatat(d.FD, base, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Nlink < 2 {
		return
	}
	s.locked(func() {
		file := [2]uint64{stat.Dev, stat.Ino}
		s.links[file] = linked{append(s.links[file].names, d.Join(base)), int(stat.Nlink)}
	})
}

// closeWaysOut covers each socket, through which the sandbox would reach a server of the host's, and protects each
// file that has a name outside the volume.
func (p *planner) closeWaysOut(s *survey) error {
	for _, name := range s.sockets {
		s.mounts[name] = max(s.mounts[name], hidden)
	}
	if s.isProject {
		p.result.Sockets = s.sockets
	} else if len(s.sockets) > 0 {
		p.note(s.view, "these sockets are covered, unless you make one a volume by itself", s.sockets)
	}
	var leaving []string
	for _, file := range s.links {
		if len(file.names) < file.total {
			leaving = append(leaving, file.names...)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	fewer := fold(leaving)
	if slices.Contains(fewer, ".") {
		return fail.New(
			fmt.Sprintf("%d files in %s are hard links, by which the sandbox could change files outside it",
				len(leaving), s.Source),
			`give the volume mode = "ro", or mount a copy of it`)
	}
	p.note(s.view, "these are, or hold, hard links to files outside the volume, so they are read-only; "+
		"a copy, or `git clone --no-hardlinks`, has none", fewer)
	for _, name := range fewer {
		p.treat(s.hostPath(name), readOnly)
	}
	return nil
}

// fold puts directories in the place of names, from the deepest up, until there are few enough to mount.
func fold(names []string) []string {
	names = slices.Clone(names)
	for len(names) > maxLinked {
		deepest := depth(deepestFirst(names)[0])
		for i, name := range names {
			if depth(name) == deepest {
				names[i] = path.Dir(name)
			}
		}
		names = slices.Compact(deepestFirst(names))
	}
	return names
}

// note tells the user of some names in a view.
func (p *planner) note(v *view, what string, names []string) {
	var shown []string
	for _, name := range slices.Sorted(slices.Values(names))[:min(len(names), maxListed)] {
		if !v.isProject {
			name = v.hostPath(name)
		}
		shown = append(shown, escape.Text(name))
	}
	if more := len(names) - maxListed; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	p.result.Notes = append(p.result.Notes, what+": "+strings.Join(shown, ", "))
}
