package stage

import "lazaret/internal/plan"

// EmptyDir returns a mount that covers target with an empty, read-only directory.
func (s *Stage) EmptyDir(target string) (plan.Mount, error) {
	name := s.table.newName()
	if err := s.makeDirs(name); err != nil {
		return plan.Mount{}, err
	}
	return s.readOnlyView(name, target)
}
