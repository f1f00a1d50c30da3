package compose

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// Own is the service whose place the sandbox takes.
type Own struct {
	Image   string
	Build   *proto.Build
	User    string
	Env     []plan.Variable
	Links   []plan.Link
	Ignored []string

	Hosts     string       // further lines for /etc/hosts
	Resolver  string       // and for /etc/resolv.conf
	Files     []plan.Owned // its inline secrets and configs
	Dir       string
	PostStart []plan.ServiceHook
}

// replacedBySandbox are the keys of that service which only say how to keep it running beside the others.
// The sandbox's own limits hold, and its root needs no group.
var replacedBySandbox = []string{
	"command", "entrypoint", "healthcheck", "ports", "expose", "restart", "tmpfs", "tty", "stdin_open",
	"stop_grace_period", "ulimits", "group_add",
}

// onlyForOthers returns what s asks for, and any other service would get.
func onlyForOthers(s *loaded) []string {
	asks := map[string]bool{
		"pre_stop": len(s.PreStop) > 0, "read_only": s.ReadOnly, "replicas": s.GetScale() > 1,
		"cap_drop": len(rightsOf(s).Dropped) > 0, "network_mode": s.NetworkMode == "none",
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(asks)), func(key string) bool { return !asks[key] })
}

// ReadOwn reads the service of a dev container.
func (p *Project) ReadOwn(name string) (own Own, err error) {
	s, err := p.whole(name, slices.Concat(idle, replacedBySandbox))
	if err != nil {
		return own, withAdvice(err)
	}
	if own, err = p.convertOwn(s); err != nil {
		return own, withAdvice(fmt.Errorf("%s: service %s: %w", s.file, name, err))
	}
	for _, lack := range s.lacks {
		p.note("%s", lack)
	}
	return own, nil
}

func (p *Project) convertOwn(s *loaded) (own Own, err error) {
	p.ownHosts = plan.SandboxAddress + " " + strings.Join(append([]string{s.Name}, aliases(s, nil)...), " ") + "\n"
	own = Own{
		User: s.User, Dir: s.WorkingDir, PostStart: hooksOf(s.PostStart), Hosts: hostsOf(s, ownHost) + p.ownHosts,
		Resolver: resolverOf(s), Ignored: slices.Concat(ignoredKeys(s), onlyForOthers(s)),
	}
	if own.Build, err = p.buildOf(s); err != nil {
		return own, err
	}
	if own.Build == nil {
		own.Image = s.Image
	}
	if own.Env, err = p.environment(s); err != nil {
		return own, err
	}
	err = p.addLinks(&own, s)
	return own, err
}

// addLinks turns the mounts of the project's files into links. A volume is needless: the sandbox keeps what it writes.
func (p *Project) addLinks(own *Own, s *loaded) error {
	for i, volume := range s.Volumes {
		if path.Clean(volume.Source) == standIn { // of the folder around the project, it gets the project
			s.Volumes[i].Source, s.Volumes[i].Target = p.root, path.Join(volume.Target, path.Base(p.root))
		}
	}
	var asService plan.Service
	refused, err := p.addMounts(&asService, s)
	own.Ignored = append(own.Ignored, refused...)
	for _, m := range asService.Mounts {
		switch {
		case m.Source != "":
			own.Links = append(own.Links, plan.Link{At: m.Target, Source: m.Source})
		case m.Text != nil:
			own.Files = append(own.Files, plan.Owned{Path: m.Target, Text: m.Text, Mode: 0o444})
		case p.isShared(m.Volume, s.Name):
			own.Ignored = append(own.Ignored, "volumes ("+m.Volume+", which only the other services share)")
		}
	}
	for _, file := range asService.Owned {
		if file.Text != nil {
			own.Files = append(own.Files, file)
		}
	}
	return err
}

// isShared reports whether a service besides own mounts a named volume.
func (p *Project) isShared(volume, own string) bool {
	isIt := func(v types.ServiceVolumeConfig) bool { return v.Source == volume }
	return slices.ContainsFunc(p.Services(), func(name string) bool {
		other, err := p.outline(name)
		return name != own && err == nil && other.Build == nil && slices.ContainsFunc(other.Volumes, isIt)
	})
}
