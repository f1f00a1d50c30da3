// Package guard looks after the user's own directories while a sandbox writes in them: the project, in place, and
// writable volumes.
//
// Before the launch it works out the mounts that protect what the host runs unasked and that hide secrets, and it
// notes what is there. While the sandbox runs, it patrols the project's new repositories.
// Once the sandbox is dead it disarms new repositories, gives files back to the user, and lists
// what deserves a look. All that this takes is on disk, so it also happens after a kill.
package guard

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
	"lazaret/policy/protect"
)

// ConfigParser parses the text of one git config file.
type ConfigParser func(text string) ([]gitconfig.Entry, error)

// Guard looks after one sandbox. Scan must follow Protect, even if that fails.
type Guard struct {
	StateDir, ID string
	Home         string
	Parse        ConfigParser
	Personal     func() []gitconfig.Entry // the user's and the system's git config

	held    map[string]hostiledir.Dir // by their path at launch, so that a rename does not lose them
	project *ledger.Tree              // nil with a private checkout
	repos   []*hostgit.Repo
}

// Request describes a sandbox. Its host paths are absolute and hold no symlinks.
type Request struct {
	Project    string
	InPlace    bool
	ProfileDir string
	Repos      []*hostgit.Repo // the project's own, then its submodules; each gets a private git directory
	Guarded    []string        // what Lazaret itself reads or runs
	Volumes    []plan.Mount
	Covered    []string // directories of the project, relative to it, that the sandbox has its own of

	// Withheld is called once the directories have been surveyed, so that its answer can be worked out meanwhile.
	Withheld func() (Withheld, error)
}

// Withheld is what others have found that the sandbox must not read or change.
type Withheld struct {
	Hidden []string // host paths; a symlink stands for what it leads to

	// These are names in the project.
	Views    map[string]string // with the host directory that takes the sandbox's changes to each
	ReadOnly []string
	Gitlinks []string // where the user's git expects a submodule
}

// Protection is what a sandbox needs besides /workspace and its volumes. Its lists name paths in the project.
type Protection struct {
	Mounts    []plan.Mount
	Files     map[string]string // generated, read-only files, by their path inside
	Fixed     []string          // the sandbox cannot remove them
	Held      []string          // their protection ends if the user replaces them
	Replaced  []string          // it sees something else there: nothing, or a config without its credentials
	Hidden    []string          // those of Replaced that are hidden
	Sockets   []string          // it sees an empty file there
	Worktrees []string          // of the project's own repository; the caller mounts over the .git of each
	Notes     []string          // for the user
}

// treatment is how one path is mounted. The greater one wins.
type treatment int

const (
	pinned treatment = iota // a mount of itself, so it cannot be renamed
	readOnly
	viewed  // an overlay, which keeps the sandbox's changes from the host
	masked  // an empty directory in memory
	hidden  // an empty, read-only file or directory
	foreign // someone else mounts there: a volume, or the private git directory
)

// planner decides by host path, so that a file is protected by every way that the sandbox has to it.
type planner struct {
	*Guard
	Request
	views   []*view
	configs *configs

	paths     map[string]treatment
	missing   map[string]bool   // mount points to make; true for a directory
	links     map[string]string // symlinks that must not change, with what lies behind each
	files     map[string]string // what the sandbox reads in place of a file
	databases map[string]bool
	changesTo map[string]string // see Withheld.Views
	result    Protection
}

// Protect records the directories as they are, makes the mount points that are missing, and returns the mounts.
func (g *Guard) Protect(request Request) (Protection, error) {
	p := &planner{
		Guard: g, Request: request, configs: newConfigs(g.Parse, g.Home),
		paths: map[string]treatment{}, missing: map[string]bool{}, links: map[string]string{},
		files: map[string]string{}, databases: map[string]bool{}, result: Protection{Files: map[string]string{}},
	}
	defer p.releaseReadOnlyViews()
	if err := p.openViews(); err != nil || len(p.views) == 0 {
		return Protection{}, err
	}
	for _, v := range p.views {
		if err := p.survey(v); err != nil {
			return Protection{}, err
		}
	}
	if err := p.protectRepositories(); err != nil {
		return Protection{}, err
	}
	if err := p.withhold(); err != nil {
		return Protection{}, err
	}
	// From here on another sandbox must not take away a mount point that this one has seen.
	lock, err := ledger.Lock(g.StateDir)
	if err != nil {
		return Protection{}, err
	}
	defer lock.Release()
	if request.InPlace {
		g.project, g.repos = &p.views[0].Tree, request.Repos
		p.protectProject()
	}
	for _, v := range p.views {
		if err := p.arrange(v); err != nil {
			return Protection{}, err
		}
	}
	if err := p.makeMountPoints(); err != nil {
		return Protection{}, err
	}
	blank, err := makeBlanks(g.StateDir)
	if err != nil {
		return Protection{}, err
	}
	for _, v := range p.views {
		p.addMounts(v, blank)
	}
	return p.result, nil
}

func (p *planner) treat(path string, kind treatment) { p.paths[path] = max(p.paths[path], kind) }

// protectProject applies the table of package protect, and keeps Lazaret's own files and the real git directory safe.
func (p *planner) protectProject() {
	for _, name := range protect.With(protect.Mask) {
		path := filepath.Join(p.Project, name)
		switch info, err := os.Lstat(path); {
		case err != nil:
			p.treat(path, masked)
			p.missing[path] = true
		case info.IsDir():
			p.treat(path, masked)
		default:
			p.protectExisting(path)
		}
	}
	for _, name := range protect.With(protect.ReadOnly) {
		p.protectExisting(filepath.Join(p.Project, name))
	}
	for _, path := range p.Guarded {
		p.protectExisting(path)
	}
}

func (p *planner) withhold() error {
	withheld, err := p.Withheld()
	if err != nil {
		return err
	}
	for _, path := range withheld.Hidden {
		if err := p.hide(path); err != nil {
			return err
		}
	}
	for _, name := range withheld.ReadOnly {
		path, kind := filepath.Join(p.Project, name), readOnly
		if unix.Access(path, unix.R_OK) != nil { // gVisor cannot mount what it cannot open
			kind = hidden
		}
		p.treat(path, kind)
	}
	p.changesTo = withheld.Views
	for _, name := range withheld.Gitlinks {
		p.holdGitlink(filepath.Join(p.Project, name))
	}
	for name := range withheld.Views { // there are some only in place, where the first view is the project
		p.views[0].mounts[name] = max(p.views[0].mounts[name], viewed)
	}
	return nil
}
