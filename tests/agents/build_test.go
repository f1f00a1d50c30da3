//go:build long

package agents

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// TestBuild follows a small stand-in for an agent from its first launch through an update.
func TestBuild(t *testing.T) {
	w := newWorkshop(t, lab.Podman5)
	w.registry.publish(t, "toy", "1.0.0")
	u := w.login(t)
	u.Config(toyProfile)

	u.Launch("toy").Expect(125, "has not been built", "lazaret-launch build toy")
	u.Launch("build", "shell").Expect(125, "nothing to build")
	u.Launch("build", "toy", "--base", "localhost/absent").Expect(125, "localhost/absent could not be fetched")
	terminal := u.Terminal("lazaret-launch toy")
	terminal.WaitFor("Build it now? [Y/n]")
	terminal.Enter("n")
	terminal.WaitFor("lazaret-launch build toy")
	terminal.Enter("clear; lazaret-launch toy")
	terminal.WaitFor("Build it now? [Y/n]")
	terminal.Keys("Enter")
	t.Log(terminal.WaitFor("Installing", "Installed toy 1.0.0 on Node 24", "toy 1.0.0 --always"))

	u.Launch("toy", "--", "--more", "x").Expect(0, "toy 1.0.0 --always --more x")
	u.Launch("toy", "--args", "--", "word").Expect(0, "toy 1.0.0 --always word")
	// As an agent that updates itself would, put a copy into the persisted /usr.
	u.Inside("toy", `
		for tool in git git-lfs jq rg ssh make pip; do command -v $tool; done
		echo 'int main() {}' | g++ -include Python.h $(pkg-config --cflags python3) -x c++ -o /tmp/native -
		test ! -e /run/secrets/npmrc
		echo logged-in >/root/.toy-login
		printf '#!/bin/sh\necho stale copy\n' >/usr/local/bin/toy; chmod +x /usr/local/bin/toy`).Expect(0)

	images := func() int { return len(strings.Fields(u.Must("podman", "images", "--all", "--quiet"))) }
	before := images()
	w.registry.publish(t, "toy", "2.0.0")
	if update := u.Launch("build", "toy").Expect(0, "Installed toy 2.0.0"); strings.Contains(update.Stderr, "Installing") {
		t.Errorf("an update installed Debian's packages again:\n%s", update)
	}
	if after := images(); after != before {
		t.Errorf("an update left images behind: %d before, %d after", before, after)
	}
	u.Launch("build", "toy", "--agent-version", "9.9.9").Expect(125, "the registry has no toy@9.9.9")
	u.Inside("toy", "toy; bash -lc 'command -v toy'; cat /root/.toy-login; /usr/local/bin/toy").
		Expect(0, "toy 2.0.0\n/opt/agent/bin/toy\nlogged-in\nstale copy")
	u.Launch("build", "toy", "--agent-version", "1.0.0").Expect(0, "Installed toy 1.0.0")

	if len(w.registry.tokens) > 0 {
		t.Errorf("a build was given the user's npm token: %q", w.registry.tokens)
	}
	if left := u.Must("podman", "ps", "--all", "--external", "--quiet"); left != "" {
		t.Errorf("the builds left containers: %s", left)
	}
}

// TestBuildWithNpm12 starts from another agent's image, which has all of Debian's packages already.
func TestBuildWithNpm12(t *testing.T) {
	u := newWorkshop(t, lab.Podman4).loginWithImage(t, "gemini")
	const newBase = "localhost/lab-npm12:latest"
	maker := u.With(t)
	maker.Project = lab.Cache + "/tools/npm12/node_modules"
	maker.DeriveImage(newBase, "localhost/lazaret-gemini", `cd /usr/local/node/lib/node_modules; rm -r npm /opt/agent
		cp -a /project/npm .; npm --version | grep '^12'`)
	version := pinned(t, u, "opencode")
	u.Config("[profiles.newer]\nextends = 'opencode'\nbuild = { base = '" + newBase + "', version = '" + version + "' }\n")
	u.Launch("build", "newer").Expect(0)
	u.Launch("newer", "--", "opencode", "--version").Expect(0, version)
}
