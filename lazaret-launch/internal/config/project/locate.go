package project

import (
	"errors"
	"path/filepath"

	"lazaret/lazaret-launch/internal/workspace/origin"
	"lazaret/policy/subpath"
)

// Located is a project, and the top of the nearest repository on the way to it that a sandbox made, if any.
type Located struct {
	Project
	Made string
}

// Locate returns the project around dir. No repository that a sandbox made moves its top, and so sheds its rules.
// hasRules reports whether a directory has a configuration that the user trusts.
func Locate(dir, stateDir string, hasRules func(dir string) (bool, error)) (Located, error) {
	var found Located
	var around string // what the sandbox had that made it
	var failure error
	project, err := find(dir, func(top string) bool {
		mark, isMade, err := origin.Get(stateDir, filepath.Join(top, ".git"))
		failure = errors.Join(failure, err)
		if isMade && found.Made == "" {
			found.Made, around = top, mark.Around
		}
		return !isMade
	})
	found.Project = project
	if err = errors.Join(err, failure); err != nil || found.Made == "" || project.Repo {
		return found, err
	}
	// None of the user's repositories is around it, but a plain directory can have rules too.
	start := project.Root
	for top := found.Made; top != "/" && top != around && subpath.Within(top, around); {
		top = filepath.Dir(top)
		if has, err := hasRules(top); has || err != nil {
			found.Project = at(top, start)
			return found, err
		}
	}
	found.Project = at(start, start)
	return found, nil
}
