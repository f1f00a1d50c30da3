package compose

import (
	"fmt"
	"path"
	"slices"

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
}

// replacedBySandbox are the keys of that service which only say how to keep it running beside the others.
var replacedBySandbox = []string{"command", "entrypoint", "healthcheck", "ports", "expose", "restart", "tmpfs"}

// ReadOwn reads the service of a dev container.
func (p *Project) ReadOwn(name string) (own Own, err error) {
	s, err := p.whole(name, slices.Concat(idle, replacedBySandbox))
	if err != nil {
		return own, withAdvice(err)
	}
	if own.Build, err = p.buildOf(s); err == nil {
		own.Env, err = p.environment(s)
	}
	if err != nil {
		return own, withAdvice(fmt.Errorf("%s: service %s: %w", s.file, name, err))
	}
	if own.Build == nil {
		own.Image = s.Image
	}
	own.User, own.Ignored = s.User, ignoredKeys(s)
	var files plan.Service
	if err := p.addSecretsAndConfigs(&files, s); err != nil {
		return own, withAdvice(fmt.Errorf("%s: service %s: %w", s.file, name, err))
	}
	for _, m := range files.Mounts {
		if m.Source != "" {
			own.Links = append(own.Links, plan.Link{At: m.Target, Source: m.Source})
		} else {
			own.Ignored = append(own.Ignored, "the file at "+m.Target)
		}
	}
	for _, file := range files.Owned {
		own.Ignored = append(own.Ignored, "the file at "+file.Path)
	}
	for _, key := range []string{"extra_hosts", "post_start"} {
		if slices.Contains(s.keys, key) {
			own.Ignored = append(own.Ignored, key)
		}
	}
	for _, lack := range s.lacks {
		p.note("%s", lack)
	}
	for _, volume := range s.Volumes { // a volume is needless: the sandbox keeps all that it writes
		source, inside := p.inProject(volume.Source)
		switch {
		case volume.Type == types.VolumeTypeVolume && p.isShared(volume.Source, name):
			own.Ignored = append(own.Ignored, "volumes ("+volume.Source+", which only the other services share)")
		case volume.Type != types.VolumeTypeBind:
		case inside:
			own.Links = append(own.Links, plan.Link{At: volume.Target, Source: source})
		case path.Clean(volume.Source) == standIn:
			own.Links = append(own.Links, plan.Link{At: path.Join(volume.Target, path.Base(p.root)), Source: "."})
		default:
			own.Ignored = append(own.Ignored, "volumes ("+p.shown(volume.Source)+")")
		}
	}
	return own, nil
}

// isShared reports whether a service besides own mounts a named volume.
func (p *Project) isShared(volume, own string) bool {
	isIt := func(v types.ServiceVolumeConfig) bool { return volume != "" && v.Source == volume }
	return slices.ContainsFunc(p.Services(), func(name string) bool {
		other, err := p.outline(name)
		return name != own && err == nil && other.Build == nil && slices.ContainsFunc(other.Volumes, isIt)
	})
}
