package shadow

import (
	"fmt"
	"path/filepath"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/policy/subpath"
)

// Namespace says where one store's work appears in the user's repository. It is the sandbox's name, followed by "@"
// and the worktree's if another worktree of the repository had that name first.
type Namespace string

// Branch is the agent's own branch, on both sides.
func (n Namespace) Branch() string { return "refs/heads/lazaret/agent-" + string(n) }

// Remote is where a branch of the sandbox appears.
func (n Namespace) Remote(branch string) string {
	return "refs/remotes/lazaret/" + string(n) + "/" + branch[len("refs/heads/"):]
}

// Own returns a ref in the part that is neither branch nor remote: stash/, detached/, tags/, kept/, dropped, pins/.
func (n Namespace) Own(name string) string { return "refs/lazaret/" + string(n) + "/" + name }

// All lists the names at and below which every ref of the sandbox lies.
func (n Namespace) All() []string {
	return []string{n.Branch(), "refs/remotes/lazaret/" + string(n), "refs/lazaret/" + string(n)}
}

// HoldsWork reports whether one of the sandbox's refs is more than a pin or a record of what it deleted.
func (n Namespace) HoldsWork(ref string) bool {
	return !subpath.Within(ref, n.Own("pins"), n.Own("dropped"))
}

// NamespaceOf returns the namespace that a ref lies in, if any.
func NamespaceOf(ref string) (Namespace, bool) {
	for _, prefix := range []string{"refs/heads/lazaret/agent-", "refs/remotes/lazaret/", "refs/lazaret/"} {
		if rest, ok := strings.CutPrefix(ref, prefix); ok {
			name, _, _ := strings.Cut(rest, "/")
			return Namespace(name), true
		}
	}
	return "", false
}

// Namespace returns where the store's work appears.
func (s *Store) Namespace() Namespace {
	if s.Refs == "" {
		return Namespace(s.Name)
	}
	return s.Refs
}

// claimNamespace gives a new store refs that no other worktree of its repository uses.
func (s *Store) claimNamespace() error {
	if len(s.Works) > 0 || s.Refs != "" {
		return nil
	}
	lock, err := identity.Lock(s.dataRoot())
	if err != nil {
		return err
	}
	defer lock.Release()
	s.Refs = s.freeNamespace(s.takenNamespaces())
	return s.save()
}

func (s *Store) dataRoot() string { return filepath.Dir(filepath.Dir(s.Owner.Dir)) }

// takenNamespaces returns those of the stores that have this one's name in other worktrees, even removed ones.
func (s *Store) takenNamespaces() map[Namespace]bool {
	taken := map[Namespace]bool{}
	for _, owner := range identity.All(s.dataRoot()) {
		other, err := PeekOf(owner, s.Name)
		if err != nil || owner.Key == s.Owner.Key {
			continue
		}
		if exists := len(other.Works) > 0 || other.Refs != ""; exists && s.Owner.SharesRefsWith(owner) {
			taken[other.Namespace()] = true
		}
	}
	return taken
}

func (s *Store) freeNamespace(taken map[Namespace]bool) Namespace {
	if !taken[Namespace(s.Name)] {
		return Namespace(s.Name)
	}
	worktree := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, filepath.Base(s.Project))
	stem := s.Name + "@" + worktree[:min(len(worktree), maxWorktreeName)]
	free := Namespace(stem)
	for n := 2; taken[free]; n++ {
		free = Namespace(fmt.Sprintf("%s-%d", stem, n))
	}
	return free
}
