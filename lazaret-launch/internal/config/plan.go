package config

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/config/project"
	"lazaret/policy/egress"
	"lazaret/policy/subpath"
)

// Host is everything besides the configuration that a plan depends on.
type Host struct {
	Dirs        dirs.Dirs
	Project     project.Project
	Named       string // the absolute path given with --config, if any
	Flags       Flags
	LookupEnv   func(name string) (string, bool)
	WasWritable func(path string) bool // could an earlier sandbox write here?
}

// DataRoot returns the storage root, without symlinks. It may not exist yet.
func (c *Config) DataRoot(d dirs.Dirs) (string, error) {
	root, err := expander{home: d.Home}.hostPath(c.dataRoot)
	if err != nil {
		return "", c.dataRoot.at.blame(err)
	}
	return symlinks.Follow(root).End, nil
}

// ProfileDir returns a profile's directory, without symlinks. It may not exist yet.
func (c *Config) ProfileDir(d dirs.Dirs, name string) (string, error) {
	if _, err := c.profile(name); err != nil {
		return "", err
	}
	root, err := c.DataRoot(d)
	return symlinks.Follow(filepath.Join(root, name)).End, err
}

// Image returns the name of a profile's image and, if Lazaret builds it, how.
func (c *Config) Image(name string) (string, *plan.Build, error) {
	p, err := c.profile(name)
	if err != nil {
		return "", nil, err
	}
	return expander{profileName: name}.text(p.image), p.build, nil
}

// ProjectError says that the project itself may not be mounted.
type ProjectError struct{ error }

func (e ProjectError) Unwrap() error { return e.error }

// Plan works out one launch. It looks at the file system but changes nothing; see MakeVolumes.
func (c *Config) Plan(h Host, name string) (plan.Plan, error) {
	profileDir, err := c.ProfileDir(h.Dirs, name)
	if err != nil {
		return plan.Plan{}, err
	}
	c, p := c.restricted(name)
	warnings := p.applyFlags(h)
	e := expander{home: h.Dirs.Home, profileName: name, profileDir: profileDir, workspace: h.Project.Root}
	dataRoot, err := e.hostPath(c.dataRoot)
	if err != nil {
		return plan.Plan{}, c.dataRoot.at.blame(err)
	}
	socketDir, err := e.hostPath(c.socketDir)
	if err != nil {
		return plan.Plan{}, c.socketDir.at.blame(err)
	}
	g := newGuard(h, dataRoot, socketDir, profileDir)
	out := c.settings(h, p, e)
	out.DataRoot = g.dataRoot.End
	out.Escalation.SocketDir = symlinks.Follow(socketDir).End
	out.Warnings = warnings
	c.project.addTo(&out, h, e)
	if err := out.CheckPorts(); err != nil {
		return plan.Plan{}, err
	}
	if err := p.checkSecretCommands(h); err != nil {
		return plan.Plan{}, err
	}
	if err := checkHostImage(out); err != nil {
		return plan.Plan{}, err
	}
	if err := g.checkProject(); err != nil {
		return plan.Plan{}, ProjectError{err}
	}
	if out.Volumes, err = g.volumes(p.volumes, e); err != nil {
		return plan.Plan{}, err
	}
	chooseOwn(&out, h.Flags)
	if p.docker {
		addDocker(&out)
	}
	out.Guarded, err = g.guarded()
	return out, err
}

