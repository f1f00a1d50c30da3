package shadow

import (
	"context"
	_ "embed"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/policy/subpath"
)

// A nested work tree is a submodule that only the sandbox has initialised, or a worktree that it has made. No import
// or merge takes what is in one. Only the running sandbox can look there, since the files may lie in its layers.

//go:embed nested.sh
var nestedScript string

// nestedDirs returns their git directories, within the private one, and whether those are all.
func (s *Shadow) nestedDirs() (dirs []string, all bool) {
	has := func(name string) bool {
		_, err := s.git.Lstat(name)
		return err == nil
	}
	queue := []string{"modules", "worktrees"}
	for i := 0; i < len(queue); i++ {
		dir := queue[i]
		switch {
		case len(queue) > maxNestedDirs:
			return dirs, false
		case has(dir + "/HEAD"):
			queue = append(queue, dir+"/modules", dir+"/worktrees")
			if !has(dir+"/"+SeedFile) && !slices.ContainsFunc(s.Repos, func(r *Repo) bool { return r.Module == dir }) {
				dirs = append(dirs, dir)
			}
		case s.git.IsDir(dir): // a submodule's name may hold slashes
			entries, err := s.git.List(dir, maxNestedDirs)
			if err != nil {
				return dirs, false
			}
			for _, entry := range entries {
				queue = append(queue, dir+"/"+entry.Name())
			}
		}
	}
	return dirs, true
}

// surveyNested notes which of them hold work. It returns the places of all, and whether it could look at all.
func (s *Shadow) surveyNested(ctx context.Context, prefix []string) (places []string, ok bool) {
	dirs, all := s.nestedDirs()
	if len(dirs) == 0 || !all {
		return nil, all
	}
	args := []string{"lazaret-nested"}
	for _, dir := range dirs {
		args = append(args, path.Join(s.inside(s.Repos[0].Part), dir))
	}
	lines, err := s.gitOnFiles(prefix, s.Repos[0]).Set("alias.lazaret-nested=!"+nestedScript+"look").Fields(ctx, args...)
	if err != nil {
		return nil, false
	}
	var worked []string
	var place, name string
	for _, line := range lines {
		if next, isHeading := strings.CutPrefix(line, "## "); isHeading {
			place, name = next, strings.TrimPrefix(next, plan.Workspace+"/")
			places = append(places, name)
			continue
		}
		isKept := subpath.Within(place, plan.Workspace, plan.Home, s.inside(s.Repos[0].Part))
		if isKept && !isCache(line) {
			worked = append(worked, strings.ToValidUTF8(name[:min(len(name), maxReason)], ""))
		}
	}
	worked = slices.Compact(worked)
	s.Work.Nested, s.Work.NestedKnown = worked[:min(len(worked), maxNested)], true
	return places, true
}

// NestedWork returns a line for each nested work tree that holds work, by the word of the sandbox as it ended.
func (s *Shadow) NestedWork() []string {
	if dirs, all := s.nestedDirs(); !s.Work.NestedKnown && (len(dirs) > 0 || !all) {
		return []string{"submodules or worktrees of the sandbox's own, which have not been checked for work"}
	}
	var lines []string
	for _, name := range s.Work.Nested {
		lines = append(lines, "work in the submodule or worktree "+escape.Text(name)+", which no merge takes")
	}
	return lines
}
