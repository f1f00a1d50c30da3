package reader

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func isInProject(name string) bool { return fs.ValidPath(name) && !strings.Contains(name, "\x00") }

func isInside(target string) bool {
	return target == path.Join("/", target) && !strings.Contains(target, "\x00")
}

func areVariables(variables []plan.Variable) bool {
	return all(variables, func(v plan.Variable) bool { return v.From == "" && !strings.Contains(v.Name, "=") })
}

// isSound checks the form of an answer. The names of images and services are checked where a mistake can be explained.
func isSound(found proto.Found, question proto.Environment) bool {
	if (found.Container != nil) != (question.Devcontainer != "") {
		return false
	}
	if found.Compose != nil && !all(found.Compose.Files, isInProject) {
		return false
	}
	return all(found.Services, isService) && (found.Container == nil || isContainer(*found.Container))
}

func isBuild(b *proto.Build) bool {
	return b == nil || isInProject(b.Dockerfile) && isInProject(b.Context) && areVariables(b.Args)
}

func isService(service proto.Service) bool {
	s := service.Settings
	return s.Build == nil && isBuild(service.Build) && (s.Image == "") != (service.Build == nil) &&
		areVariables(s.Env) && all(slices.Concat(s.Kept, s.Fresh), isInside) && all(s.Mounts, isMount) &&
		all(s.Ulimits, isUlimit) && all(s.Owned, func(owned plan.Owned) bool { return isInside(owned.Path) })
}

func isUlimit(limit plan.Ulimit) bool { return slices.Contains(proto.Ulimits, limit.Name) }

func isMount(m plan.ServiceMount) bool {
	kinds := 0
	for _, isSet := range []bool{m.Volume != "", m.Source != "", m.Text != nil} {
		if isSet {
			kinds++
		}
	}
	return kinds == 1 && m.Copy == "" && isInside(m.Target) && (m.Source == "" || isInProject(m.Source))
}

func isContainer(c proto.Container) bool {
	isLink := func(link plan.Link) bool { return isInside(link.At) && link.At != "/" && isInProject(link.Source) }
	isFeature := func(f proto.Feature) bool { return f.Dir == "" || isInProject(f.Dir) }
	isPort := func(port plan.Port) bool { return port.Host != 0 && port.Host == port.Inner }
	return isBuild(c.Build) && (c.Image == "") != (c.Build == nil) && areVariables(c.Settings.Env) &&
		all(c.Links, isLink) && all(c.Ports, isPort) && (c.Folder == "" || isInProject(c.Folder)) &&
		len(c.Features) <= proto.MaxFeatures && all(c.Features, isFeature)
}
