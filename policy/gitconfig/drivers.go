package gitconfig

import (
	"slices"
	"strings"
)

// FilterNames lists the filter drivers that entries define.
func FilterNames(entries []Entry) []string {
	var names []string
	for _, e := range entries {
		if section, name, _ := split(e.Key); section == "filter" && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// HostOnlyFilters lists the required filters, such as git-crypt's, whose programs and keys stay on the host.
// A file must never be committed without its required filter. Only that of LFS can work inside.
func HostOnlyFilters(entries []Entry) []string {
	return slices.DeleteFunc(FilterNames(entries), func(name string) bool {
		required := "filter." + name + ".required" // any other word counts as true
		return name == "lfs" || Last(entries, required) == "" || False(entries, required)
	})
}

// ofDriver reports whether key belongs to one of these filters, or to the diff or merge driver of the same name.
func ofDriver(key string, filters []string) bool {
	section, name, _ := split(key)
	return (section == "filter" || section == "diff" || section == "merge") && slices.Contains(filters, name)
}

// needlessExtension reports whether key is a repository extension that the private directory can do without.
// A git that does not know an extension refuses to work at all.
func needlessExtension(key string) bool {
	name, isExtension := strings.CutPrefix(key, "extensions.")
	return isExtension && name != "objectformat" && name != "partialclone"
}
