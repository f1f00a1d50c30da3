package shadow

import (
	"errors"
	"path"
	"slices"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/policy/subpath"
)

// in returns a path of the part's private git directory, relative to the top's.
func (p *Part) in(name string) string { return path.Join(p.Module, name) }

// snapshot returns the user's refs that a sandbox gets. The user's stash is not among them.
func (s *Shadow) snapshot(r *Repo) map[string]string {
	own := s.Names().All()
	refs := make(map[string]string, len(r.Host.Refs))
	for _, ref := range r.Host.Refs {
		if ref.Target == "" && !subpath.Within(ref.Name, own...) && !subpath.Within(own[0], ref.Name) &&
			subpath.Within(ref.Name, "refs/heads", "refs/remotes", "refs/tags", "refs/notes", "refs/replace") {
			refs[ref.Name] = ref.ID
		}
	}
	return refs
}

// seed makes the part's git directory anew, with the agent's branch at tip. Objects and submodules stay.
func (s *Shadow) seed(r *Repo, tip string, stranded []string) error {
	errs := []error{s.git.MakeDir(r.in(".")), s.keepWorktrees(r)}
	for _, id := range stranded { // first, so that no crash finds them without a ref
		errs = append(errs, s.git.Put(r.in(earlier+id), id+"\n"))
	}
	lasting := []string{"objects", "lfs", "modules", "refs", "worktrees"}
	errs = append(errs, s.clear(r.in("."), lasting), s.git.MakeDir(r.in("refs")))
	var kept []string
	if len(stranded) > 0 {
		kept = []string{"lazaret"}
	}
	errs = append(errs, s.clear(r.in("refs"), kept))
	for _, dir := range []string{"objects/pack", "refs/heads", "refs/tags", "hooks"} {
		errs = append(errs, s.git.MakeDir(r.in(dir)))
	}
	for _, ref := range r.Host.Refs {
		if ref.Target != "" && strings.HasPrefix(ref.Name, "refs/remotes/") {
			errs = append(errs, s.git.Put(r.in(ref.Name), "ref: "+ref.Target+"\n"))
		}
	}
	if tip != "" {
		errs = append(errs, s.git.Put(r.in(s.Names().Branch()), tip+"\n"))
	}
	r.seeded = s.snapshot(r)
	packed := formatPacked(r.seeded)
	return errors.Join(append(errs,
		s.git.Put(r.in("packed-refs"), packed),
		s.git.Put(r.in("HEAD"), "ref: "+s.Names().Branch()+"\n"),
		atomicfile.Write(s.own("seeded", r.Part), []byte(packed), 0o600))...)
}

// clear empties a directory of the private git directory, but for the names in kept.
func (s *Shadow) clear(dir string, kept []string) error {
	entries, err := s.git.List(dir, maxLoose)
	for _, entry := range entries {
		if !slices.Contains(kept, entry.Name()) {
			err = errors.Join(err, s.git.RemoveAll(path.Join(dir, entry.Name())))
		}
	}
	return err
}
