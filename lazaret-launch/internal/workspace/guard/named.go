package guard

import (
	"os"
	"path/filepath"
	"slices"

	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/workspace/guard/hooked"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
	"lazaret/policy/protect"
)

// protectNamed protects what one work tree's config names.
func (p *planner) protectNamed(named gitconfig.Named) {
	for _, dir := range named.Hooks {
		for _, link := range hooked.Links(p.protectFully(dir, true).End) {
			p.protectFully(link, false)
		}
	}
	for _, file := range named.Configs {
		p.protectFully(file, false)
	}
	for _, word := range slices.Concat(named.Programs, named.Phrases) {
		info, err := os.Stat(word)
		isScript := slices.Contains(named.Scripts, word)
		switch {
		case err == nil && info.Mode().IsRegular():
			route := symlinks.Follow(word)
			p.treat(route.End, readOnly)
			p.holdRoute(route)
		case err != nil && isScript:
			route := symlinks.Follow(word)
			p.holdRoute(route)
			p.writableViews(route.End, func(v *view, name string) { v.Scripts = append(v.Scripts, name) })
		}
	}
}

// protectExisting makes read-only what a path leads to. Should the way hold a symlink that can be replaced, the exit
// report is all that guards it.
func (p *planner) protectExisting(path string) {
	route := symlinks.Follow(path)
	if route.Err == nil && (route.Info.IsDir() || route.Info.Mode().IsRegular()) {
		p.treat(route.End, readOnly)
	}
	for _, link := range route.Links {
		p.writableViews(link, func(v *view, name string) { v.Watched[name] = ledger.Fingerprint(v.dir, name) })
	}
}

// protectFully makes sure that a path keeps leading to the same read-only place, which is made if it is missing.
func (p *planner) protectFully(path string, isDir bool) symlinks.Route {
	route := symlinks.Follow(path)
	p.holdRoute(route)
	for _, link := range route.Links {
		p.links[link] = path
	}
	end := route.End
	if isDir && protect.HookRoot(end) != p.Project {
		end = protect.HookRoot(end)
	}
	p.treat(end, readOnly)
	if _, err := os.Lstat(end); os.IsNotExist(err) {
		p.missing[end] = isDir
	}
	return route
}

// holdRoute pins the directories on a way. No mount can hold a symlink or a gap, so the exit scan is told of those.
func (p *planner) holdRoute(route symlinks.Route) {
	for _, place := range route.Passed {
		p.writableViews(place, func(v *view, name string) {
			switch {
			case slices.Contains(route.Links, place):
				v.Links[name], _ = v.dir.Readlink(name)
				p.treat(filepath.Dir(place), pinned)
			case slices.Contains(route.Dirs, place):
				p.treat(place, pinned)
			case hostiledir.Identity(place) == hostiledir.Absent:
				v.Links[name] = ""
			}
		})
	}
}
