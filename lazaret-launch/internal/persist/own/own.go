// Package own keeps the directories that belong to one sandbox: one name, in one project. They outlast a run, no other
// sandbox mounts them, and discard removes them.
//
//	<data_root>/.own/<project key>/<name>/
//	    format           the version of this layout
//	    root/            its own layer: what it has changed in persistent_dirs, laid out as inside
//	    work/            the overlays' scratch space, and the layer's records
//	    setup.json       what its set-up was run for, beside a link that keeps the set-up's result
//	    dirs/<path>      a directory of sandbox_dirs, named by [Encode]
//	    files/<path>     a file of sandbox_files
//	    services/<name>  the data of a service
//
// A sandbox writes everything in root and in the last three, so that is hostile.
package own

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/podman"
)

const (
	format     = 2 // in format 1, the built-in profiles listed directories and files for it
	formatName = "format"

	draftSuffix   = "%draft"   // Encode never puts these letters after a percent sign
	removedSuffix = ".removed" // of a store that an earlier release had begun to delete
)

// Store is all that one sandbox keeps for itself. It need not exist.
type Store struct{ root string }

// Of returns the store of a sandbox. projectKey is the project's lasting identity.
func Of(dataRoot, projectKey, name string) Store {
	return Store{root: filepath.Join(dataRoot, ".own", projectKey, name)}
}

// At returns the store in a directory that is no sandbox's, such as the result of a set-up.
func At(dir string) Store { return Store{root: dir} }

// Names lists the sandboxes of a project that have a store.
func Names(dataRoot, projectKey string) []string {
	var names []string
	entries, _ := os.ReadDir(Of(dataRoot, projectKey, "").root) // no directory, no stores
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), removedSuffix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Encode makes one file name of an absolute path: /usr is "usr", and /var/lib/my_db is "var_lib_my%5Fdb".
// The result holds no colon and no two underscores in a row.
func Encode(dir string) string {
	return strings.NewReplacer("/", "_", "_", "%5F", "%", "%25", ":", "%3A").Replace(dir[1:])
}

// Decode undoes Encode.
func Decode(name string) string {
	dir, _ := url.PathUnescape(strings.ReplaceAll(name, "_", "/"))
	return "/" + dir
}

// Root is the store's directory.
func (s Store) Root() string { return s.root }

// Exists says whether the sandbox has kept anything.
func (s Store) Exists() bool {
	_, err := os.Lstat(s.root)
	return err == nil
}

// Dir returns where the directory at target, an absolute path inside the sandbox, lies on the host.
func (s Store) Dir(target string) string { return filepath.Join(s.root, "dirs", Encode(target)) }

// Make returns Dir(target), and makes it if it is missing. A new directory is first given to fill, which may be nil.
// It appears whole or not at all.
func (s Store) Make(target string, fill func(dir string) error) (string, error) {
	return s.Dir(target), s.make(s.Dir(target), fill)
}

// MakeFile returns where the file at target lies on the host, and makes an empty one if it is missing.
func (s Store) MakeFile(target string) (string, error) {
	file := filepath.Join(s.root, "files", Encode(target))
	if err := s.Open(); err != nil {
		return "", err
	}
	if _, err := os.Lstat(file); err == nil {
		return file, nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	return file, os.WriteFile(file, nil, 0o600)
}

// Refill gives the directory at target, which must be empty, what fill puts into a new one. Unlike Make, it works
// while the sandbox has the directory mounted. Each entry appears whole, and none replaces one of the sandbox's.
func (s Store) Refill(target string, fill func(dir string) error) error {
	dir, draft := s.Dir(target), s.Dir(target)+draftSuffix
	defer os.RemoveAll(draft) // the next draft starts by trying again
	if err := makeDraft(draft, fill); err != nil {
		return err
	}
	var top unix.Stat_t
	if err := unix.Stat(draft, &top); err != nil {
		return err
	}
	entries, err := os.ReadDir(draft)
	errs := []error{err, unix.Chown(dir, int(top.Uid), int(top.Gid)), unix.Chmod(dir, top.Mode&^unix.S_IFMT)}
	for _, entry := range entries {
		from, to := filepath.Join(draft, entry.Name()), filepath.Join(dir, entry.Name())
		errs = append(errs, unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE))
	}
	return errors.Join(errs...)
}

// MakeService is Make for the data of a service.
func (s Store) MakeService(name string, fill func(dir string) error) (string, error) {
	dir := filepath.Join(s.root, "services", name)
	return dir, s.make(dir, fill)
}

func (s Store) make(dir string, fill func(dir string) error) error {
	if err := s.Open(); err != nil {
		return err
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft := dir + draftSuffix
	if err := makeDraft(draft, fill); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

func makeDraft(draft string, fill func(dir string) error) error {
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(draft, 0o700), os.Chmod(draft, 0o755)); err != nil {
		return err
	}
	if fill != nil {
		if err := fill(draft); err != nil {
			return errors.Join(err, os.RemoveAll(draft))
		}
	}
	return nil
}

// Open makes the store, or checks the format of the one that is there.
func (s Store) Open() error {
	file := filepath.Join(s.root, formatName)
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		// Private, because a sandbox can leave setuid programs here.
		if err := os.MkdirAll(s.root, 0o700); err != nil {
			return err
		}
		return atomicfile.Write(file, fmt.Appendln(nil, format), 0o600)
	}
	if version, _ := strconv.Atoi(strings.TrimSpace(string(text))); version > format {
		return fail.New(s.root+" was written by a newer Lazaret", "upgrade Lazaret, or use another --name")
	}
	return err
}

// Targets lists the paths inside the sandbox at which it has kept something.
func (s Store) Targets() []string {
	var targets []string
	entries, _ := os.ReadDir(filepath.Join(s.root, "dirs")) // no directory, nothing kept
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), draftSuffix) {
			targets = append(targets, Decode(entry.Name()))
		}
	}
	slices.Sort(targets)
	return targets
}

// RemoveTree goes through Podman's user namespace if it must: a database's files belong to a subordinate id.
func RemoveTree(ctx context.Context, dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	tools, err := podman.Find()
	if err != nil {
		return err
	}
	cmd := tools.Command(ctx, "unshare", "rm", "-rf", "--", dir)
	if tools.Root {
		cmd = exec.CommandContext(ctx, "rm", "-rf", "--", dir)
	}
	cmd.Dir = "/"
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot delete all of %s: %w: %.1000s", dir, err, out)
	}
	return nil
}
