// Package protect says what a sandbox in place may not change. Package risk says which changes deserve a look.
// Paths are relative to the top of the project and use slashes.
package protect

import (
	"path"
	"slices"

	"lazaret/policy/risk"
	"lazaret/policy/subpath"
)

// Treatment is what an in-place sandbox does about a path.
type Treatment int

// Mask and ReadOnly apply at the top of the project. Deeper matches are reported.
const (
	Report   Treatment = iota // it stays writable; a change is listed at exit
	ReadOnly                  // read-only if it exists at launch
	Mask                      // an empty directory, whether it exists or not
)

// Reasons that do not depend on a path's name.
const (
	WhySetuid  = "setuid or setgid"
	WhySymlink = risk.WhySymlink
	WhyNamed   = risk.WhyNamed
)

// With returns the names at the top of a project that get treatment, which is Mask or ReadOnly.
func With(treatment Treatment) []string {
	return map[Treatment][]string{Mask: {".vscode", ".idea"}, ReadOnly: {"lazaret.toml"}}[treatment]
}

// Why gives the reason that the table of package risk has for a file of the project's own, or "".
func Why(name string) string { return risk.Listed(risk.OutsidePackages(name), false) }

// HookRoot widens a hooks directory to what its hooks run: those in .husky/_ only call their namesakes in .husky.
func HookRoot(dir string) string {
	if parent := path.Dir(dir); path.Base(dir) == "_" && parent != "." {
		return parent
	}
	return dir
}

// Escapes is risk.Escapes.
func Escapes(name, target string) bool { return risk.Escapes(name, target) }

// Within is subpath.Within.
func Within(name string, dirs ...string) bool { return subpath.Within(name, dirs...) }

// WhyLink is Why for a symlink, which may also stand in for a directory on the way to such a file, as .claude does.
func WhyLink(name string) string { return risk.Listed(risk.OutsidePackages(name), true) }

// WhyCommitted gives every reason to look at a file before it is merged. target is "" unless it is a symlink.
// named lists the paths that the user's git config runs or includes.
func WhyCommitted(name, target string, named []string, ignored bool) []string {
	whys := []string{Why(name)}
	if target != "" {
		if whys[0] = WhyLink(name); Escapes(name, target) {
			whys = append(whys, WhySymlink)
		}
	}
	if Within(name, named...) || slices.ContainsFunc(named, func(below string) bool { return Within(below, name) }) {
		whys = append(whys, WhyNamed)
	}
	if ignored {
		whys = append(whys, risk.WhyIgnored)
	}
	if path.Base(name) == "HEAD" {
		whys = append(whys, risk.WhyHead)
	}
	return slices.DeleteFunc(whys, func(why string) bool { return why == "" })
}
