package prepared

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// The parts of a result.
const (
	addedName    = "added"
	changedName  = "changed"
	gitName      = "git"
	servicesName = "services"
)

// Places are a sandbox's directories on the host.
type Places struct {
	Workspace string
	Git       string // "" if it has none
}

// copyInto copies the directory source to a name beneath top, in which a sandbox may have put symlinks.
func copyInto(source, top, name string, mode clone.Mode) error {
	if info, err := os.Lstat(source); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // the result has no such part
	}
	tree, err := hostiledir.Open(top)
	if err != nil {
		return err
	}
	defer tree.Release()
	if err := tree.MkdirAll(name, 0o755); err != nil {
		return err
	}
	target, err := tree.Open(name + "/.")
	if err != nil {
		return err
	}
	defer target.Close()
	err = clone.Tree(context.Background(), source, clone.PathOf(target), mode)
	if err != nil {
		return fmt.Errorf("cannot copy the result of the set-up: %w", err)
	}
	return nil
}

func (s *Sandbox) part(name string) string {
	return filepath.Join(s.Cache.Store(s.result.Name).Root(), name)
}

// copyServices gives the sandbox's services the data that they had when the set-up ended, whole or not at all.
func (s *Sandbox) copyServices() error {
	const draft = servicesName + ".draft"
	if _, err := os.Lstat(s.part(servicesName)); err != nil {
		return nil //nolint:nilerr // it had none
	}
	top := s.Store.Root()
	if err := os.RemoveAll(filepath.Join(top, draft)); err != nil {
		return err
	}
	if err := copyInto(s.part(servicesName), top, draft, clone.Copy); err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(top, servicesName)) // it is empty or missing
	return os.Rename(filepath.Join(top, draft), filepath.Join(top, servicesName))
}

// CopyModules comes at each launch, since a git directory is made anew now and then.
func (s *Sandbox) CopyModules(places Places) error {
	for _, name := range s.result.Modules {
		if _, err := os.Lstat(filepath.Join(places.Git, name)); err == nil || places.Git == "" {
			continue
		}
		if err := copyInto(filepath.Join(s.part(gitName), name), places.Git, name, clone.Copy); err != nil {
			return err
		}
	}
	return nil
}

// deliver gives a new private checkout what is not mounted. A file of the user's `copy` outranks an added one.
func (s *Sandbox) deliver(checkout string) error {
	tree, err := hostiledir.Open(checkout)
	if err != nil {
		return err
	}
	defer tree.Release()
	var errs []error
	for _, name := range s.result.Removed {
		errs = append(errs, tree.RemoveAll(name))
	}
	errs = append(errs,
		copyInto(s.part(changedName), checkout, ".", clone.Replace),
		copyInto(s.part(addedName), checkout, ".", clone.Copy))
	for _, name := range s.result.Small {
		source := s.Cache.Store(s.result.Name).Dir(path.Join(plan.Workspace, name))
		errs = append(errs, copyInto(source, checkout, name, clone.Copy))
	}
	return errors.Join(errs...)
}

// Holder returns the mount that shows file, which lies in the own directory dir, while the sandbox is not running.
// There is none for a directory that is partly the sandbox's and partly the result's.
func (s *Sandbox) Holder(dir, file string) (mount plan.Mount, isWhole bool) {
	s.Load()
	result, _ := s.Beneath()
	mount = plan.Mount{Source: s.Store.Dir(dir), Target: dir}
	if !result.Exists() {
		return mount, true
	}
	name := path.Join(".", strings.TrimPrefix(file, dir))
	ours, theirs := lookAt(s.Store.Dir(dir), name), lookAt(result.Dir(dir), name)
	if theirs != nil && ours == nil {
		return plan.Mount{Source: result.Dir(dir), Target: dir, ReadOnly: true}, true
	}
	return mount, theirs == nil || !ours.IsDir()
}

// lookAt returns nil if there is no such file.
func lookAt(top, name string) fs.FileInfo {
	tree, err := hostiledir.Open(top)
	if err != nil {
		return nil
	}
	defer tree.Release()
	info, _ := tree.Lstat(name)
	return info
}

// installedBeside names the directory that a package manager fills beside each of these files.
var installedBeside = map[string]string{
	"package.json": "node_modules", "pyproject.toml": ".venv", "requirements.txt": ".venv",
}

// hostsOwn guesses, where no result says so, which of the user's directories a set-up would install into.
func hostsOwn(project string) []string {
	tree, err := hostiledir.Open(project)
	if err != nil {
		return nil
	}
	defer tree.Release()
	var found []string
	dirs := []string{"."}
	for i := 0; i < len(dirs) && len(found) < maxMounts; i++ {
		entries, _ := tree.List(dirs[i], results.MaxListed) // what cannot be listed is not covered
		for _, entry := range entries {
			name := path.Join(dirs[i], entry.Name())
			switch installed := installedBeside[entry.Name()]; {
			case installed != "":
				found = append(found, path.Join(dirs[i], installed))
			case !entry.IsDir():
			case entry.Name() == "node_modules" || entry.Name() == ".venv":
				found = append(found, name)
			case !mayBeFixture(entry.Name()) && strings.Count(name, "/") < maxCoverDepth:
				dirs = append(dirs, name)
			}
		}
	}
	return slices.DeleteFunc(found, func(name string) bool {
		info, err := tree.Lstat(name)
		return err == nil && !info.IsDir()
	})
}

// mayBeFixture is true of a directory in which a node_modules may well be tracked.
func mayBeFixture(name string) bool {
	return name[0] == '.' || strings.Contains(name, "test") || strings.Contains(name, "fixture") || name == "vendor"
}
