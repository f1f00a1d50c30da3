// Package hooked finds the files of a project that the user's git config runs or includes.
package hooked

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/symlinks"
	"lazaret/policy/gitconfig"
	"lazaret/policy/protect"
)

// Paths returns the paths under top that named leads to or passes by as symlinks, relative to top.
func Paths(top string, named gitconfig.Named) []string {
	var names []string
	add := func(path string) string {
		route := symlinks.Follow(path)
		for _, place := range append(route.Links, route.End) {
			if name, ok := strings.CutPrefix(place, top+"/"); ok {
				names = append(names, name)
			}
		}
		return route.End
	}
	for _, dir := range named.Hooks {
		for _, link := range Links(add(dir)) {
			add(link)
		}
	}
	for _, file := range named.Configs {
		add(file)
	}
	for _, word := range slices.Concat(named.Programs, named.Phrases) {
		info, err := os.Stat(word)
		if err == nil && info.Mode().IsRegular() || err != nil && slices.Contains(named.Scripts, word) {
			add(word)
		}
	}
	return names
}

// Links lists the hooks that are symlinks, as to a script in the project.
func Links(dir string) []string {
	var links []string
	for _, dir := range slices.Compact([]string{dir, protect.HookRoot(dir)}) {
		hooks, _ := os.ReadDir(dir) // it need not exist
		for _, hook := range hooks {
			if hook.Type() == fs.ModeSymlink {
				links = append(links, filepath.Join(dir, hook.Name()))
			}
		}
	}
	return links
}
