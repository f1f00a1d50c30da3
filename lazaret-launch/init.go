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
			if user {
				return a.writeUserStarter()
			}
			return a.writeProjectStarter(show)
		},
	}
	cmd.Flags().BoolVar(&user, "user", false,
		"write the file for all your projects, ~/.config/lazaret/config.toml, instead")
	cmd.Flags().BoolVar(&show, "print", false, "print the project's file, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("user", "print")
	return cmd
}

func (a *app) writeUserStarter() error {
	path := filepath.Join(a.Dirs.Config, config.UserFile)
	if err := writeNew(path, config.Starter, 0o600); err != nil {
		return err
	}
	cli.Tell("wrote " + path + "; after an edit, run: lazaret-launch check")
	return nil
}

func (a *app) writeProjectStarter(onlyPrint bool) error {
	root, err := a.Project()
	if err != nil {
		return err
	}
	a.WithholdSecrets()
	found, err := launchsurvey.Ask(launchsurvey.Question{Dirs: a.Dirs, Root: []byte(root), Propose: true})
	if err != nil {
		return err
	}
	path, text := filepath.Join(root, config.ProjectFile), cmp.Or(found.Settings, config.Starter)
	if onlyPrint {
		_, err = fmt.Print(text)
		return err
	}
	if err := writeNew(path, text, 0o644); err != nil {
		return err
	}
	if len(found.Files) > 0 {
		cli.Tell("wrote " + path + ", from " + strings.Join(found.Files, ", ") +
			"\nread it, then run: lazaret-launch trust")
		return nil
	}
	cli.Tell("wrote " + path + ", with no settings, since no lock file, compose file or dev container was found\n" +
		"tasks get a verdict once test is set under [project]; after an edit, run: lazaret-launch trust")
	return trust.Trusted(a.Dirs.State).Put(path, []byte(config.Starter)) // it is all comments
}

// writeNew follows no symlink, not even a dangling one that a sandbox left under that name.
func writeNew(path, content string, mode fs.FileMode) error {
	const hint = "check that the directory is writable and that its disk has room"
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fail.Hint(err, hint)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fail.New(path+" already exists",
			"edit it; lazaret-launch check validates it, and init --print shows what init would write")
	} else if err != nil {
		return fail.Hint(err, hint)
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(path)
	}
	return fail.Hint(err, hint)
}
