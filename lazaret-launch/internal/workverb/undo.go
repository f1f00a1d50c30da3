package workverb

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/errand"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/undo"
	"lazaret/lazaret-launch/internal/workspace/userside"
	"lazaret/policy/subpath"
)

func (s scene) undo(ctx context.Context, operands []string, flags launchreview.Flags) error {
	return clearingUp(ctx, func(ctx context.Context) error {
		return s.undoPaths(ctx, operands[0], operands[1:], flags)
	})
}

func (s scene) undoPaths(ctx context.Context, name string, paths []string, flags launchreview.Flags) error {
	project, err := s.undoProject(ctx, name)
	if err != nil {
		return err
	}
	if flags.List {
		for _, save := range project.Store.List(name) {
			fmt.Printf("%4d  %s\n", save.Number, save.Describe())
		}
		return nil
	}
	if working := s.workingInPlace(project.Top); working != "" {
		return fail.New(working+" is still working on these files, so nothing was changed",
			"run: lazaret-launch stop "+working)
	}
	if flags.Forget {
		if err := confirmUnlessEnded(ctx, flags.Yes, "Delete its saves?", "nothing was deleted"); err != nil {
			return err
		}
		return project.Store.Forget(ctx, name)
	}
	request := undo.Request{Name: name, Number: flags.To, StateDir: s.Dirs.State, Tell: cli.Tell}
	request.Confirm = func() error { return confirmUnlessEnded(ctx, flags.Yes, "Undo?", "nothing was changed") }
	if request.Paths, err = inProject(project.Top, paths); err != nil {
		return err
	}
	return project.Undo(ctx, request)
}

func (s scene) undoProject(ctx context.Context, name string) (undo.Project, error) {
	root, dataRoot := s.Project, s.DataRoot
	s.running(root, name) // it waits for one that is stopping
	if err := errand.CatchUp(s.Dirs); err != nil {
		return undo.Project{}, err
	}
	project, err := userside.UndoProject(s.Dirs, dataRoot, root, nil)
	if err == nil && len(project.Store.List(name)) > 0 {
		// A repository that has appeared in a plain folder may be the sandbox's, and is not opened.
		if slices.ContainsFunc(project.Store.List(name), undo.Summary.InRepository) {
			project.Hosts, err = userside.Hosts(ctx, s.Dirs, root)
		}
		return project, err
	}
	hint := "only a launch in place saves your files; run this in the project where it was launched"
	if err == nil && len(project.Store.Names()) > 0 {
		hint = "only a launch in place saves your files; this project has saves of: " +
			strings.Join(project.Store.Names(), ", ")
	}
	return project, fail.New("nothing is saved for "+escape.Text(name)+" in "+root, hint)
}

// workingInPlace returns a live sandbox that can write some of the files under top, or "".
func (s scene) workingInPlace(top string) string {
	for _, m := range clientkeeper.Live(s.Dirs.Run) {
		if m.Private || !subpath.Within(m.Project, top) && !subpath.Within(top, m.Project) {
			continue
		}
		if _, running := s.running(m.Project, m.Name); running {
			return m.Name
		}
	}
	return ""
}

// inProject makes paths of the command line relative to the top. Their own symlinks are not followed.
func inProject(top string, paths []string) ([]string, error) {
	var names []string
	for _, given := range paths {
		full := given
		if !filepath.IsAbs(given) {
			here, err := filepath.EvalSymlinks("/proc/self/cwd")
			if err != nil {
				return nil, err
			}
			full = filepath.Join(here, given)
		}
		name, err := filepath.Rel(top, full)
		if err != nil || given == "" || !filepath.IsLocal(name) {
			return nil, fail.New(escape.Quote(given)+" is not in the project, "+top, "name a path below it")
		}
		names = append(names, name)
	}
	return names, nil
}
