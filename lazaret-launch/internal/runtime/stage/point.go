package stage

import (
	"strconv"

	"lazaret/internal/plan"
)

// A Point is a directory of the stage on which a file system is mounted for the sandbox. Such a mount is in no other
// namespace, and ends with the stage.
type Point struct {
	Path string // for the job of MountOn, and for what that starts
	View string // the same directory, for any thread of this process
}

// MountOn gives the sandbox m, whose source is what job mounts on a new Point. job runs in the stage's mount
// namespace, on the thread that Start uses.
func (s *Stage) MountOn(m plan.Mount, job func(Point) error) error {
	name := s.table.newName()
	if err := s.makeDirs(name); err != nil {
		return err
	}
	point := Point{Path: s.Path(name)}
	err := s.do(func() (err error) {
		if s.handle == nil {
			if s.handle, err = s.root.Open("."); err != nil {
				return err
			}
		}
		point.View = "/proc/self/fd/" + strconv.Itoa(int(s.handle.Fd())) + "/" + name
		return job(point)
	})
	if err != nil {
		return err
	}
	m.Source = point.Path
	return s.table.add(m)
}
