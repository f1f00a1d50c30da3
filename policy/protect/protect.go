// Package protect is the table of paths in a project that programs on the host act on without being asked.
// Paths are relative to the top of the project and use slashes.
package protect

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// Treatment is what an in-place sandbox does about a path.
type Treatment int

// Mask and ReadOnly apply at the top of the project. Deeper matches are reported.
const (
	Report   Treatment = iota // it stays writable; a change is listed at exit
	ReadOnly                  // read-only if it exists at launch
	Mask                      // an empty directory, whether it exists or not
)

// rule matches a run of path elements, and everything below it.
type rule struct {
	pattern   string // path.Match, element by element, in lower case
	why       string
	treatment Treatment
	topOnly   bool
}

const (
	editor = "editor settings, which can start tasks"
	agent  = "agent settings or hooks"
	mcp    = "MCP servers that agents start"
	shell  = "run by a shell on entering the directory"
	hook   = "git hooks"
	ci     = "run by CI"
	box    = "run when the dev container opens"
	tool   = "names programs that a package manager or build tool runs"
)

// Reasons that do not depend on a path's name.
const (
	WhySetuid  = "setuid or setgid"
	WhySymlink = "symlink that leaves the project"
	WhyNamed   = "your git config runs or includes it"
)

var table = []rule{
	{pattern: ".vscode", why: editor, treatment: Mask},
	{pattern: ".idea", why: editor, treatment: Mask},
	{pattern: "lazaret.toml", why: "Lazaret's configuration", treatment: ReadOnly},

	{pattern: "*.code-workspace", why: editor},
	{pattern: ".zed", why: editor},
	{pattern: ".helix", why: editor},
	{pattern: ".run", why: editor, topOnly: true},
	{pattern: ".exrc", why: editor},
	{pattern: ".nvimrc", why: editor},
	{pattern: ".nvim.lua", why: editor},
	{pattern: ".lazy.lua", why: editor},
	{pattern: ".vimrc", why: editor},
	{pattern: ".dir-locals.el", why: editor},

	{pattern: ".envrc", why: shell},
	{pattern: ".direnv", why: shell},
	{pattern: ".autoenv*", why: shell},
	{pattern: "mise.toml", why: shell},
	{pattern: "mise.*.toml", why: shell},
	{pattern: ".mise*", why: shell},
	{pattern: ".config/mise*", why: shell},

	{pattern: ".mcp.json", why: mcp},
	{pattern: ".cursor/mcp.json", why: mcp},
	{pattern: ".claude/settings*.json", why: agent},
	{pattern: ".claude/hooks", why: agent},
	{pattern: ".claude/commands", why: agent},
	{pattern: ".claude/agents", why: agent},
	{pattern: ".claude/skills", why: agent},
	{pattern: ".codex", why: agent},
	{pattern: ".gemini", why: agent},
	{pattern: ".opencode", why: agent},
	{pattern: "opencode.json*", why: agent},
	{pattern: ".cursor/hooks*", why: agent},
	{pattern: ".github/hooks", why: agent},
	{pattern: ".aider.conf.yml", why: agent},

	{pattern: ".husky", why: hook},
	{pattern: ".githooks", why: hook},
	{pattern: ".git-hooks", why: hook},
	{pattern: ".pre-commit-config.y*ml", why: hook},
	{pattern: "lefthook*.*", why: hook},
	{pattern: ".lefthook*", why: hook},
	{pattern: ".gitmodules", why: "names repositories that git fetches"},
	{pattern: ".lfsconfig", why: "names the server that git-lfs talks to"},

	{pattern: ".devcontainer", why: box},
	{pattern: ".devcontainer.json", why: box},

	{pattern: ".github/workflows", why: ci, topOnly: true},
	{pattern: ".github/actions", why: ci, topOnly: true},
	{pattern: ".forgejo/workflows", why: ci, topOnly: true},
	{pattern: ".gitea/workflows", why: ci, topOnly: true},
	{pattern: ".gitlab-ci.yml", why: ci, topOnly: true},
	{pattern: ".circleci", why: ci, topOnly: true},
	{pattern: ".buildkite", why: ci, topOnly: true},
	{pattern: ".woodpecker*", why: ci, topOnly: true},
	{pattern: ".travis.yml", why: ci, topOnly: true},
	{pattern: ".drone.yml", why: ci, topOnly: true},
	{pattern: "azure-pipelines.yml", why: ci, topOnly: true},
	{pattern: "bitbucket-pipelines.yml", why: ci, topOnly: true},
	{pattern: "jenkinsfile", why: ci, topOnly: true},

	{pattern: ".npmrc", why: tool},
	{pattern: ".yarnrc*", why: tool},
	{pattern: ".pnpmfile.cjs", why: tool},
	{pattern: ".cargo/config*", why: tool},
}

// With returns the names at the top of a project that get treatment, which is Mask or ReadOnly.
func With(treatment Treatment) []string {
	var names []string
	for _, r := range table {
		if r.treatment == treatment {
			names = append(names, r.pattern)
		}
	}
	return names
}

// byInitial lists the rules that can match a name with each first byte. Why is asked about every file of a project.
var byInitial = sync.OnceValue(func() *[256][]rule {
	var index [256][]rule
	for initial := range index {
		for _, r := range table {
			if int(r.pattern[0]) == initial || r.pattern[0] == '*' {
				index[initial] = append(index[initial], r)
			}
		}
	}
	return &index
})

// Why says why a change to the file at name deserves a look, or returns "".
// Installed packages ship such files by the hundred and nothing opens them there, so they do not count.
func Why(name string) string {
	name = strings.ToLower(name) // the file system may fold case
	for rest, top := name, true; rest != ""; top = false {
		element, below, _ := strings.Cut(rest, "/")
		if element == "node_modules" {
			break
		}
		for _, r := range byInitial()[rest[0]] {
			if (top || !r.topOnly) && starts(rest, r.pattern) {
				return r.why
			}
		}
		rest = below
	}
	return ""
}

func starts(name, pattern string) bool {
	want, more, nested := strings.Cut(pattern, "/")
	element, below, _ := strings.Cut(name, "/")
	if suffix, ok := strings.CutPrefix(want, "*"); ok { // path.Match is slow at this
		return strings.HasSuffix(element, suffix)
	}
	matched, _ := path.Match(want, element)
	return matched && (!nested || starts(below, more))
}

// HookRoot widens a hooks directory to what its hooks run: those in .husky/_ only call their namesakes in .husky.
func HookRoot(dir string) string {
	if parent := path.Dir(dir); path.Base(dir) == "_" && parent != "." {
		return parent
	}
	return dir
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

// Within reports whether name is one of dirs or lies below one.
func Within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rest, ok := strings.CutPrefix(name, dir)
		return ok && (rest == "" || rest[0] == '/' || dir == "/")
	})
}

// WhyLink is Why for a symlink, which may also stand in for a directory on the way to such a file, as .claude does.
func WhyLink(name string) string {
	if why := Why(name); why != "" {
		return why
	}
	for _, r := range table {
		if dir, _, nested := strings.Cut(r.pattern, "/"); nested && strings.EqualFold(path.Base(name), dir) {
			return r.why
		}
	}
	return ""
}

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
		whys = append(whys, "your git ignores this path")
	}
	if path.Base(name) == "HEAD" {
		whys = append(whys, "can make its directory a git repository, with a config of its own")
	}
	return slices.DeleteFunc(whys, func(why string) bool { return why == "" })
}
