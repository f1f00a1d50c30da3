package risk

import (
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/policy/subpath"
)

// maxLinks bounds the symlinks on the way to one path, as the kernel does.
const maxLinks = 40

// destination is where a risky symlink leads. A change there is a change to what the host finds under the link's name.
type destination struct {
	link   string
	end    string   // folded; "." for the top, "" outside the project
	passed []string // folded: each place on the way, which could be made a symlink
}

func (d destination) covers(name string) bool {
	return d.holds(name) || slices.Contains(d.passed, name)
}

func (d destination) holds(name string) bool {
	return d.end == "." || d.end != "" && subpath.Within(name, d.end)
}

// reach follows each symlink that has a risky name, and each that lies where such a one leads.
func reach(links map[string]string) []destination {
	folded := make(map[string]string, len(links))
	for name, target := range links {
		folded[fold(name)] = fold(target)
	}
	var found []destination
	var rest []string
	for _, link := range slices.Sorted(maps.Keys(links)) {
		if name := fold(link); Listed(name, true) != "" || isUnknownDotPath(name, true) && !isPackageLink(name) {
			found = append(found, follow(link, name, folded))
		} else {
			rest = append(rest, name)
		}
	}
	for i := 0; i < len(found); i++ {
		rest = slices.DeleteFunc(rest, func(name string) bool {
			inside := found[i].holds(name)
			if inside {
				found = append(found, follow(found[i].link, name, folded))
			}
			return inside
		})
	}
	return found
}

// isPackageLink picks what a package manager makes for a workspace's own programs. They are ordinary source.
func isPackageLink(name string) bool { return strings.Contains("/"+name, "/node_modules/") }

// follow resolves name by the text of the links alone.
func follow(link, name string, links map[string]string) destination {
	d := destination{link: link}
	at, rest := path.Dir(name), []string{path.Base(name)}
	for followed := 0; len(rest) > 0; {
		at, rest = path.Join(at, rest[0]), rest[1:]
		if at == ".." {
			return d
		}
		if at != name {
			d.passed = append(d.passed, at)
		}
		target, isLink := links[at]
		if !isLink {
			continue
		}
		if followed++; followed > maxLinks || path.IsAbs(target) {
			return d
		}
		at, rest = path.Dir(at), append(strings.Split(target, "/"), rest...)
	}
	d.end = at
	return d
}

// Escapes reports whether a symlink at name, judged by its text, leads out of the project or into a git directory.
// A ".." that follows a name counts, since that name may itself be a symlink.
func Escapes(name, target string) bool {
	depth, descended := strings.Count(name, "/"), false
	for element := range strings.SplitSeq(target, "/") {
		switch {
		case element == "..":
			if depth--; depth < 0 || descended {
				return true
			}
		case strings.EqualFold(element, ".git"):
			return true
		case element != "" && element != ".":
			descended = true
		}
	}
	return path.IsAbs(target)
}
