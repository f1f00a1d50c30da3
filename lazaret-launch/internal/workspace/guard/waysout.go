package guard

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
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
func (p *planner) closeWaysOut(s *survey) {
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
	switch {
	case len(leaving) > maxLinked: // as in a package manager's store, which is there to be linked to
		p.note(s.view, "warning: by writing these hard links, the sandbox changes files outside the volume", leaving)
	case len(leaving) > 0:
		p.note(s.view, "these are hard links to files outside the volume, so they are read-only", leaving)
		for _, name := range leaving {
			p.treat(s.hostPath(name), readOnly)
		}
	}
}

func (p *planner) note(v *view, what string, names []string) {
	var shown []string
	for _, name := range slices.Sorted(slices.Values(names))[:min(len(names), maxListed)] {
		shown = append(shown, escape.Text(v.hostPath(name)))
	}
	if more := len(names) - maxListed; more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	p.result.Notes = append(p.result.Notes, what+": "+strings.Join(shown, ", "))
}
