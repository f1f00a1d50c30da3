package stage

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path"

	"lazaret/internal/proto/wire"
)

// sharedDir is the part of the tmpfs that the sandbox sees, read-only, at plan.RunDir.
const sharedDir = "shared"

// Share replaces the file name under plan.RunDir in one step. A running sandbox sees the change at once.
func (s *Stage) Share(name string, data []byte) error { return s.share(name, data, 0o644) }

// ShareProgram is Share for an executable.
func (s *Stage) ShareProgram(name string, data []byte) error { return s.share(name, data, 0o755) }

func (s *Stage) share(name string, data []byte, mode fs.FileMode) error {
	draft := "draft-" + rand.Text()
	if err := errors.Join(s.root.WriteFile(draft, data, mode), s.root.Chmod(draft, mode)); err != nil {
		return err
	}
	name = path.Join(sharedDir, name)
	if err := s.makeDirs(path.Dir(name)); err != nil {
		return err
	}
	return s.root.Rename(draft, name)
}

// ShareLink makes name under plan.RunDir a symlink.
func (s *Stage) ShareLink(name, target string) error {
	name = path.Join(sharedDir, name)
	if err := s.makeDirs(path.Dir(name)); err != nil {
		return err
	}
	return s.root.Symlink(target, name)
}

// Unshare removes a name under plan.RunDir.
func (s *Stage) Unshare(name string) error { return s.root.RemoveAll(path.Join(sharedDir, name)) }

// ShareSocket listens at name, directly under plan.RunDir. Such a socket is in no directory of the host.
func (s *Stage) ShareSocket(name string) (*net.UnixListener, error) {
	dir, err := s.root.Open(sharedDir)
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(dir)
	return wire.Listen(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name))
}

// WriteFile writes a name of Root, and makes its parents. Any user inside can read it, whatever the host's umask.
func (s *Stage) WriteFile(name string, data []byte) error {
	if err := s.makeDirs(path.Dir(name)); err != nil {
		return err
	}
	return errors.Join(s.root.WriteFile(name, data, 0o644), s.root.Chmod(name, 0o644))
}

func (s *Stage) makeDirs(name string) error {
	err := s.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.makeDirs(path.Dir(name)); err == nil {
			err = s.root.Mkdir(name, 0o755)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.root.Chmod(name, 0o755)
}
