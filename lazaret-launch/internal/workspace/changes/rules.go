package changes

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/gitconfig"
	"lazaret/policy/ignore"
	"lazaret/policy/subpath"
)

// Excludes returns the user's own ignore rules, and then those of the git directory.
func Excludes(host *hostgit.Repo) string {
	return outerRules(host, "excludesfile", "ignore", "exclude")
}

// Attributes returns the user's own attributes, and then those of the git directory.
func Attributes(host *hostgit.Repo) string {
	return outerRules(host, "attributesfile", "attributes", "attributes")
}

func outerRules(host *hostgit.Repo, key, personalName, infoName string) string {
	home := os.Getenv("HOME")
	fallback := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git", personalName)
	file := cmp.Or(gitconfig.Last(host.Config, "core."+key), fallback)
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = filepath.Join(home, rest)
	}
	var personal []byte
	if filepath.IsAbs(file) && !subpath.Within(file, host.Top) { // in the project, a sandbox could have written it
		personal, _ = os.ReadFile(file) // most users have none
	}
	info, _ := os.ReadFile(host.Path("info/" + infoName)) // likewise
	return string(personal) + "\n" + string(info) + "\n"
}

// IgnoreRules returns the rules that hold in a checkout of the tree.
func (t Tree) IgnoreRules(ctx context.Context, host *hostgit.Repo) (ignore.Rules, error) {
	files, err := t.Texts(ctx, host.Online(), ignore.File)
	return ignore.Parse(Excludes(host)).WithFiles(files), err
}
