// Package risk decides which changes to a project need the user's consent, because the host may act on them unasked.
// Paths are relative to the top of the project and use slashes.
package risk

import (
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/policy/subpath"
)

// Kind is what is at a path.
type Kind int

// The kinds.
const (
	Absent Kind = iota
	File
	Symlink
	Gitlink
)

// Change is what happens to one path. A rename is a deletion and an addition.
type Change struct {
	Path     string
	Old, New Kind
	Target   string // of a new symlink
	Ignored  bool   // the user's rules ignore the path

	OldContent, NewContent Content // of a file
	Executable             bool    // the new file is
	Uncommitted            bool    // no commit holds the change, so a tool's cache is not news
}

// Project is what surrounds the changes.
type Project struct {
	Named []string          // paths that the user's git config runs or includes
	Links map[string]string // the target of each symlink, before the changes
}

// Finding is a change that asks.
type Finding struct {
	Path string
	Whys []string
}

// Reasons, besides those that only the table has.
const (
	WhySymlink    = "symlink that leaves the project"
	WhyNamed      = "your git config runs or includes it"
	WhyDotPath    = "a dot-path that is not known to be harmless"
	WhyAttributes = "chooses the filters and drivers that git runs"
	WhyGitlink    = "a new submodule"
	WhyIgnored    = "your git ignores this path"
	WhyHead       = "can make its directory a git repository, with a config of its own"
	WhyVersion    = "chooses the tools that a shell or an editor starts"
	WhyTasks      = "a task runner's file, which shells and editors evaluate"
	WhyEditorCode = "code that editors run on opening the project"
)

// Check returns the changes that ask, in their order.
func Check(changes []Change, project Project) []Finding {
	after := map[string]string{}
	maps.Copy(after, project.Links)
	for _, c := range changes {
		delete(after, c.Path)
		if c.New == Symlink {
			after[c.Path] = c.Target
		}
	}
	reached := append(reach(project.Links), reach(after)...)
	named := make([]string, len(project.Named))
	for i, name := range project.Named {
		named[i] = fold(name)
	}
	var findings []Finding
	for _, c := range changes {
		if whys := c.whys(named, reached); len(whys) > 0 {
			findings = append(findings, Finding{c.Path, whys})
		}
	}
	return findings
}

func (c Change) whys(named []string, reached []destination) []string {
	name := fold(c.Path)
	isOrWasLink := c.Old == Symlink || c.New == Symlink
	if c.Uncommitted && InCache(c.Path) && WhyLeft(c.Path, isOrWasLink) == "" && c.New != Symlink {
		return nil
	}
	var whys []string
	add := func(applies bool, why string) {
		if applies && why != "" {
			whys = append(whys, why)
		}
	}
	add(true, Listed(name, isOrWasLink))
	add(c.New == Symlink && Escapes(name, fold(c.Target)), WhySymlink)
	add(slices.ContainsFunc(named, func(other string) bool { return overlaps(name, other) }), WhyNamed)
	if i := slices.IndexFunc(reached, func(d destination) bool { return d.covers(name) }); i >= 0 {
		add(true, "reached through the symlink "+reached[i].link)
	}
	add(c.New == Gitlink && c.Old != Gitlink, WhyGitlink)
	add(c.Old == Absent && c.Ignored, WhyIgnored)
	add(c.New != Absent && path.Base(name) == "head" && c.looksLikeHead(), WhyHead)
	add(len(whys) == 0 && isUnknownDotPath(name, isOrWasLink), WhyDotPath)
	add(c.New == File, c.whyUnshown(name))
	if c.New == Absent && len(whys) > 0 {
		whys[0] = "deleted: " + whys[0]
	}
	return whys
}

// looksLikeHead is false for a link that only happens to have the name, such as that of the program head.
func (c Change) looksLikeHead() bool {
	return c.New != Symlink || path.Base(c.Path) == "HEAD" || strings.HasPrefix(c.Target, "refs/")
}

// overlaps reports whether one of two paths is the other or lies below it.
func overlaps(a, b string) bool { return subpath.Within(a, b) || subpath.Within(b, a) }
