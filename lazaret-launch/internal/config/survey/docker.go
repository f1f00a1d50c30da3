package survey

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// maxModules bounds the folders in which dependencies are looked for.
const maxModules = 500

// manifests name a module's direct dependencies. A lock file would also name those that only others' tests need.
var manifests = []string{
	"package.json", "pyproject.toml", "requirements*.txt", "Pipfile", "go.mod", "Cargo.toml", "Gemfile",
	"pom.xml", "build.gradle", "build.gradle.kts",
}

var (
	testcontainers = regexp.MustCompile(`(?im)^.*testcontainers.*$`)
	notInUse       = regexp.MustCompile(`^\s*(#|//|<!--)|// indirect`)
)

// usesTestcontainers looks at the top, and at the modules up to two folders beneath it.
func (f folder) usesTestcontainers() bool {
	modules := slices.DeleteFunc(slices.Concat(f.glob("*"), f.glob("*/*")), func(name string) bool {
		top, _, _ := strings.Cut(name, "/")
		return name[0] == '.' || top == "vendor" || top == "third_party" || !f.project.IsDir(name)
	})
	for _, name := range append([]string{"."}, modules[:min(len(modules), maxModules)]...) {
		module := folder{f.project, name}
		for _, pattern := range manifests {
			if slices.ContainsFunc(module.glob(pattern), module.namesTestcontainers) {
				return true
			}
		}
	}
	return false
}

func (f folder) namesTestcontainers(file string) bool {
	return slices.ContainsFunc(testcontainers.FindAllString(f.text(file), -1), func(line string) bool {
		return !notInUse.MatchString(line)
	})
}

func isDockerFeature(feature proto.Feature) bool {
	name, _, _ := strings.Cut(strings.ReplaceAll(path.Base(feature.ID), "@", ":"), ":")
	return slices.Contains(plan.DockerFeatures(), name)
}
