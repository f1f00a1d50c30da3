package workspace

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/subpath"
)

const (
	// maxHashed bounds the hidden files that are looked up by their content, and maxHashedSize each of them.
	maxHashed     = 1000
	maxHashedSize = 1 << 20
	// historyTime bounds a launch's search for their names.
	historyTime = 2 * time.Second
)

// objectsNote names the untracked hidden files of which git's objects, which the sandbox borrows, hold some version.
func (w *Workspace) objectsNote(ctx context.Context) []string {
	picked, likely := w.hidden.Names()
	names := slices.Concat(picked, likely)
	tree, err := filetree.Open(w.Plan.Project)
	if err != nil {
		return nil
	}
	defer tree.Close()
	var found, unsure []string
	for _, r := range slices.Backward(w.shadow.Repos) { // the innermost first
		var own []string
		names = slices.DeleteFunc(names, func(name string) bool {
			isOwn := r.Path == "" || subpath.Within(name, r.Path)
			if isOwn && !w.index.has(name) {
				own = append(own, name)
			}
			return isOwn
		})
		if len(own) == 0 {
			continue
		}
		byName, isWhole := w.inHistory(ctx, r.Host, own)
		found = slices.Concat(found, byName, w.storedContent(ctx, r.Host, tree, own))
		if !isWhole {
			unsure = append(unsure, own...)
		}
	}
	var notes []string
	slices.Sort(found)
	if len(found) > 0 {
		notes = append(notes, "warning: the sandbox can still read these hidden files in git's history or a stash, "+
			"even a dropped one: "+nameSome(slices.Compact(found))+"\nreplace those secrets, or remove them from git")
	}
	if len(unsure) > 0 {
		notes = append(notes, "git's history is too long to search for earlier versions of the hidden "+
			nameSome(unsure)+"; the sandbox can read any that it holds")
	}
	return notes
}

// storedContent returns those of names, and of the files below them, whose exact bytes are an object.
func (w *Workspace) storedContent(
	ctx context.Context, host *hostgit.Repo, tree filetree.Tree, names []string,
) []string {
	length := filetree.SHA1
	if len(host.Head) == filetree.SHA256 {
		length = filetree.SHA256
	}
	byID := map[string][]string{}
	queue := slices.Clone(names)
	for i := 0; i < min(len(queue), maxHashed); i++ {
		stamp, _ := tree.Stat(queue[i])
		if stamp.IsDir() {
			items, _ := tree.ListAtMost(queue[i], maxHashed)
			for _, item := range items {
				queue = append(queue, item.Path)
			}
		} else if stamp.IsRegular() && stamp.Size > 0 && stamp.Size <= maxHashedSize {
			if id, err := tree.BlobID(length, filetree.Item{Path: queue[i], Stamp: stamp}); err == nil {
				byID[id] = append(byID[id], queue[i])
			}
		}
	}
	var found []string
	present, _ := host.Present(ctx, "blob", slices.Collect(maps.Keys(byID))) // what git cannot read, it cannot lend
	for _, id := range present {
		if !w.index.hasContent(id) { // a copy of .env.example is no secret
			found = append(found, byID[id]...)
		}
	}
	return found
}

// inHistory returns those of names that some commit or stash has had. A launch searches only what is new since the
// last.
func (w *Workspace) inHistory(ctx context.Context, host *hostgit.Repo, names []string) (found []string, isWhole bool) {
	ctx, cancel := context.WithTimeout(ctx, historyTime)
	defer cancel()
	args := []string{"log", "-z", "--all", "--reflog", "--ignore-missing", "--full-history", "--root", "--no-renames",
		"--no-show-signature", "--ignore-submodules", "--format=", "--name-only"}
	searched := w.hidden.History(names[0]).Searched
	paths := []string{"--"}
	for _, name := range names {
		paths = append(paths, strings.TrimPrefix(name[len(host.Subdir):], "/"))
		if known := w.hidden.History(name); known.Found || known.Searched != searched {
			searched = ""
		}
	}
	if searched != "" {
		args = append(args, "^"+searched)
	}
	touched, err := host.Env("GIT_LITERAL_PATHSPECS=1").Fields(ctx, append(args, paths...)...)
	known := map[string]hidden.History{}
	for _, name := range names {
		before := w.hidden.History(name)
		isInName := func(file string) bool { return subpath.Within(path.Join(host.Subdir, file), name) }
		if slices.ContainsFunc(touched, isInName) || err != nil && before.Found {
			found, known[name] = append(found, name), hidden.History{Found: true}
		} else if before.Found || before.Searched != host.Head {
			known[name] = hidden.History{Searched: host.Head}
		}
	}
	_ = w.hidden.RememberHistory(known) // it only saves time
	return found, err == nil
}