// settings is the part of a plan that needs no look at the file system.
func (c *Config) settings(h Host, p *profile, e expander) plan.Plan {
	out := plan.Plan{
		Profile:      e.profileName,
		Project:      h.Project.Root,
		Subdir:       h.Project.Subdir,
		Branch:       p.workspace == "branch",
		Image:        e.text(p.image),
		Build:        p.build,
		Command:      mapped(p.command, e.text),
		TaskArgs:     mapped(p.taskArgs, e.text),
		FollowUpArgs: mapped(p.followUpArgs, e.text),
		Env:          slices.Concat(p.variables(h, e), h.Flags.variables(h)),
		Path:         mapped(p.path, e.text),
		ProfileDir:   e.profileDir,
		Persistent:   mapped(p.persistent, e.text),
		Scope:        p.scope,
		SandboxDirs:  mapped(p.sandboxDirs, e.text),
		SandboxFiles: mapped(p.sandboxFiles, e.text),
		Login:        p.login,
		Hostname:     p.hostname,
		ProjectImage: p.imageFile != h.Named && subpath.Within(p.imageFile, h.Project.Root),
		Hide:         slices.Clone(p.hide),
		Reveal:       slices.Clone(p.reveal),
		Copy:         slices.Clone(p.copy),
		Ports:        slices.Clone(p.ports),
		Limits:       p.limits,
		Tasks:        c.tasks,
		Egress: plan.Egress{
			Mode:         p.egress,
			DefaultAllow: c.defaultAllow,
			DefaultDeny:  c.defaultDeny,
			Domains:      union(c.domains, p.domains),
			HostPorts:    slices.Clone(p.hostPorts),
			Secrets:      p.setSecrets(h),
		},
		Escalation: plan.Escalation{
			Enabled: c.escalation,
			Prefix:  c.autoPrefix,
			Exact:   c.autoExact,
			Timeout: c.timeout,
			Notify:  c.notify,

			SecretVariables: c.SecretVariables(),
		},
	}
	out.Egress.Allow, out.Egress.AllowPorts = egress.SplitAddressRules(p.allow)
	for _, file := range slices.Sorted(maps.Keys(p.files)) {
		out.Files = append(out.Files, plan.File{
			Name:    path.Join(path.Base(plan.FilesDir), file),
			Content: p.files[file],
		})
	}
	return out
}

// checkHostImage refuses to persist what the host image takes from the host, or generates.
func checkHostImage(p plan.Plan) error {
	for _, dir := range p.Persistent {
		system := []string{"usr", "etc", "bin", "sbin", "lib", "lib32", "lib64", "libx32"}
		if p.Image == plan.HostImage && p.Toolchain == nil && slices.Contains(system, firstPart(dir, "/")) {
			return fail.New(
				fmt.Sprintf(`profiles.%s.persistent_dirs: %s cannot be kept with image = "host"`, p.Profile, dir),
				"use an OCI image to install system packages, or install under /root")
		}
	}
	return nil
}

func (p *profile) variables(h Host, e expander) []plan.Variable {
	env := variables(p.env, h, e)
	for i, v := range env {
		env[i].InProject = v.From == "" && subpath.Within(p.envFiles[v.Name], h.Project.Root)
	}
	return env
}

func variables(configured map[string]string, h Host, e expander) []plan.Variable {
	var env []plan.Variable
	for _, name := range slices.Sorted(maps.Keys(configured)) {
		if from, ok := strings.CutPrefix(configured[name], fromHost); !ok {
			env = append(env, plan.Variable{Name: name, Value: e.text(configured[name])})
		} else if value, set := h.LookupEnv(from); set {
			env = append(env, plan.Variable{Name: name, Value: value, From: from})
		}
	}
	return env
}

func mapped[T any](items []T, change func(T) string) []string {
	var out []string
	for _, item := range items {
		out = append(out, change(item))
	}
	return out
}

func union[T comparable](lists ...[]T) []T {
	var all []T
	seen := map[T]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[item] {
			all, seen[item] = append(all, item), true
		}
	}
	return all
}

// MakeVolumes creates the volumes under the profile's directory that do not exist yet.
func MakeVolumes(p plan.Plan) error {
	for _, volume := range p.Volumes {
		if _, err := os.Lstat(volume.Source); err == nil || !subpath.Within(volume.Source, p.ProfileDir) {
			continue
		}
		if err := makeBeneath(p.ProfileDir, "."+volume.Source[len(p.ProfileDir):]); err != nil {
			return fail.Hint(fmt.Errorf("cannot create the volume %s: %w", volume.Source, err),
				"check that storage.data_root is writable and that its disk has room")
		}
	}
	return nil
}

// makeBeneath cannot be led out of dir by a symlink that a running sandbox plants meanwhile.
func makeBeneath(dir, relative string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return root.MkdirAll(relative, 0o700)
}
