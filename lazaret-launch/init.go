package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/proto/launchsurvey"
)

func initCommand(a *app) *cobra.Command {
	var user, show bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a lazaret.toml for this project",
		Long: "Write a lazaret.toml at the top of the project. " +
			"It names the project's devcontainer.json and compose file, and\n" +
			"installs what its lock files list. Without such files it holds the usual settings, commented out.\n" +
			"No file is ever overwritten.",
		Args: operands(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if show {
				return a.printStarter()
			}
			return a.writeStarter(user)
		},
	}
	cmd.Flags().BoolVar(&user, "user", false,
		"write the file for all your projects, ~/.config/lazaret/config.toml, instead")
	cmd.Flags().BoolVar(&show, "print", false, "print the project's file, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("user", "print")
	return cmd
}

func (a *app) writeStarter(user bool) error {
	root, err := a.Project()
	path, mode := filepath.Join(root, config.ProjectFile), fs.FileMode(0o644)
	if user {
		path, mode, err = filepath.Join(a.Dirs.Config, config.UserFile), 0o600, os.MkdirAll(a.Dirs.Config, 0o700)
	}
	var found launchsurvey.Answer
	if err == nil && !user {
		if found, err = a.propose(root); err != nil {
			return err
		}
	}
	if err == nil {
		err = writeNew(path, cmp.Or(found.Settings, config.Starter), mode)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return fail.New(path+" already exists",
			"edit it; lazaret-launch check validates it, and init --print shows what init would write")
	case err != nil:
		return fail.Hint(err, "check that the directory is writable and that its disk has room")
	case user:
		cli.Tell("wrote " + path + "; after an edit, run: lazaret-launch check")
		return nil
	case len(found.Files) > 0:
		cli.Tell("wrote " + path + ", from " + strings.Join(found.Files, ", ") +
			"\nread it, then run: lazaret-launch trust")
		return nil
	}
	cli.Tell("wrote " + path + "; after an edit, run: lazaret-launch trust")
	return trust.Trusted(a.Dirs.State).Put(path, []byte(config.Starter)) // it is all comments
}

// printStarter is for a project that has a file already.
func (a *app) printStarter() error {
	root, err := a.Project()
	if err != nil {
		return err
	}
	found, err := a.propose(root)
	if err != nil {
		return err
	}
	_, err = fmt.Print(cmp.Or(found.Settings, config.Starter))
	return err
}

func (a *app) propose(root string) (launchsurvey.Answer, error) {
	a.WithholdSecrets()
	return launchsurvey.Ask(launchsurvey.Question{Dirs: a.Dirs, Root: []byte(root), Propose: true})
}

// writeNew follows no symlink, not even a dangling one that a sandbox left under that name.
func writeNew(path, content string, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
