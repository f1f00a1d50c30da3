package survey

import (
	"strings"
	"testing"

	"lazaret/internal/state/dirs"
)

func TestWhichProjectsGetDocker(t *testing.T) {
	const container = ".devcontainer/devcontainer.json"
	const feature = `"features": {"ghcr.io/devcontainers/features/docker-in-docker:2": {}}`
	for _, c := range []struct {
		file, text string
		want       bool
	}{
		{"package.json", `{"devDependencies": {"@testcontainers/postgresql": "^11"}}`, true},
		{"packages/api/package.json", `{"devDependencies": {"testcontainers": "^11"}}`, true},
		{"requirements-dev.txt", "testcontainers[postgres]\n", true},
		{"server/pom.xml", "<groupId>org.testcontainers</groupId>", true},
		{"go.mod", "require github.com/testcontainers/testcontainers-go v0.40.0\n", true},
		{"go.mod", "require github.com/testcontainers/testcontainers-go v0.40.0 // indirect\n", false},
		{"requirements.txt", "# testcontainers\n", false},
		{"node_modules/a/package.json", `{"devDependencies": {"testcontainers": "^11"}}`, false},
		{container, `{"image": "debian", ` + feature + "}", true},
		{container, "{\"image\": \"debian\"\n// " + feature + "\n}", false},
	} {
		text := project(t, map[string]string{c.file: c.text}).Settings(dirs.Dirs{Bin: bin})
		if valid(t, text); strings.Contains(text, "\ndocker = true\n") != c.want {
			t.Errorf("%s with %s gives\n%s", c.file, c.text, text)
		}
	}
}
