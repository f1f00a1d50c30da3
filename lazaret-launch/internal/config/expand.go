package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
)

var tokenNames = []string{"profile_dir", "profile_name", "workspace_dir"}

const tokenHint = "the tokens are {profile_name}, {profile_dir} and {workspace_dir}"

var braced = regexp.MustCompile(`\$?\{[\w -]*\}`)

// checkTokens refuses unknown tokens. A path has no other use for braces. A command or a variable has (JSON, ${NAME}),
// so there only what looks like a slip is refused.
func checkTokens(text string, isPath bool) error {
	for _, found := range braced.FindAllString(text, -1) {
		word, afterDollar := strings.Trim(found, "${}"), found[0] == '$'
		near, plausible := nearest(strings.TrimSpace(word), tokenNames)
		switch {
		case afterDollar && isPath:
			return fail.New(found+" is not expanded in a path",
				"start the path with ~ for your home directory; "+tokenHint)
		case afterDollar || word == near:
		case plausible:
			return fail.New("unknown token "+found+"; did you mean {"+near+"}?", tokenHint)
		case isPath:
			return fail.New("unknown token "+found, tokenHint)
		}
	}
	return nil
}

// expander holds what the tokens stand for.
type expander struct{ home, profileName, profileDir, workspace string }

// text makes one pass: what a token expands to is never read again.
func (e expander) text(template string) string {
	values := map[string]string{
		"{profile_name}": e.profileName, "{profile_dir}": e.profileDir, "{workspace_dir}": e.workspace,
	}
	return braced.ReplaceAllStringFunc(template, func(found string) string {
		if value, isToken := values[found]; isToken {
			return value
		}
		return found
	})
}

// hostPath expands a path that parseHostPath accepted. A relative one starts at the file that holds it.
func (e expander) hostPath(s setting) (string, error) {
	if s.at.doc == nil { // built in, and complete as it stands
		return s.text, nil
	}
	path := e.text(s.text)
	if strings.HasPrefix(s.text, "~") {
		path = e.home + path[1:]
	}
	if err := checkNoDotDot(path); err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.at.doc.path), path)
	}
	return filepath.Clean(path), nil
}

func checkNoDotDot(path string) error {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return fail.New(escape.Quote(path)+` contains ".."`, "write the path without it")
	}
	return nil
}
