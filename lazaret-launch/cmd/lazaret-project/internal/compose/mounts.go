package compose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"lazaret/internal/plan"
)

// addMounts gives a service its volumes, secrets and configs, and names those that would reach the host.
func (p *Project) addMounts(out *plan.Service, s *loaded) (refused []string, err error) {
	volumes, err := p.volumesOf(s, 0)
	if err != nil {
		return nil, err
	}
	for _, volume := range volumes {
		options, err := p.tmpfsOptions(volume)
		if err != nil {
			return nil, err
		}
		if volume.Source, volume.Type, err = p.sourceOf(volume); err != nil {
			return nil, err
		}
		target := path.Join("/", volume.Target)
		source, inside := p.inProject(volume.Source)
		switch {
		case volume.Type == types.VolumeTypeTmpfs:
			if err := addTmpfs(out, target, options); err != nil {
				return nil, err
			}
		case volume.Type == types.VolumeTypeVolume && volume.Source == "":
			out.Kept = append(out.Kept, target)
		case volume.Type == types.VolumeTypeVolume:
			addMount(out, plan.ServiceMount{Target: target, Volume: volume.Source, ReadOnly: volume.ReadOnly})
		case volume.Type == types.VolumeTypeBind && inside:
			addMount(out, plan.ServiceMount{Target: target, Source: source, ReadOnly: volume.ReadOnly})
		default:
			refused = append(refused, "volumes ("+p.shown(volume.Source)+")")
		}
	}
	for _, entry := range s.Tmpfs {
		target, options, _ := strings.Cut(entry, ":")
		if err := addTmpfs(out, path.Join("/", target), options); err != nil {
			return nil, err
		}
	}
	return refused, p.addSecretsAndConfigs(out, s)
}

// addMount lets a later mount take the place of an earlier one.
func addMount(out *plan.Service, m plan.ServiceMount) {
	out.Mounts = slices.DeleteFunc(out.Mounts, func(other plan.ServiceMount) bool { return other.Target == m.Target })
	out.Mounts = append(out.Mounts, m)
}

// volumesOf returns those of volumes_from, and then the service's own.
func (p *Project) volumesOf(s *loaded, depth int) ([]types.ServiceVolumeConfig, error) {
	var all []types.ServiceVolumeConfig
	for _, entry := range s.VolumesFrom {
		name, mode, _ := strings.Cut(entry, ":")
		if depth > 2 || name+":" == types.ContainerPrefix {
			return nil, fmt.Errorf("volumes_from cannot reach %s", entry)
		}
		other, err := p.whole(name, idle)
		if err != nil {
			return nil, err
		}
		volumes, err := p.volumesOf(other, depth+1)
		if err != nil {
			return nil, err
		}
		for _, volume := range volumes {
			volume.ReadOnly = volume.ReadOnly || mode == "ro"
			all = append(all, volume)
		}
	}
	return append(all, s.Volumes...), nil
}

// sourceOf sees through a named volume that is really a directory of the host, or memory.
func (p *Project) sourceOf(volume types.ServiceVolumeConfig) (source, kind string, err error) {
	if volume.Type != types.VolumeTypeVolume || volume.Source == "" {
		return volume.Source, volume.Type, nil
	}
	device, in, hasDevice, err := p.field("volumes", volume.Source, "driver_opts", "device")
	switch {
	case device == "tmpfs":
		return "", types.VolumeTypeTmpfs, err
	case hasDevice:
		return in.abs(device), types.VolumeTypeBind, err
	case volume.Volume != nil && volume.Volume.Subpath != "":
		return path.Join(volume.Source, path.Join("/", volume.Volume.Subpath)), volume.Type, nil
	}
	return volume.Source, volume.Type, nil
}

func (p *Project) addSecretsAndConfigs(out *plan.Service, s *loaded) error {
	for _, secret := range s.Secrets {
		secret.Target = scope{dir: "/run/secrets"}.abs(cmp.Or(secret.Target, secret.Source))
		if err := p.addFile(out, s, "secrets", types.FileReferenceConfig(secret)); err != nil {
			return err
		}
	}
	for _, config := range s.Configs {
		config.Target = path.Join("/", cmp.Or(config.Target, config.Source))
		if err := p.addFile(out, s, "configs", types.FileReferenceConfig(config)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Project) addFile(out *plan.Service, s *loaded, section string, file types.FileReferenceConfig) error {
	name := file.Source
	if len(p.defined[section][name]) == 0 {
		return fmt.Errorf("%s has no entry %s", section, name)
	}
	m := plan.ServiceMount{Target: file.Target, ReadOnly: true}
	for _, key := range []string{"file", "content", "environment"} {
		value, in, found, err := p.field(section, name, key)
		if err != nil {
			return err
		}
		switch {
		case !found:
			continue
		case key == "file":
			m.Source, found = p.inProject(in.abs(value))
		case key == "content":
			m.Text = &value
		default:
			variable := value
			if value, found = in.variables[variable]; !found {
				value, found = in.fromExample(variable)
			}
			m.Text = &value
		}
		if found && m.Text != nil && (file.Mode != nil || file.UID+file.GID != "") { // Docker ignores them for a file
			return addOwnedFile(out, file, m.Text)
		} else if found {
			addMount(out, m)
			return nil
		}
	}
	s.lacks = append(s.lacks, fmt.Sprintf("%s.%s is left out: it would come from the host", section, name))
	return nil
}
