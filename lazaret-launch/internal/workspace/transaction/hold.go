package transaction

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
)

// mount tells apart the places between which a rename does not work.
type mount struct {
	id           uint64
	major, minor uint32 // each subvolume of btrfs has its own
}

func mountAt(dir int, name string) (mount, error) {
	var stat unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat)
	return mount{stat.Mnt_id, stat.Dev_major, stat.Dev_minor}, err
}

// mountOf returns the mount of the nearest directory above name that exists, and that directory.
func (t *Transaction) mountOf(name string) (found mount, above string) {
	for {
		err := t.tree.InParent("stat", name, func(dir int, _ string) (err error) {
			found, err = mountAt(dir, "")
			return err
		})
		if name = path.Dir(name); err == nil || name == "." {
			return found, name
		}
	}
}

// Hold returns a private directory from which a file can be renamed to name. It goes when the transaction ends.
// Names in it that start with "old-" are taken.
func (t *Transaction) Hold(name string) (string, error) {
	where, above := t.mountOf(name)
	if dir, known := t.holding[where]; known {
		return dir, nil
	}
	parent, err := t.shelterOn(where, above)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, ".lazaret-"+t.ID)
	t.Holds = append(t.Holds, dir)
	if err := t.journal.write(t.record, quick); err != nil {
		return "", err
	}
	if err := t.between("make a holding directory"); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	t.holding[where] = dir
	// After a kill, `git add` then takes none of it.
	return dir, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
}

// shelterOn prefers a place that no sandbox can write. Failing that, it takes the project's topmost on the mount.
func (t *Transaction) shelterOn(where mount, dir string) (string, error) {
	for _, shelter := range append(slices.Clip(t.Shelters), t.journal.dir) {
		if other, err := mountAt(unix.AT_FDCWD, shelter); err == nil && other == where {
			return shelter, nil
		}
	}
	if t.Exposed {
		return "", fail.New("the new files would have to be made where a running sandbox can change them",
			"stop the sandboxes that work in place in "+t.Top+", then try again")
	}
	for dir != "." {
		if other, _ := t.mountOf(dir); other != where {
			break
		}
		dir = path.Dir(dir)
	}
	return filepath.Join(t.Top, dir), nil
}

// removeHold follows no symlink within the project, where a sandbox may have been at work since.
func (t *Transaction) removeHold(dir string) error {
	inside, err := filepath.Rel(t.Project, dir)
	if err != nil || !filepath.IsLocal(inside) {
		return os.RemoveAll(dir)
	}
	if stamp, _ := t.tree.Stat(inside); !stamp.IsDir() {
		return nil
	}
	return os.RemoveAll(dir)
}
