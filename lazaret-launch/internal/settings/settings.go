// Package settings reads the layers of the configuration, asks for trust, and makes a launch's plan.
package settings

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"lazaret/internal/secretenv"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/config"
)

// Reader knows which files a command reads its settings from.
type Reader struct {
	Dirs              dirs.Dirs
	ConfigFile        string // the highest layer, or ""
	IgnoreProjectFile bool

	named config.File // see readNamed
}

// Layers is the configuration in force, and where it came from.
type Layers struct {
	*config.Config
	Host     config.Host
	Files    []string    // lowest first
	Named    config.File // given with --config
	project  []byte      // the text of the project's file, if it applies
	Warnings []string
}

// Policy says what to do about a project file that the user has not trusted as it stands.
type Policy int

const (
	// AskOrRefuse is for verbs that start a sandbox.
	AskOrRefuse Policy = iota
	// UseLastTrusted is for verbs that start nothing:
	// a sandbox must not be able to block diff or reset by writing the file.
	UseLastTrusted
	// withoutProject is for a sandbox that has none.
	withoutProject
)

// userLayers returns the layers beneath the project's.
func (r *Reader) userLayers() (*Layers, error) {
	found, err := r.locate()
	if err != nil {
		return nil, err
	}
	l := &Layers{Config: config.Builtin(r.Dirs), Host: config.Host{
		Dirs:        r.Dirs,
		Project:     found.Project,
		LookupEnv:   secretenv.Lookup,
		WasWritable: trust.Writable(r.Dirs.State).Covers,
	}}
	secretenv.Withhold(l.SecretVariables())
	path := filepath.Join(r.Dirs.Config, config.UserFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	file, err := config.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return l, l.add(file)
}

func (l *Layers) add(file config.File) error {
	l.Files = append(l.Files, file.Path)
	if err := l.Apply(file); err != nil {
		return err
	}
	secretenv.Withhold(l.SecretVariables())
	return nil
}

func (l *Layers) projectFile() string { return filepath.Join(l.Host.Project.Root, config.ProjectFile) }

// Load reads every layer, and takes the secrets that they name out of the environment.
func (r *Reader) Load(policy Policy) (*Layers, error) {
	l, err := r.userLayers()
	if err != nil {
		return nil, err
	}
	if l.Named, err = r.readNamed(); err != nil {
		return nil, err
	}
	l.Host.Named = l.Named.Path
	isNamed := sameFile(l.Named.Path, l.projectFile())
	beneath := l.Clone()
	if !r.IgnoreProjectFile && !isNamed && policy != withoutProject {
		if err := r.addProjectLayer(l, policy); err != nil {
			return nil, err
		}
	}
	if l.Named.Path != "" {
		err = l.add(l.Named)
	}
	if err == nil && policy == AskOrRefuse && !isNamed && l.project == nil {
		err = l.KeepRestrictions(l.Host, beneath, l.Named)
	}
	return l, err
}

// readNamed reads the --config file once, since a pipe would be empty the second time. Without one, its Path is "".
func (r *Reader) readNamed() (config.File, error) {
	if r.ConfigFile == "" || r.named.Path != "" {
		return r.named, nil
	}
	file, err := config.ReadNamedFile(r.ConfigFile)
	if err == nil {
		r.named = file
	}
	return file, err
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

func (r *Reader) addProjectLayer(l *Layers, policy Policy) error {
	path := l.projectFile()
	last, known, err := trust.Trusted(r.Dirs.State).Get(path)
	if err != nil {
		return err
	}
	file, err := config.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if known {
			l.Warnings = append(l.Warnings, path+" was trusted but is gone, so only its restrictions still apply; "+
				"if that is intended, run: lazaret-launch trust --revoke")
		}
		return nil
	case policy == UseLastTrusted:
		if !known {
			return nil
		}
		file = config.File{Path: path, Data: last}
	case err != nil:
		return withWayRound(err)
	case !known || !bytes.Equal(last, file.Data):
		if trusted, err := r.askAtLaunch(l.Config, file, known); !trusted {
			return err
		}
	}
	l.project = file.Data
	return l.add(file)
}

// Profiles is for completion, so it never asks and never fails.
func (r *Reader) Profiles() []string {
	if l, err := r.Load(UseLastTrusted); err == nil {
		return l.Profiles()
	}
	return config.Builtin(r.Dirs).Profiles()
}

// DataRoot returns the storage directory.
func (r *Reader) DataRoot() (string, error) {
	l, err := r.Load(UseLastTrusted)
	if err != nil {
		return "", err
	}
	return l.DataRoot(r.Dirs)
}

// WithholdSecrets is for a verb that calls Podman and has no other use for the configuration. Podman's pause process
// would keep its environment for as long as the user is logged in.
func (r *Reader) WithholdSecrets() {
	_, _ = r.Load(UseLastTrusted) // a verb that needs the settings reports a mistake in them
}
