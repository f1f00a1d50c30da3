package survey

import (
	"path/filepath"
	"slices"

	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/reader"
)

// These are in the order in which Docker looks for them.
var (
	composeFiles  = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}
	overrideFiles = []string{
		"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml",
	}
)

// readDevcontainer says what the project's dev container brings. A mistake in it is for trust to report.
func (f Findings) readDevcontainer(d dirs.Dirs) (hasServices, hasSetup, hasDocker bool) {
	question := proto.Environment{Project: filepath.Base(f.root), Devcontainer: f.devcontainer, Preview: true}
	found, err := reader.Environment(d, question, func(want proto.Want) (proto.File, error) {
		text, err := projectfile.ReadText(f.root, want.Name)
		return proto.File{Text: text, Missing: err != nil}, nil
	})
	if err != nil {
		return false, false, false
	}
	hasDocker = slices.ContainsFunc(found.Container.Features, isDockerFeature)
	return found.Compose != nil, found.Container.Settings.Hooks.Create() != "", hasDocker
}
