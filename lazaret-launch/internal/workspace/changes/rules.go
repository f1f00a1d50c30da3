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
	info, _ := os.ReadFile(host.Path("info/" + infoName)) // most repositories have none
	return PersonalRules(host, gitconfig.Last(host.Config, "core."+key), personalName) + "\n" + string(info) + "\n"
}

// PersonalRules reads the file that a setting names, or if that is "", the one called name in git's own folder.
func PersonalRules(host *hostgit.Repo, setting, name string) string {
	home := os.Getenv("HOME")
	file := cmp.Or(setting, filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git", name))
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = filepath.Join(home, rest)
	}
	// In the project, a sandbox could have written it, or made it a symlink to any file of the user's.
	if !filepath.IsAbs(file) || subpath.Within(file, host.Top) {
		return ""
	}
	text, _ := os.ReadFile(file) // most users have none
	return string(text)
}

// IgnoreRules returns the rules that hold in a checkout of the tree.
func (t Tree) IgnoreRules(ctx context.Context, host *hostgit.Repo) (ignore.Rules, error) {
	files, err := t.Texts(ctx, host.Online(), ignore.File)
	return ignore.Parse(Excludes(host)).WithFiles(files), err
}
