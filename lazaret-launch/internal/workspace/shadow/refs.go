package shadow

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// earlier holds, in a private directory, the tips of a previous start that have not reached the host yet.
const earlier = "refs/lazaret/earlier/"

// private is what a private git directory says of itself. Every name is a valid ref name and every id is well formed,
// but the sandbox chose them.
type private struct {
	refs    map[string]string
	loose   []string // the refs that are files
	heads   []string // a ref name or an id for each work tree, the main one first; none if HEAD is gone
	stashes []string
	dirs    []string // where a change to any of this would show
	locks   []string
}

func (r *Repo) readPrivate(git hostiledir.Dir) (private, error) {
	p := private{refs: map[string]string{}}
	p.dirs = []string{r.in("."), r.in("logs/refs"), r.in("worktrees")}

	// Loose before packed, or a ref that git packs in between would be missed.
	budget := maxLoose
	err := p.readLoose(git, r.Module, "refs", &budget)
	packed, packedErr := readLines(git, r.in("packed-refs"), maxListFile+perSeededRef*int64(len(r.seeded)))
	if !errors.Is(packedErr, fs.ErrNotExist) {
		err = errors.Join(err, packedErr)
	}
	for name, id := range parsePacked(packed) {
		if p.refs[name] == "" {
			p.refs[name] = id
		}
	}
	log, _ := git.Read(r.in("logs/refs/stash"), maxListFile) // refs/stash alone is still found
	for line := range strings.Lines(log) {
		fields := strings.SplitN(line, " ", 3)
		if len(fields) == 3 && hostgit.IsID(fields[1]) && p.refs["refs/stash"] != "" {
			p.stashes = append(p.stashes, fields[1])
		}
	}
	if id := p.refs["refs/stash"]; id != "" && !slices.Contains(p.stashes, id) {
		p.stashes = append(p.stashes, id)
	}
	if head := readHead(git, r.in("HEAD")); head != "" {
		p.heads = []string{head}
		others, _ := git.List(r.in("worktrees"), maxImported)
		for _, other := range others {
			p.dirs = append(p.dirs, r.in("worktrees/"+other.Name()))
			if head := readHead(git, r.in("worktrees/"+other.Name()+"/HEAD")); head != "" {
				p.heads = append(p.heads, head)
			}
		}
	}
	return p, err
}

func (p *private) readLoose(git hostiledir.Dir, module, dir string, budget *int) error {
	entries, err := git.List(path.Join(module, dir), *budget)
	if *budget -= len(entries); err != nil && len(entries) == 0 && *budget > 0 {
		return nil //nolint:nilerr // gone, or no directory: git finds no refs there either
	}
	p.dirs = append(p.dirs, path.Join(module, dir))
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "heads" }); i > 0 {
		entries[0], entries[i] = entries[i], entries[0] // before tags can use up the budget
	}
	for _, entry := range entries {
		switch name := dir + "/" + entry.Name(); {
		case err != nil:
		case strings.HasSuffix(name, ".lock"):
			p.locks = append(p.locks, path.Join(module, name))
		case !hostgit.IsRefName(name):
		case entry.IsDir() && strings.Count(name, "/") >= maxRefDepth:
			err = fmt.Errorf("a ref's name has more than %d parts", maxRefDepth)
		case entry.IsDir():
			err = p.readLoose(git, module, name, budget)
		default:
			if id := readHead(git, path.Join(module, name)); hostgit.IsID(id) {
				p.refs[name], p.loose = id, append(p.loose, name)
			}
		}
	}
	return err
}

// readLines returns the whole lines within limit, even with an error. Packed branches come before packed tags.
func readLines(git hostiledir.Dir, name string, limit int64) (string, error) {
	file, info, err := git.Regular(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	if info.Size() > limit {
		data, err = data[:bytes.LastIndexByte(data, '\n')+1], fmt.Errorf("%s is larger than %d bytes", name, limit)
	}
	return string(data), err
}

// readHead returns the id or the ref name that a file holds, or "".
func readHead(git hostiledir.Dir, name string) string {
	text, _ := git.Read(name, maxRefFile)
	text = strings.TrimSpace(text)
	if target, ok := strings.CutPrefix(text, "ref: "); ok && hostgit.IsRefName(target) {
		return target
	} else if hostgit.IsID(text) {
		return text
	}
	return ""
}

// head returns the commit that the main work tree is on, or "".
func (p private) head() string {
	if len(p.heads) == 0 {
		return ""
	} else if hostgit.IsID(p.heads[0]) {
		return p.heads[0]
	}
	return p.refs[p.heads[0]]
}

func parsePacked(text string) map[string]string {
	refs := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		if id, name, _ := strings.Cut(line, " "); hostgit.IsID(id) && hostgit.IsRefName(name) {
			refs[name] = id
		}
	}
	return refs
}

func formatPacked(refs map[string]string) string {
	var b strings.Builder
	b.WriteString("# pack-refs with: sorted \n")
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		b.WriteString(refs[name] + " " + name + "\n")
	}
	return b.String()
}

// tips returns what the sandbox has made or moved since it was seeded, by the host ref where each belongs.
func (p private) tips(n Namespace, seeded map[string]string, part *Part) map[string]string {
	tips := map[string]string{}
	for name, id := range p.refs {
		switch {
		case name == n.Branch():
			if id != part.Base || part.Published[name] != "" {
				tips[name] = id
			}
		case seeded[name] == id:
		case strings.HasPrefix(name, "refs/heads/"):
			tips[n.Remote(name)] = id
		case strings.HasPrefix(name, "refs/tags/"):
			tips[n.Own(name[len("refs/"):])] = id
		case strings.HasPrefix(name, earlier):
			tips[n.Own("kept/"+hostgit.Short(id))] = id
		}
	}
	for _, id := range p.stashes {
		tips[n.Own("stash/"+hostgit.Short(id))] = id
	}
	var named map[string]bool
	for _, id := range p.heads {
		if !hostgit.IsID(id) || id == part.Base {
			continue
		}
		if named == nil {
			named = valueSet(tips, seeded)
		}
		if !named[id] {
			tips[n.Own("detached/"+hostgit.Short(id))] = id
		}
	}
	return tips
}

func valueSet(all ...map[string]string) map[string]bool {
	set := map[string]bool{}
	for _, refs := range all {
		for _, id := range refs {
			set[id] = true
		}
	}
	return set
}
