package shadow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// Shadow joins the work of one mode in a store to the user's repositories.
type Shadow struct {
	Store *Store
	Mode  Mode
	Work  *Work
	Repos []*Repo // the top first; a submodule that the host no longer has is left out

	git hostiledir.Dir // the private git directory

	mu    sync.Mutex // one import at a time; guards Work and Repos once the sandbox runs
	notes []string
	holds holds

	// Start sets these.
	continued bool
	folder    *os.File                     // the project, wherever it moves
	top       atomic.Pointer[hostgit.Repo] // Repos[0].Host, for those who cannot wait for mu
}

// Repo is one repository on both sides.
type Repo struct {
	*Part
	Host *hostgit.Repo

	seeded     map[string]string
	failures   map[string]int // by id
	pending    error          // why some of its work has not reached the host
	pins       []hostgit.Ref  // as this process left them
	unclaimed  bool           // the host's agent branch may hold other work
	received   refMap         // the tips whose commits the host has, published or not
	usersBlobs []string       // what the user had staged at the launch
}

// Load opens the work that a store holds for mode. hosts is the repository, then its submodules.
func Load(store *Store, mode Mode, hosts []*hostgit.Repo) (*Shadow, error) {
	if err := store.separate(context.Background(), hosts); err != nil {
		return nil, err
	}
	s := &Shadow{Store: store, Mode: mode, Work: store.Works[mode]}
	for _, dir := range []string{s.gitDir(), s.own("empty")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	var err error
	if s.git, err = hostiledir.Open(s.gitDir()); err != nil || s.Work == nil {
		return s, err
	}
	for _, part := range s.Work.Parts {
		for _, host := range hosts {
			if host.Module == part.Module {
				s.Repos = append(s.Repos, s.loadRepo(part, host))
			}
		}
	}
	return s, nil
}

func (s *Shadow) loadRepo(part *Part, host *hostgit.Repo) *Repo {
	seeded, _ := os.ReadFile(s.own("seeded", part)) // without it every ref counts as the agent's, and none is lost
	return &Repo{Part: part, Host: host, seeded: parsePacked(string(seeded))}
}

// Close releases the private directory, but not the store.
func (s *Shadow) Close() {
	s.git.Release()
	_ = s.folder.Close() // it may be nil
}

// Names returns where the work appears on the host.
func (s *Shadow) Names() Namespace { return s.Store.Namespace() }

// Files is the host directory that the sandbox has at /workspace.
func (s *Shadow) Files() string {
	if s.Mode == Checkout {
		return s.Store.Tree()
	}
	return s.Store.Project
}

// Dir is the host directory of this mode's work.
func (s *Shadow) Dir() string { return filepath.Join(s.Store.Dir, string(s.Mode)) }

func (s *Shadow) gitDir() string { return filepath.Join(s.Dir(), "git") }

// own names a file that no sandbox can write, for the whole work or for one part.
func (s *Shadow) own(name string, part ...*Part) string {
	for _, p := range part {
		name += "-" + p.key()
	}
	return filepath.Join(s.Dir(), "own", name)
}

// key is a short name for the part that is safe in any path.
func (p *Part) key() string {
	if p.Module == "" {
		return "top"
	}
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(p.Module)))
}

// inside returns where a sandbox finds the part's private git directory.
// No directory can be mounted on a file, which is what .git is in a linked worktree.
func (s *Shadow) inside(part *Part) string {
	if top := s.Repos[0].Host; s.Mode == InPlace && top.GitDir != filepath.Join(top.Top, ".git") {
		return path.Join(plan.RunDir+"-git", part.Module)
	}
	return path.Join(plan.Workspace, ".git", part.Module)
}

// Head returns the branch that the sandbox is on, or "", and the commit, or "".
func (s *Shadow) Head(r *Repo) (branch, id string) {
	p, _ := r.readPrivate(s.git) // an import reports what cannot be read
	if len(p.heads) > 0 && !hostgit.IsID(p.heads[0]) {
		branch = p.heads[0]
	}
	return branch, p.head()
}

// note keeps a line for the user.
func (s *Shadow) note(r *Repo, line string) { s.notes = append(s.notes, r.Label()+line) }

// Notes returns the lines for the user that have come up since the last call.
func (s *Shadow) Notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.notes
	s.notes = nil
	return notes
}

// Label starts a message about a submodule. It is empty for the top.
func (p *Part) Label() string {
	if p.Path == "" {
		return ""
	}
	return "submodule " + p.Path + ": "
}

// Display shortens a ref's name as git does.
func Display(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }
