package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"lazaret/internal/plan"
	"lazaret/internal/secretenv"
	"lazaret/internal/state/remembered"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/secretcommand"
)

// layers is the configuration in force, and where it came from.
type layers struct {
	*config.Config
	host     config.Host
	files    []string    // lowest first
	named    config.File // given with --config
	project  []byte      // the text of the project's file, if it applies
	warnings []string
}

// untrustedPolicy says what to do about a project file that the user has not trusted as it stands.
type untrustedPolicy int

const (
	askOrRefuse untrustedPolicy = iota
	// useLastTrusted is for verbs that start nothing:
	// a sandbox must not be able to block diff or reset by writing the file.
	useLastTrusted
)

// userLayers returns the layers beneath the project's.
func (a *app) userLayers() (*layers, error) {
	found, err := a.locate()
	if err != nil {
		return nil, err
	}
	l := &layers{Config: config.Builtin(a.dirs), host: config.Host{
		Dirs:        a.dirs,
		Project:     found.Project,
		LookupEnv:   secretenv.Lookup,
		WasWritable: trust.Writable(a.dirs.State).Covers,
	}}
	secretenv.Withhold(l.SecretVariables())
	path := filepath.Join(a.dirs.Config, config.UserFile)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	file, err := config.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return l, l.add(file)
}

func (l *layers) add(file config.File) error {
	l.files = append(l.files, file.Path)
	if err := l.Apply(file); err != nil {
		return err
	}
	secretenv.Withhold(l.SecretVariables())
	return nil
}

func (l *layers) projectFile() string { return filepath.Join(l.host.Project.Root, config.ProjectFile) }

func (a *app) load(policy untrustedPolicy) (*layers, error) {
	l, err := a.userLayers()
	if err != nil {
		return nil, err
	}
	if a.configFile != "" {
		if l.named, err = config.ReadNamedFile(a.configFile); err != nil {
			return nil, err
		}
		l.host.Named = l.named.Path
	}
	isNamed := sameFile(l.named.Path, l.projectFile())
	beneath := l.Clone()
	if !a.ignoreProjectFile && !isNamed {
		if err := a.addProjectLayer(l, policy); err != nil {
			return nil, err
		}
	}
	if l.named.Path != "" {
		err = l.add(l.named)
	}
	if err == nil && policy == askOrRefuse && !isNamed && l.project == nil {
		err = l.KeepRestrictions(l.host, beneath, l.named)
	}
	return l, err
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

func (a *app) addProjectLayer(l *layers, policy untrustedPolicy) error {
	path := l.projectFile()
	last, known, err := trust.Trusted(a.dirs.State).Get(path)
	if err != nil {
		return err
	}
	file, err := config.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if known {
			l.warnings = append(l.warnings, path+" was trusted but is gone, so only its restrictions still apply; "+
				"if that is intended, run: lazaret-launch trust --revoke")
		}
		return nil
	case policy == useLastTrusted:
		if !known {
			return nil
		}
		file = config.File{Path: path, Data: last}
	case err != nil:
		return withWayRound(err)
	case !known || !bytes.Equal(last, file.Data):
		if trusted, err := a.askAtLaunch(l.Config, file, known); !trusted {
			return err
		}
	}
	l.project = file.Data
	return l.add(file)
}

// plan is Config.Plan with what the state directory adds.
func (l *layers) plan(profile string) (plan.Plan, error) {
	p, err := l.Plan(l.host, profile)
	if err == nil {
		p.Branch = p.Branch || l.host.Flags.Branch
		err = addEnvironment(l.host.Dirs, &p)
	}
	if err == nil {
		p.Egress.Remembered, err = remembered.List(l.host.Dirs.State, profile)
	}
	return p, err
}

// plan returns the plan of a launch that is about to happen, and makes the directories that it lacks.
func (a *app) plan(profile string, flags config.Flags) (plan.Plan, error) {
	l, err := a.load(askOrRefuse)
	if err != nil {
		return plan.Plan{}, err
	}
	l.host.Flags = flags
	if err := a.announceProject(); err != nil {
		return plan.Plan{}, err
	}
	p, err := l.plan(profile)
	if err != nil {
		return plan.Plan{}, err
	}
	if l.project != nil {
		if err := config.NoteApplied(a.dirs.State, p, l.project); err != nil {
			return plan.Plan{}, err
		}
	}
	a.mentionEnvironment(l)
	err = a.commitTo(l, &p)
	return p, err
}

// commitTo does what must come before a plan is launched.
func (a *app) commitTo(l *layers, p *plan.Plan) error {
	writable := []string{p.ProfileDir}
	if p.Project != "" {
		writable = append(writable, p.Project)
	}
	for _, volume := range p.Volumes {
		if !volume.ReadOnly {
			writable = append(writable, volume.Source)
		}
	}
	if err := a.distrust(writable...); err != nil {
		return err
	}
	if err := l.watchNamed(); err != nil {
		return err
	}
	if err := secretcommand.Run(p.Egress.Secrets); err != nil {
		return err
	}
	p.Warnings = append(l.warnings, p.Warnings...)
	return config.MakeVolumes(*p)
}

// watchNamed reports a change to a --config file in a workspace. The file is read-only in the sandbox that uses it,
// but not in one that was launched without it.
func (l *layers) watchNamed() error {
	resolved, err := filepath.EvalSymlinks(l.named.Path)
	if l.named.Path == "" || err != nil || !l.host.WasWritable(resolved) {
		return nil //nolint:nilerr // a pipe has no path, and nothing to watch
	}
	store := trust.Named(l.host.Dirs.State)
	last, known, err := store.Get(resolved)
	if err != nil || known && bytes.Equal(last, l.named.Data) {
		return err
	}
	if known {
		l.warnings = append(l.warnings,
			fmt.Sprintf("%s has changed since its last launch, and lies where a sandbox can write; "+
				"if the change is not yours, stop this sandbox and read the file", l.named.Path))
	}
	return store.Put(resolved, l.named.Data)
}

// profiles is for completion, so it never asks and never fails.
func (a *app) profiles() []string {
	if l, err := a.load(useLastTrusted); err == nil {
		return l.Profiles()
	}
	return config.Builtin(a.dirs).Profiles()
}

func (a *app) dataRoot() (string, error) {
	l, err := a.load(useLastTrusted)
	if err != nil {
		return "", err
	}
	return l.DataRoot(a.dirs)
}

func (a *app) profileDir(profile string) (string, error) {
	l, err := a.load(useLastTrusted)
	if err != nil {
		return "", err
	}
	return l.ProfileDir(a.dirs, profile)
}

func (a *app) project() (string, error) {
	found, err := a.locate()
	return found.Root, err
}
