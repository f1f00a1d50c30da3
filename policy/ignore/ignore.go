// Package ignore applies rules in the form of .gitignore. With it, git need not be run on rules that a sandbox wrote,
// and the rules of one moment can be applied later. Paths are relative to the top and use slashes.
package ignore

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// File is the name of the files that hold a directory's rules.
const File = ".gitignore"

// Rules is a list in which the last match decides. The zero value ignores nothing.
type Rules []rule

type rule struct {
	dir      string   // where it applies, with a closing slash; "" for the top
	pattern  string   // as written, less the marks that the fields below stand for
	globs    []string // for path.Match, one for each element
	negated  bool
	dirsOnly bool
	anchored bool // it matches from dir down, not a name at any depth
}

// Parse reads rules that apply from the top.
func Parse(text string) Rules { return Rules{}.With(".", text) }

// With returns r followed by the rules of the directory dir. Add a directory's after its parent's.
func (r Rules) With(dir, text string) Rules {
	r = slices.Clip(r)
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if parsed, ok := parseLine(line); ok {
			if dir != "." {
				parsed.dir = dir + "/"
			}
			r = append(r, parsed)
		}
	}
	return r
}

// WithFiles returns r followed by the rules of several directories, given as their text by directory.
func (r Rules) WithFiles(texts map[string]string) Rules {
	r = r.With(".", texts["."])
	for _, dir := range slices.Sorted(maps.Keys(texts)) {
		if dir != "." {
			r = r.With(dir, texts[dir])
		}
	}
	return r
}

func parseLine(line string) (rule, bool) {
	line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	if strings.HasPrefix(line, "#") {
		return rule{}, false
	}
	var r rule
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.dirsOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	r.pattern = strings.TrimPrefix(line, "/")
	r.globs = strings.Split(goSyntax.Replace(r.pattern), "/")
	if last := len(r.globs) - 1; r.anchored && r.globs[last] == "**" {
		r.globs = append(r.globs[:last], "*", "**") // everything inside, but not the directory itself
	}
	return r, r.pattern != ""
}

// goSyntax rewrites the bracket expressions that path.Match spells differently.
var goSyntax = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^",
	"[:alnum:]", "a-zA-Z0-9", "[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z",
	"[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t", "[:blank:]", " \t", "[-", `[\-`, "-]", `\-]`)

// Match says what the last rule that matches name itself decides, and whether any matches.
func (r Rules) Match(name string, isDir bool) (ignored, matched bool) {
	base := path.Base(name)
	for i := len(r) - 1; i >= 0; i-- {
		if r[i].matches(name, base, isDir) {
			return !r[i].negated, true
		}
	}
	return false, false
}

// Ignores reports whether name, or a directory above it, is ignored.
func (r Rules) Ignores(name string, isDir bool) bool {
	if dir := path.Dir(name); dir != "." && r.Ignores(dir, true) {
		return true
	}
	ignored, _ := r.Match(name, isDir)
	return ignored
}

// Selects applies the rules to a file as a sparse checkout does: the match that is nearest to it decides.
func (r Rules) Selects(name string) bool {
	for isDir := false; name != "."; name, isDir = path.Dir(name), true {
		if selected, matched := r.Match(name, isDir); matched {
			return selected
		}
	}
	return false
}

func (r *rule) matches(name, base string, isDir bool) bool {
	below, inside := strings.CutPrefix(name, r.dir)
	switch {
	case !inside || r.dirsOnly && !isDir:
		return false
	case r.anchored:
		return matchElements(r.globs, strings.Split(below, "/"))
	}
	return matchName(r.globs[0], base)
}

func matchName(glob, name string) bool {
	matched, _ := path.Match(glob, name) // as in git, a malformed pattern matches nothing
	return matched
}

// matchElements goes back only to the latest "**", so no pattern can make it slow.
func matchElements(globs, elements []string) bool {
	next, afterStars, retry := 0, -1, 0
	for at := 0; at < len(elements); {
		switch {
		case next < len(globs) && globs[next] == "**":
			next++
			afterStars, retry = next, at
		case next < len(globs) && matchName(globs[next], elements[at]):
			next++
			at++
		case afterStars >= 0:
			retry++
			next, at = afterStars, retry
		default:
			return false
		}
	}
	return !slices.ContainsFunc(globs[next:], func(glob string) bool { return glob != "**" })
}

// String writes the rules as one file that git reads from the top.
func (r Rules) String() string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, "\n", "?")
	var text strings.Builder
	for _, one := range r {
		if one.negated {
			text.WriteString("!")
		}
		text.WriteString("/" + literal.Replace(one.dir))
		if !one.anchored {
			text.WriteString("**/")
		}
		text.WriteString(one.pattern)
		if one.dirsOnly {
			text.WriteString("/")
		}
		text.WriteString("\n")
	}
	return text.String()
}
