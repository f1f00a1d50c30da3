package settings

import (
	"bytes"
	"crypto/sha256"
	"os"
	"slices"
	"strings"

	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/proto/launchsurvey"
)

// maxTop bounds the names at a project's top that are compared from one launch to the next.
const maxTop = 1000

// mentionEnvironment says, once for each project, that a launch could make use of its files.
// A project that had nothing is surveyed again only when the names at its top have changed.
func (r *Reader) mentionEnvironment(l *Layers) {
	if l.HasProject() || r.IgnoreProjectFile {
		return
	}
	applies := slices.Contains(l.Files, l.projectFile())
	if _, err := os.Lstat(l.projectFile()); err == nil && !applies {
		return // the user has set the file aside, and it may have the section
	}
	// The record is empty once the user has been told. Until then it is the top's last state.
	root, mentioned := l.Host.Project.Root, trust.Mentioned(r.Dirs.State)
	surveyed, known, err := mentioned.Get(root)
	if err != nil || known && len(surveyed) == 0 {
		return
	}
	top := digestNames(root)
	if bytes.Equal(top, surveyed) {
		return
	}
	found, err := launchsurvey.Ask(launchsurvey.Question{Dirs: r.Dirs, Root: []byte(root)})
	if err != nil {
		return // it is only a note
	}
	if len(found.Files) == 0 {
		_ = mentioned.Put(root, top) // else the next launch looks again
		return
	}
	if mentioned.Put(root, nil) != nil {
		return
	}
	next := "run: lazaret-launch init"
	if applies {
		next = "add a [project] section to " + config.ProjectFile + "; lazaret-launch init --print shows one"
	}
	files := strings.Join(found.Files, ", ")
	cli.Tell("note: this project has " + files + "; to have its sandboxes set up from that, " + next)
}

func digestNames(root string) []byte {
	var names []string
	if dir, err := os.Open(root); err == nil {
		names, _ = dir.Readdirnames(maxTop) // what cannot be listed cannot be surveyed
		_ = dir.Close()
	}
	slices.Sort(names)
	sum := sha256.Sum256([]byte(strings.Join(names, "/")))
	return sum[:]
}
