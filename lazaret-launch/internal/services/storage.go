package services

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/lazaret-launch/internal/services/roster"
	"lazaret/policy/subpath"
)

// Folders beside those of the services, whose names cannot start with a dot. As there, all that a service can write
// lies beneath "data".
const (
	volumesDir = ".volumes/data" // by the volume's name
	copiesDir  = ".copies/data"  // of the project's files, for the services that may write them
)

// makeStorage makes the directories that the services keep, and gives each service its mounts. It goes through the
// services one by one, since they share some.
func (g *Group) makeStorage(ctx context.Context) error {
	for _, step := range []func(*service) error{
		func(s *service) error { return s.adopt(g.Store) },
		func(s *service) error { return s.fillFromImage(ctx, g.Config) },
		func(s *service) error { return errors.Join(s.addNamed(g.Store), s.makeWorkingDir(g.Store)) },
	} {
		for _, s := range g.services {
			if err := step(s); err != nil {
				return s.notStarted(err)
			}
		}
	}
	return nil
}

func (s *service) dataName(target string) string {
	return filepath.Join(s.Name, "data", own.Encode(target))
}

func volumeName(m plan.ServiceMount) string {
	return filepath.Join(volumesDir, "v-"+url.PathEscape(m.Volume))
}

// fillFromImage makes the service's own directories, and the volumes for which its image has a start.
func (s *service) fillFromImage(ctx context.Context, c Config) error {
	if _, err := c.Store.MakeService(s.Name, nil); err != nil {
		return err
	}
	tree, release, err := persist.OpenImage(ctx, c.Tools.Tools, s.From)
	if err != nil {
		return err
	}
	defer release()
	s.lacksDir = s.Dir != "" && tree.Lacks(path.Join("/", s.Dir))
	canHold := func(dir string) bool { return tree.HasDir(dir) || tree.Lacks(dir) }
	for _, target := range s.ownDirs(canHold) {
		fill := func(dir string) error { return tree.CopyDir(target, dir) }
		source, err := c.Store.MakeService(s.dataName(target), fill)
		if err != nil {
			return err
		}
		s.mounts = append(s.mounts, plan.Mount{Source: source, Target: target, Alone: true})
	}
	for _, m := range s.Mounts {
		if m.Volume != "" && tree.HasDir(m.Target) {
			_, err = c.Store.MakeService(volumeName(m), func(dir string) error { return tree.CopyDir(m.Target, dir) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// earlierData is where the releases that obeyed no such mount kept what the service wrote there.
func (s *service) earlierData(store own.Store, m plan.ServiceMount) string {
	return filepath.Join(roster.Dir(store), s.dataName(m.Target))
}

// adopt makes volumes of the data that an earlier release kept for this service alone.
func (s *service) adopt(store own.Store) error {
	for _, m := range s.Mounts {
		earlier, shared := s.earlierData(store, m), filepath.Join(roster.Dir(store), volumeName(m))
		if m.Volume == "" || !exists(earlier) || exists(shared) {
			continue
		}
		if _, err := store.MakeService(volumesDir, nil); err != nil {
			return err
		}
		if err := os.Rename(earlier, shared); err != nil {
			return err
		}
	}
	return nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// addNamed adds the volumes and the copies of the project's files.
func (s *service) addNamed(store own.Store) error {
	for _, m := range s.Mounts {
		var source string
		var err error
		switch {
		case m.Text != nil:
			continue
		case m.Volume != "":
			source, err = store.MakeService(volumeName(m), nil)
		case m.ReadOnly && m.Copy != "":
			source = filepath.Join(m.Copy, plan.CopyName)
		case m.Copy == "" && exists(s.earlierData(store, m)):
			source = s.earlierData(store, m)
		default:
			source, err = writableCopy(store, m)
		}
		if err != nil {
			return err
		}
		s.mounts = append(s.mounts, plan.Mount{Source: source, Target: m.Target, ReadOnly: m.ReadOnly})
	}
	return nil
}

// writableCopy is kept for as long as the committed files stay the same. Whichever user a service runs as can write
// in its folders, as in one of the user's own.
func writableCopy(store own.Store, m plan.ServiceMount) (string, error) {
	name := filepath.Join(copiesDir, "c-"+url.PathEscape(m.Source)+"@"+filepath.Base(m.Copy))
	made, err := store.MakeService(name, func(dir string) error {
		var err error
		if m.Copy == "" {
			err = os.Mkdir(filepath.Join(dir, plan.CopyName), 0o700)
		} else {
			err = os.CopyFS(dir, os.DirFS(m.Copy))
		}
		if err != nil {
			return err
		}
		return filepath.WalkDir(filepath.Join(dir, plan.CopyName), openToAll)
	})
	return filepath.Join(made, plan.CopyName), err
}

func openToAll(name string, entry fs.DirEntry, err error) error {
	if err != nil || entry.Type() == fs.ModeSymlink {
		return err
	}
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return os.Chmod(name, 0o777)
	case info.Mode()&0o100 != 0:
		return os.Chmod(name, 0o755)
	}
	return os.Chmod(name, 0o644) // MySQL passes over settings that anyone may write
}

// makeWorkingDir supplies a working_dir that does not exist, as Docker does.
func (s *service) makeWorkingDir(store own.Store) error {
	dir := path.Join("/", s.Dir)
	if s.Dir == "" || slices.Contains(s.Fresh, dir) {
		return nil
	}
	var around plan.Mount
	for _, m := range s.mounts {
		if subpath.Within(dir, m.Target) && len(m.Target) > len(around.Target) {
			around = m
		}
	}
	switch {
	case around.Source != "" && !around.ReadOnly:
		if root, err := os.OpenRoot(around.Source); err == nil {
			_ = root.MkdirAll("."+dir[len(around.Target):], 0o755) // if this fails, the command says why
			return root.Close()
		}
	case around.Source == "" && s.lacksDir:
		source, err := store.MakeService(s.dataName(dir), nil)
		s.mounts = append(s.mounts, plan.Mount{Source: source, Target: dir})
		return err
	}
	return nil
}

func (s *service) mountAll(annex *stage.Stage) error {
	var errs []error
	for _, m := range s.mounts {
		errs = append(errs, annex.Add(m))
	}
	for _, m := range s.Mounts {
		if m.Text != nil {
			errs = append(errs, annex.AddFile(m.Target, []byte(*m.Text)))
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(s.Fresh))) {
		if dir != "/dev/shm" && !s.isMounted(dir) { // every container has the former
			errs = append(errs, annex.Add(plan.Mount{Target: dir, ForAll: true, Size: s.sizeOf(dir)}))
		}
	}
	return errors.Join(errs...)
}
