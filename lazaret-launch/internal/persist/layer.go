package persist

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/policy/subpath"
)

// transient files belong to one run. What a layer has of them is the mount point that the runtime made.
var transient = []string{"/etc/resolv.conf", "/etc/hosts", "/etc/hostname", dpkgHookPath, turnPath}

// ownerMark ends the owner's part of a layer's name. An encoded path never holds it.
const ownerMark = "__"

const hidingInProfile = "the image has changed, and files saved in this profile hide its newer %s"

// A layer is the saved changes to one persistent directory.
type layer struct {
	profile Profile
	dir     string // inside the sandbox
	owner   string // "" for the whole profile
	name    string

	// These are set for a layer that lies elsewhere than among a profile's.
	upper, scratch, point string

	hiding, remedy string // the notice of files that hide newer ones, with a %s for them

	lower  layertree.Node
	daemon *daemon // nil unless fuse-overlayfs serves it
}

// layer names the profile's /usr "usr", and another owner's "OWNER__usr".
// All layers sit side by side, so no volume lies above one.
func (p Profile) layer(owner, dir string) *layer {
	y := &layer{profile: p, dir: dir, owner: owner, name: own.Encode(dir)}
	if owner != "" {
		y.name = owner + ownerMark + y.name
	}
	y.hiding = hidingInProfile
	y.remedy = "to get the image's version, delete the saved one under " + y.changes() +
		" while the profile is not running; " +
		"all are listed in " + y.hiddenList()
	return y
}

// layerNamed is the reverse.
func (p Profile) layerNamed(name string) *layer {
	if at := strings.LastIndex(name, ownerMark); at >= 0 {
		return p.layer(name[:at], own.Decode(name[at+len(ownerMark):]))
	}
	return p.layer("", own.Decode(name))
}

// Describe names an entry of a profile's directory for the user, or returns "" for one that holds nothing of theirs.
func Describe(entry string) string {
	if name, ok := strings.CutSuffix(entry, "_changes"); ok {
		y := Profile{}.layerNamed(name)
		if y.owner != "" {
			return "changes to " + y.dir + ", for " + y.owner + " alone"
		}
		return "changes to " + y.dir
	}
	if isLayerDir(entry) || strings.HasSuffix(entry, hiddenSuffix) {
		return ""
	}
	return entry
}

func isLayerDir(name string) bool {
	return slices.ContainsFunc([]string{"_changes", "_work", "_merged"}, func(suffix string) bool {
		return strings.HasSuffix(name, suffix)
	})
}

func (y *layer) path(suffix string) string { return filepath.Join(y.profile.Dir, y.name+suffix) }

func (y *layer) changes() string { return cmp.Or(y.upper, y.path("_changes")) }
func (y *layer) work() string    { return cmp.Or(y.scratch, y.path("_work")) }
func (y *layer) merged() string  { return cmp.Or(y.point, y.path("_merged")) }

func (y *layer) hiddenList() string { return y.path(hiddenSuffix) }

func (y *layer) record(suffix string) string { return y.profile.record(y.name + suffix) }

func (y *layer) exists() bool {
	_, err := os.Lstat(y.changes())
	return err == nil
}

func (y *layer) imageID() string {
	id, _ := os.ReadFile(y.record(imageSuffix))
	return string(id)
}

// holder returns the innermost of layers, which are sorted, that holds the path; or nil.
func holder(layers []*layer, file string) *layer {
	for _, y := range slices.Backward(layers) {
		if subpath.Within(file, y.dir) {
			return y
		}
	}
	return nil
}

// keptBy reports whether the directory was saved as a part of parent before it was listed itself.
// A new layer of its own would hide those files.
func (y *layer) keptBy(parent *layer) bool {
	if parent == nil || parent.owner != y.owner || y.exists() {
		return false
	}
	return parent.with(y.dir, exists) == nil
}

// findLower sets what lies below the layer.
func (y *layer) findLower(root layertree.Node) error {
	y.lower = root.Find(y.dir)
	if y.lower.Exists() && !y.lower.IsDir() {
		hint := "persistent_dirs takes directories"
		if target, err := os.Readlink(y.lower.Path); err == nil {
			hint = "it is a symlink to " + target + "; list the real directory in persistent_dirs"
		}
		return fail.New("cannot persist "+y.dir+": in the image, "+y.lower.Name+" is not a directory", hint)
	}
	return nil
}

// prepare readies the directories of a layer that no sandbox uses.
func (y *layer) prepare(root layertree.Node) error {
	if err := y.findLower(root); err != nil {
		return err
	}
	// Private, because a layer can hold setuid programs.
	if err := errors.Join(os.MkdirAll(y.profile.Dir, 0o700), os.Chmod(y.profile.Dir, 0o700)); err != nil {
		return err
	}
	if err := y.unmount(); err != nil {
		return err
	}
	if err := makeOver(y.changes(), y.lower); err != nil {
		return err
	}
	// fuse-overlayfs empties work/ when it starts, wherever a symlink of that name leads.
	for _, dir := range []string{y.work(), y.work() + "/work", y.merged()} {
		if _, err := makeReal(dir); err != nil {
			return err
		}
	}
	return nil
}

// makeReal makes a directory if it is missing, and refuses anything else in its place.
func makeReal(dir string) (isNew bool, err error) {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return true, os.Mkdir(dir, 0o700)
	} else if err == nil && !info.IsDir() {
		err = fail.New(dir+" is not a real directory", "a sandbox may have planted it; look at it, then remove it")
	}
	return false, err
}

// makeOver is makeReal for a layer's changes. A new directory gets the owner and mode of the one below, since the
// layer's are what show.
func makeOver(dir string, lower layertree.Node) error {
	if isNew, err := makeReal(dir); err != nil || !isNew {
		return err
	}
	if lower.IsDir() {
		return copyAccess(lower.Info, dir)
	}
	return os.Chmod(dir, usualMode(lower.Name))
}

// usualMode is for a directory that the image lacks.
func usualMode(dir string) fs.FileMode {
	switch dir {
	case plan.Home:
		return 0o700
	case "/tmp", "/var/tmp":
		return 0o777 | fs.ModeSticky
	}
	return 0o755
}

// checkAccounts guards Podman, which opens passwd and group of a mounted /etc on the host, and follows symlinks there.
func (y *layer) checkAccounts() error {
	if y.dir != "/etc" {
		return nil
	}
	// A running sandbox could plant one after the check. gVisor resolves symlinks itself. Linux has this from 5.14.
	_ = unix.MountSetattr(unix.AT_FDCWD, y.merged(), 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSYMFOLLOW})
	for _, name := range []string{"passwd", "group"} {
		info, err := os.Lstat(filepath.Join(y.merged(), name))
		if err == nil && (!info.Mode().IsRegular() || info.Size() > maxAccounts) {
			return fail.New("the saved /etc/"+name+" is not a plain file of a usual size",
				"while no sandbox uses it, delete "+filepath.Join(y.changes(), name)+
					"; if that is not there, take /etc off persistent_dirs")
		}
	}
	return nil
}
