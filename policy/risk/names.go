package risk

import (
	"path"
	"strings"
	"unicode"
)

// harmless lists the dot-files that can name no program. Every other dot-path asks.
const harmless = `.gitignore .gitkeep .keep .mailmap .git-blame-ignore-revs .editorconfig .nojekyll
	.ignore .rgignore .fdignore .dockerignore .containerignore .npmignore .eslintignore .prettierignore .stylelintignore
	.env.example .env.sample .env.template .browserslistrc .clang-format .rustfmt.toml`

// harmlessAtTop lists the files in dot-directories that only a forge's pages show.
const harmlessAtTop = `.github/issue_template/* .github/pull_request_template/* .github/discussion_template/*
	.github/issue_template.md .github/pull_request_template.md .github/funding.yml .github/contributing.md
	.github/security.md .github/support.md .github/code_of_conduct.md .changeset/*.md`

// fold spells a path as a file system that ignores case may read it.
func fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(name)
	}
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

func matchesAny(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matched, _ := path.Match(pattern, name); matched { // the patterns are well formed
			return true
		}
	}
	return false
}

// isUnknownDotPath reports whether an element of a folded name starts with a dot, and the whole is not known to be
// harmless. No symlink is: it could stand for a directory.
func isUnknownDotPath(name string, isLink bool) bool {
	dir, base := path.Split(name)
	inDotDirectory := strings.Contains("/"+dir, "/.")
	isDotFile := strings.HasPrefix(base, ".")
	switch {
	case isLink:
		return inDotDirectory || isDotFile
	case inDotDirectory:
		return isDotFile || !matchesAny(harmlessAtTop, name)
	}
	return isDotFile && !matchesAny(harmless, base)
}
