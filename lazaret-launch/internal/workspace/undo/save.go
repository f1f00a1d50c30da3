// Package undo saves a project's files before a sandbox works on them in place, says what has changed since, and
// brings them back.
//
// A save lists every file that is neither hidden nor in a large ignored directory, and holds a copy of each whose
// exact bytes are not in the user's last commit. What it cannot hold, it names as its Shields. Files are read here, by
// descriptor. Git is asked only about its own objects and index, so no filter runs, and nothing is written to the
// repository.
package undo

import (
	"fmt"
	"path"
	"time"

	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Project is a directory that sandboxes work on in place.
type Project struct {
	Top         string
	DataRoot    string
	Store       Store
	Hosts       []*hostgit.Repo // the repository, then its submodules; none for a plain folder
	MountPoints []string        // empty files and directories that exist only while a sandbox runs
	Bounds      Bounds
}

// Keeping says where a file's content is, or why it is nowhere. The values are stored.
type Keeping uint8

// The ways of keeping.
const (
	Listed     Keeping = iota // a directory, or a file that has not been looked into
	InGit                     // in the commit that HEAD was
	Copied                    // in the store
	TooLarge                  // over Bounds.File
	OverTotal                 // the smaller files used up the bounds
	Unreadable                // a file or a directory
	IgnoredDir                // not entered; in format 1, but for the files in it that git tracks
	Repository                // a .git, which is never entered or touched
	Special                   // a socket, a FIFO or a device
	Hidden                    // it came after the launch, and no copy may be kept
)

// Entry is a file or directory at one moment. The zero value stands for none.
type Entry struct {
	Path    string
	Stamp   filetree.Stamp
	Keeping Keeping
	ID      string // git's name for its exact bytes
}

func (e Entry) item() filetree.Item { return filetree.Item{Path: e.Path, Stamp: e.Stamp} }

// IsFile reports whether e is a regular file or a symlink.
func (e Entry) IsFile() bool {
	return e.Keeping != Repository && (e.Stamp.IsRegular() || e.Stamp.IsSymlink())
}

// IsKept reports whether e's content can be brought back.
func (e Entry) IsKept() bool { return e.Keeping == InGit || e.Keeping == Copied }

// Summary is the part of a save that is quick to read.
type Summary struct {
	Format int
	Number int // counts up within a project
	Name   string
	ByUndo bool // an undo made it, of the files that it was about to change
	Time   time.Time
	Heads  map[string]string // of each repository, by its directory; "." is the top

	copies []string // those that it needs; set once it has been read
	damage error    // then only the number is certain, and the name may be ""
}

// Save is a project's files at one moment.
type Save struct {
	Summary
	Scope   Scope
	Shields Shields
	Entries []Entry // sorted by path
}

func (p Project) newSave(name string) *Save {
	save := &Save{Summary: Summary{Format: format, Name: name, Time: time.Now(), Heads: map[string]string{}}}
	for _, host := range p.Hosts {
		save.Heads[path.Clean(host.Subdir)] = host.Head
	}
	return save
}

// Why says why content is not kept.
func (k Keeping) Why(bounds Bounds) string {
	switch k {
	case TooLarge:
		return fmt.Sprintf("over %d MiB", bounds.File>>20)
	case OverTotal:
		return fmt.Sprintf("a save holds at most %d MiB, in %d files", bounds.Total>>20, bounds.Files)
	case Unreadable:
		return "it cannot be read"
	case IgnoredDir:
		return "an ignored directory"
	case Repository:
		return "a git repository"
	case Hidden:
		return "it is hidden, or looks like a secret"
	case InGit:
		return "git no longer has it"
	}
	return "not saved"
}
