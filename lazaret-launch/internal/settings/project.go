package settings

import (
	"path/filepath"

	"lazaret/internal/fail"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/config/project"
	"lazaret/lazaret-launch/internal/workspace/origin"
)

// locate finds the project around the current directory.
func (r *Reader) locate() (project.Located, error) {
	return project.Locate(".", r.Dirs.State, func(dir string) (bool, error) {
		_, isTrusted, err := trust.Trusted(r.Dirs.State).Get(filepath.Join(dir, config.ProjectFile))
		return isTrusted, err
	})
}

// announceProject tells of a repository that a sandbox made around the current directory.
// One that is the project has then been noticed, and counts as the user's.
func (r *Reader) announceProject() error {
	found, err := r.locate()
	if err != nil || found.Made == "" {
		return err
	}
	made := "the repository in " + found.Made + " appeared while a sandbox worked there"
	if found.Made != found.Root {
		cli.Tell(made + ", so the project is still " + found.Root + "\n" +
			"to make it a project of its own, with none of the rules around it: lazaret-launch trust --repository")
		return nil
	}
	cli.Tell(made + "; it is this launch's project")
	_, err = origin.Forget(r.Dirs.State, filepath.Join(found.Made, ".git"))
	return err
}

// AdoptRepository lets a repository that a sandbox made be the top of a project.
func (r *Reader) AdoptRepository() error {
	found, err := r.locate()
	if err != nil {
		return err
	}
	if found.Made == "" {
		return fail.New("no sandbox made a repository here; the project is "+found.Root, "")
	}
	if _, err := origin.Forget(r.Dirs.State, filepath.Join(found.Made, ".git")); err != nil {
		return err
	}
	cli.Tell(found.Made + " is now a project of its own; no lazaret.toml above it applies there")
	return nil
}

// Project returns the top of the current project.
func (r *Reader) Project() (string, error) {
	found, err := r.locate()
	return found.Root, err
}
