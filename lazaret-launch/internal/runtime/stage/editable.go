package stage

import (
	"fmt"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
)

// editableRoom is how much a container may add to an editable file.
const editableRoom = 1 << 20

// AddEditableFile gives the container a file at target that its root may change, until the container ends.
// The file has a small tmpfs to itself, so it cannot fill the stage's.
func (s *Stage) AddEditableFile(target string, data []byte) error {
	dir := s.table.newName()
	if err := s.makeDirs(dir); err != nil {
		return err
	}
	err := s.do(func() error {
		options := fmt.Sprint("size=", len(data)+editableRoom)
		err := unix.Mount("lazaret", s.Path(dir), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options)
		return os.NewSyscallError("mount", err)
	})
	if err != nil {
		return err
	}
	name := path.Join(dir, "file")
	if err := s.WriteFile(name, data); err != nil {
		return err
	}
	return s.table.add(plan.Mount{Source: s.Path(name), Target: target})
}
