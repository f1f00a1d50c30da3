package agents

import (
	"testing"

	"lazaret/tests/lab"
)

const toyProfile = `
[profiles.toy]
image = "localhost/lazaret-toy:latest"
build = { package = "toy", base = "` + base + `" }
command = ["toy", "--always"]
persistent_dirs = ["/root", "/usr", "/var", "/etc"]
`

// TestAgentOnAProjectsImage puts a small stand-in for an agent on an image whose own Node could not run it.
func TestAgentOnAProjectsImage(t *testing.T) {
	w := newWorkshop(t, lab.Podman4)
	w.registry.publish(t, "toy", "1.0.0")
	u := w.login(t)
	u.Config(toyProfile)
	const dockerfile = "FROM " + lab.BaseImage + "\nCOPY node /usr/local/bin/\nENTRYPOINT [\"false\"]\n"
	u.WriteFile("node", "#!/bin/sh\necho the project\\'s node\n")
	u.WriteFile("Dockerfile", dockerfile)
	u.WriteFile("lazaret.toml", "project.dockerfile = 'Dockerfile'\n")
	u.Launch("trust", "--yes").Expect(0)

	u.Launch("build", "toy").Expect(0, "Installed toy 1.0.0", "adding the agent")
	u.Launch("toy").Expect(0, "toy 1.0.0 --always")
	u.Inside("toy", "node; bash -lc toy").Expect(0, "the project's node\ntoy 1.0.0")

	u.WriteFile("Dockerfile", dockerfile+"RUN rm /usr/lib/*/libdl.so.2\n")
	u.Launch("trust", "--yes").Expect(0)
	u.Launch("toy").Expect(125, "cannot take the agent", "glibc")

	u.WriteFile("Dockerfile", dockerfile+"RUN rm /usr/bin/git /usr/bin/apt-get\n")
	u.Launch("trust", "--yes").Expect(0)
	u.Launch("toy").Expect(125, "cannot take the agent, which needs git")
}
