package compose

import (
	"fmt"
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

	Hosts     string // further lines for /etc/hosts
	Dir       string
	PostStart []plan.ServiceHook
}

// replacedBySandbox are the keys of that service which only say how to keep it running beside the others.
var replacedBySandbox = []string{"command", "entrypoint", "healthcheck", "ports", "expose", "restart", "tmpfs"}

// onlyForOthers are obeyed for any other service.
var onlyForOthers = []string{"pre_stop", "dns_search", "dns_opt"}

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
		Ignored: ignoredKeys(s),
	}
	for _, key := range onlyForOthers {
		if slices.Contains(s.keys, key) {
			own.Ignored = append(own.Ignored, key)
		}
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
			own.Ignored = append(own.Ignored, "the file at "+m.Target)
		case p.isShared(m.Volume, s.Name):
			own.Ignored = append(own.Ignored, "volumes ("+m.Volume+", which only the other services share)")
		}
	}
	for _, file := range asService.Owned {
		if file.Text != nil {
			own.Ignored = append(own.Ignored, "the file at "+file.Path)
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
