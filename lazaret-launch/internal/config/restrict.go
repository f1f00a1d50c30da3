package config

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/policy/egress"
)

// NoteApplied remembers the project's file of a launch by the project's identity. Trust goes by the path, and so ends
// when the project is moved; what the file restricts must not.
func NoteApplied(stateDir string, p plan.Plan, text []byte) error {
	project, err := identity.Of(p.DataRoot, p.Project)
	if err != nil {
		return err
	}
	last, _, err := trust.Applied(stateDir).Get(project.Dir)
	if err != nil || bytes.Equal(last, text) {
		return err
	}
	return trust.Applied(stateDir).Put(project.Dir, text)
}

// ForgetApplied ends the restrictions of the project's file.
func ForgetApplied(stateDir, dataRoot, root string) (known bool, err error) {
	if project, found := identity.Find(dataRoot, root); found {
		return trust.Applied(stateDir).Remove(project.Dir)
	}
	return false, nil
}

// KeepRestrictions is for a configuration that lacks the project's file. Its plans then allow only what they would
// also allow with the version that was last trusted. beneath and named are the layers around that file.
func (c *Config) KeepRestrictions(h Host, beneath *Config, named File) error {
	last := File{Path: filepath.Join(h.Project.Root, ProjectFile)}
	var err error
	if last.Data, err = c.lastTrusted(h, last.Path); err != nil || len(last.Data) == 0 {
		return err
	}
	whole := beneath.Clone()
	if err = whole.Apply(last); err == nil && named.Path != "" {
		err = whole.Apply(named)
	}
	if err != nil {
		return fail.Hint(fmt.Errorf("cannot keep the restrictions of the version that you last trusted: %w", err),
			"to go on without them, run: lazaret-launch trust --revoke")
	}
	c.leftOut = whole
	return nil
}

func (c *Config) lastTrusted(h Host, path string) ([]byte, error) {
	text, known, err := trust.Trusted(h.Dirs.State).Get(path)
	if known || err != nil {
		return text, err
	}
	dataRoot, err := c.DataRoot(h.Dirs)
	if err != nil {
		return nil, err
	}
	if project, found := identity.Find(dataRoot, h.Project.Root); found {
		text, _, err = trust.Applied(h.Dirs.State).Get(project.Dir)
	}
	return text, err
}

// restricted returns the settings and the profile that a plan is made from.
func (c *Config) restricted(name string) (*Config, *profile) {
	p, other := c.profiles[name].with(c.project.additions), c.leftOut
	if other == nil {
		return c, p
	}
	c = c.Clone()
	c.defaultAllow = common(c.defaultAllow, other.defaultAllow)
	c.defaultDeny = union(c.defaultDeny, other.defaultDeny)
	c.domains = common(c.domains, other.domains)
	c.escalation = c.escalation && other.escalation
	c.autoPrefix = common(c.autoPrefix, other.autoPrefix)
	c.autoExact = common(c.autoExact, other.autoExact)
	p.restrict(other.profiles[name].with(other.project.additions))
	return c, p
}

func (p *profile) restrict(other *profile) {
	p.hide = hideBoth(p.hide, other.hide)
	p.reveal = common(p.reveal, other.reveal)
	p.copy = common(p.copy, other.copy)
	p.docker = p.docker && other.docker
	p.sandboxDirs = union(p.sandboxDirs, other.sandboxDirs)
	p.sandboxFiles = union(p.sandboxFiles, other.sandboxFiles)
	p.persistent = common(p.persistent, other.persistent)
	p.workspace = strictest(p.workspace, other.workspace, "branch")
	p.scope = strictest(p.scope, other.scope, plan.ScopeSandbox, plan.ScopeProject)
	p.egress = strictest(p.egress, other.egress, egress.None, egress.Listed, egress.Ask)
	p.domains = common(p.domains, other.domains)
	p.allow = common(p.allow, other.allow)
	p.ports = common(p.ports, other.ports)
	p.hostPorts = common(p.hostPorts, other.hostPorts)
	p.volumes = commonVolumes(p.volumes, other.volumes)
	p.limits.Memory = tightest(p.limits.Memory, other.limits.Memory)
	p.limits.CPUs = tightest(p.limits.CPUs, other.limits.CPUs)
	p.limits.Processes = tightest(p.limits.Processes, other.limits.Processes)
	if p.login != other.login {
		p.login = ""
	}
	for name, s := range p.secrets {
		s.setup = s.setup && other.secrets[name].setup
		s.domains = common(s.domains, other.secrets[name].domains)
		p.secrets[name] = s
		if len(s.domains) == 0 {
			delete(p.secrets, name)
		}
	}
	for name, text := range p.env {
		if strings.HasPrefix(text, fromHost) && other.env[name] != text {
			delete(p.env, name)
		}
	}
}

// hideBoth returns patterns that hide whatever either list does. The last match decides, so an exception stands only
// while the two lists agree.
func hideBoth(ours, theirs []string) []string {
	same := 0
	for same < min(len(ours), len(theirs)) && ours[same] == theirs[same] {
		same++
	}
	return slices.Concat(ours[:same], slices.DeleteFunc(union(ours[same:], theirs[same:]), isException))
}

func isException(pattern string) bool { return strings.HasPrefix(pattern, "!") }

// common returns those of ours that are among theirs too.
func common[T comparable](ours, theirs []T) []T {
	return slices.DeleteFunc(slices.Clone(ours), func(element T) bool { return !slices.Contains(theirs, element) })
}

func commonVolumes(ours, theirs []volume) []volume {
	var kept []volume
	for _, our := range ours {
		for _, their := range theirs {
			if our.host.text == their.host.text && our.container.text == their.container.text {
				our.readOnly = our.readOnly || their.readOnly
				kept = append(kept, our)
			}
		}
	}
	return kept
}

// strictest picks between two choices. ranking starts with the strictest, and may leave the laxest out.
func strictest(ours, theirs string, ranking ...string) string {
	for _, choice := range ranking {
		if choice == ours || choice == theirs {
			return choice
		}
	}
	return ours
}

// tightest picks between two limits, of which zero is not set.
func tightest[T int64 | float64](ours, theirs T) T {
	if ours == 0 || theirs == 0 {
		return max(ours, theirs)
	}
	return min(ours, theirs)
}
