package lookout

import (
	"slices"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/inotify"
)

// Gitlinks are the places where the user's git expects a submodule, and so enters whatever repository it finds.
type Gitlinks struct {
	GitDirs []string // those that hold the user's indexes
	Held    []string // at the launch; the sandbox can make no repository there
	List    func() ([]string, error)
}

// WatchGitlinks raises an alarm for each one that the user's indexes gain. Call it before Start.
func (l *Lookout) WatchGitlinks(gitlinks Gitlinks) error {
	l.gitlinks = gitlinks
	for _, dir := range gitlinks.GitDirs {
		id, err := l.events.Add(dir, unix.IN_MOVED_TO|unix.IN_MASK_ADD)
		if err != nil {
			return err
		}
		l.gitDirs = append(l.gitDirs, id)
	}
	return nil
}

func (l *Lookout) isIndex(event inotify.Event) bool {
	return event.Name == "index" && slices.Contains(l.gitDirs, event.ID)
}

func (l *Lookout) checkGitlinks() {
	names, _ := l.gitlinks.List() // an index that cannot be read leads git nowhere
	for _, name := range names {
		if !slices.Contains(l.gitlinks.Held, name) {
			l.noteRepository(name + "/.git") // it may lie where nothing is watched
			l.raise("gitlink "+name, "your git now has a submodule at "+escape.Text(name)+", whose config the "+
				"sandbox can write; stop the sandbox before you run git again")
		}
	}
}
