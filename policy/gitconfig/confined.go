package gitconfig

import (
	"cmp"
	"slices"
	"strconv"
)

// shaping lists the sections that change what git makes of objects and files. None holds a credential.
var shaping = []string{
	"attr", "author", "color", "commit", "committer", "core", "diff", "feature", "filter", "fsck", "i18n", "index",
	"log", "mailmap", "merge", "pack", "reftable", "safe", "sparse", "status", "user",
}

func isPersonal(e Entry) bool { return e.Scope == "system" || e.Scope == "global" }

// ForConfined returns the system's and the user's settings for a git that cannot read their files.
// It leaves out those that the repository overrides, since git would rank them above it.
func ForConfined(entries []Entry) []Entry {
	overridden := map[string]bool{}
	for _, e := range entries {
		overridden[e.Key] = overridden[e.Key] || !isPersonal(e)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		section, _, _ := split(e.Key)
		return overridden[e.Key] || !slices.Contains(shaping, section)
	})
}

// Variables returns the environment that gives git these settings.
func Variables(entries []Entry) []string {
	variables := []string{"GIT_CONFIG_COUNT=" + strconv.Itoa(len(entries))}
	for i, e := range entries {
		value := e.Value
		if e.Implicit {
			value = "true"
		}
		number := strconv.Itoa(i)
		variables = append(variables, "GIT_CONFIG_KEY_"+number+"="+e.Key, "GIT_CONFIG_VALUE_"+number+"="+value)
	}
	return variables
}

// FilesRead lists the files that the settings make a confined git read: the repository's includes, and lists of
// patterns.
func FilesRead(entries []Entry, top, home string) []string {
	var files []string
	for _, e := range entries {
		switch {
		case e.Value == "":
		case slices.Contains([]string{"core.attributesfile", "core.excludesfile", "diff.orderfile", "fsck.skiplist"},
			e.Key):
			files = append(files, absolute(top, e.Value, home))
		case !isPersonal(e):
			files = append(files, cmp.Or(Included(e, top, home), absolute(top, e.File, home)))
		}
	}
	return slices.Compact(files)
}
