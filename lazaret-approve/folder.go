package main

import (
	"fmt"
	"os"

	"lazaret/internal/fail"
	"lazaret/policy/subpath"
)

var errMoved = fail.New("the project has been moved or deleted, so nothing was run", "if it was only moved, ask again")

// projectDir returns where the project is now. Another may lie where it was at the launch.
func (s *sandbox) projectDir() (string, error) {
	if s.folder == nil || s.isProject(s.manifest.Project) {
		return s.manifest.Project, nil
	}
	now, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", s.folder.Fd()))
	if err != nil || !s.isProject(now) {
		return "", errMoved
	}
	return now, nil
}

func (s *sandbox) isProject(dir string) bool {
	if s.folder == nil {
		return true
	}
	held, heldErr := s.folder.Stat()
	named, namedErr := os.Stat(dir)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// writable adds the project's new place, which no record has yet.
func (s *sandbox) writable() func(path string) bool {
	recorded := s.approver.writable()
	dir, err := s.projectDir()
	return func(path string) bool {
		return recorded(path) || err == nil && dir != s.manifest.Project && subpath.Within(path, dir)
	}
}
