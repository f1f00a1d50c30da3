package persist

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/subpath"
)

const (
	localDir    = "/usr/local"
	releaseFile = "/usr/lib/os-release"
)

// isPackaged is true of the directories that a distribution's packages fill.
func isPackaged(dir string) bool {
	return subpath.Within(dir, "/usr", "/var", "/etc") && !subpath.Within(dir, localDir)
}

// isForeign says that the profile's packages would break the project's image, or mix with those that it has saved.
func (l *Lease) isForeign(saved []*layer) bool {
	if slices.ContainsFunc(saved, func(y *layer) bool { return y.owner != "" && isPackaged(y.dir) }) {
		return true
	}
	usr, theirs := l.profile.layer("", "/usr"), l.image.Find(releaseFile)
	if !l.request.ProjectImage || !usr.exists() || usr.imageID() == imageID(l.request.Image) {
		return false
	}
	ours := usr.lastSnapshot()
	isSameFile := theirs.Exists() && ours.Files[releaseFile] == layertree.Mark(theirs)
	if isSameFile || releaseOf(ours.Tables[releaseFile]) == releaseOf(theirs.Text()) {
		return false
	}
	l.Notes = append(l.Notes, "this project's image is of another distribution or release than the profile's, "+
		"so of the profile's system directories it gets only "+localDir)
	return true
}

// releaseOf returns the lines of an os-release file that name a distribution and its release.
func releaseOf(text string) string {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "ID=") && !strings.HasPrefix(line, "VERSION_ID=")
	})
	return strings.Join(lines, " ")
}

// restoreTemplates gives a database the first data that were put aside for it while sandboxes shared the layer.
func restoreTemplates(all *layer) {
	_ = all.with("/", func(root *os.Root, _ string) error {
		for _, dir := range databaseDirs {
			template := path.Join(templatesDir, path.Base(dir))[1:]
			if isDirectory(root, template) == nil && holdsSomething(root, dir[1:]) != nil {
				_ = root.RemoveAll(dir[1:])        // at most an overlay's marks
				_ = root.Rename(template, dir[1:]) // at worst the server says that it has no data
			}
		}
		return nil
	})
}

// tellOfScope tells those whose sandboxes used to write the profile's layers that they no longer do.
func (l *Lease) tellOfScope(hasSaved bool) {
	if l.request.Whole { // the launch that follows a set-up says it
		return
	}
	if l.profile.markToldOfScope() && hasSaved {
		l.Notes = append(l.Notes, fmt.Sprintf(
			"from now on each sandbox keeps its changes to itself, until `lazaret-launch discard`; "+
				"all that %s had saved is still there for every sandbox\n"+
				"to install, log in or change settings for all of them: lazaret-launch edit %[1]s\n"+
				`to go back, set scope = "profile" under [profiles.%[1]s]`, l.profile.Name))
	}
}

func (p Profile) markToldOfScope() (isFirst bool) {
	return os.Symlink("yes", p.record("scope"+toldSuffix)) == nil
}
