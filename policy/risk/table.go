package risk

import (
	"path"
	"strings"
	"sync"
)

// group gives one reason for several patterns. Each is for path.Match, element by element, in lower case.
type group struct {
	why      string
	where    where
	patterns string
}

// where says which elements of a path a pattern is tried on. A match covers everything below it.
type where int

const (
	anywhere where = iota
	atTop
	atEnd
)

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

// table is the one list of names that the host acts on. A dot-path asks even if it is not here.
var table = []group{
	{WhyAttributes, atEnd, ".gitattributes"},
	{WhyVersion, atEnd, `rust-toolchain rust-toolchain.toml global.json devbox.json devenv.nix devenv.yaml flake.nix
		flake.lock shell.nix default.nix aqua.yaml aqua.yml pixi.toml pkgx.yaml pkgx.yml mise.lock rtx.toml bunfig.toml
		gradle-wrapper.* maven-wrapper.* gradlew mvnw`},
	{WhyVersion, atTop, "mise mise-tasks"},
	{WhyTasks, atEnd, `makefile gnumakefile makefile.toml justfile *.just taskfile.y*ml taskfile.dist.y*ml rakefile
		rakefile.rb gulpfile.* gruntfile.* jakefile jakefile.js noxfile.py dodo.py magefile.go`},
	{WhyEditorCode, atEnd, `eslint.config.* prettier.config.* stylelint.config.* rust-analyzer.toml rust-project.json
		*.sublime-project`},
	{"Lazaret's configuration", anywhere, "lazaret.toml"},
	{editor, anywhere, `.vscode .idea *.code-workspace .zed .helix .exrc .nvimrc .nvim.lua .lazy.lua .vimrc
		.dir-locals.el`},
	{editor, atTop, ".run"},
	{shell, anywhere, ".envrc .direnv .autoenv* mise.toml mise.*.toml .mise* .config/mise*"},
	{mcp, anywhere, ".mcp.json .cursor/mcp.json"},
	{agent, anywhere, `.claude/settings*.json .claude/hooks .claude/commands .claude/agents .claude/skills .codex
		.gemini .opencode opencode.json* .cursor/hooks* .github/hooks .aider.conf.yml`},
	{hook, anywhere, ".husky .githooks .git-hooks .pre-commit-config.y*ml lefthook*.* .lefthook*"},
	{"names repositories that git fetches", anywhere, ".gitmodules"},
	{"names the server that git-lfs talks to", anywhere, ".lfsconfig"},
	{box, anywhere, ".devcontainer .devcontainer.json"},
	{ci, atTop, `.github/workflows .github/actions .forgejo/workflows .gitea/workflows .gitlab-ci.yml .circleci
		.buildkite .woodpecker* .travis.yml .drone.yml azure-pipelines.yml bitbucket-pipelines.yml jenkinsfile`},
	{tool, anywhere, ".npmrc .yarnrc* .pnpmfile.cjs .cargo/config*"},
}

// rule is one pattern of a group.
type rule struct {
	*group
	pattern string
}

// byInitial lists the rules that can match a name with each first byte. The exit scan asks about every file.
var byInitial = sync.OnceValue(func() *[256][]rule {
	var index [256][]rule
	for i := range table {
		for pattern := range strings.FieldsSeq(table[i].patterns) {
			for initial := range index {
				if int(pattern[0]) == initial || pattern[0] == '*' {
					index[initial] = append(index[initial], rule{&table[i], pattern})
				}
			}
		}
	}
	return &index
})

// Listed gives the reason that the table has for a name, or "".
// A symlink may also stand in for a directory on the way to a listed file, as .claude does.
func Listed(name string, isLink bool) string {
	name = fold(name)
	for rest := name; rest != ""; {
		_, below, _ := strings.Cut(rest, "/")
		for _, r := range byInitial()[rest[0]] {
			applies := r.where == anywhere || r.where == atTop && rest == name || r.where == atEnd && below == ""
			standsIn := isLink && below == "" && strings.HasPrefix(r.pattern, rest+"/")
			if applies && starts(rest, r.pattern) || standsIn {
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
