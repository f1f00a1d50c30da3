package guard

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
)

// Report is what the exit scan found.
type Report struct {
	// Untouched says that all of the project but Protection.Fixed was looked at, and is as it was at the launch.
	Untouched bool
	Lines     []string // for the user
}

type finding struct{ path, what string }

func (s *scan) describe(r *Report) {
	if s.IsVolume {
		for _, findings := range [][]finding{s.findings, s.disarmed} {
			for i := range findings {
				findings[i].path = filepath.Join(s.top, findings[i].path)
			}
		}
	} else {
		r.Untouched = !s.changed && len(s.unchecked) == 0
	}
	r.add("these changed while the sandbox ran, and your machine may act on them unasked; look before you go on:",
		byDotDirectory(s.findings))
	r.add("what could make your git run the sandbox's commands was disarmed; to undo that, rename each *"+
		disarmedSuffix+" back:", s.disarmed)
	if s.reclaimed > 0 {
		r.Lines = append(r.Lines,
			fmt.Sprintf("files that the sandbox had given to other users are yours again (%d)", s.reclaimed))
	}
	r.addUnfinished(s.top, s.unchecked)
}

func (r *Report) addUnfinished(top string, unchecked []finding) {
	const maxShown = 120
	for i, f := range unchecked {
		if len(f.path) > maxShown {
			unchecked[i].path = f.path[:maxShown] + "..."
		}
	}
	r.add("WARNING: the check of "+escape.Text(top)+" is NOT FINISHED, so git may run the sandbox's commands there. "+
		"The next lazaret-launch command tries again; to end that, remove what is listed:", unchecked)
}

// add lists one finding of each kind before a second of any, so that a flood of one kind hides no other.
func (r *Report) add(heading string, findings []finding) {
	if len(findings) == 0 {
		return
	}
	slices.SortFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(depth(a.path), depth(b.path)), cmp.Compare(a.path, b.path))
	})
	findings = slices.Compact(findings)
	var firsts, rest []finding
	seen := map[string]bool{}
	for _, f := range findings {
		if seen[f.what] {
			rest = append(rest, f)
		} else {
			firsts = append(firsts, f)
		}
		seen[f.what] = true
	}
	shown := append(firsts, rest...)[:min(len(findings), maxListed)]
	slices.SortFunc(shown, func(a, b finding) int { return cmp.Compare(a.path, b.path) })
	for _, f := range shown {
		heading += "\n" + escape.Text(f.path) + "  (" + escape.Text(f.what) + ")"
	}
	if more := len(findings) - len(shown); more > 0 {
		heading += fmt.Sprintf("\nand %d more", more)
	}
	r.Lines = append(r.Lines, heading)
}

func depth(name string) int { return strings.Count(name, "/") }
