package persist

import (
	"fmt"
	"path/filepath"
	"testing"

	"lazaret/tests/lab"
)

// tools holds what ./fetch downloaded.
const tools = lab.Cache + "/tools"

func TestSharedMemoryAndDebuggers(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.Inside("shell", `dd if=/dev/zero of=/dev/shm/block bs=1M count=200 status=none; stat -c 'mode %a' /dev/shm
			sleep 30 & timeout 1 strace -p $! 2>&1 || true`).Expect(0, "mode 1777", "attached")
	})
}

func TestTheHostsPathLeadsToTheWorkspace(t *testing.T) {
	u := repository(lab.New(t, lab.Podman4))
	u.Config(plainProfile("box", lab.BaseImage, "/root") + profile("kept", lab.BaseImage, filepath.Dir(u.Dir)))
	u.WriteFile("sub/file", "pasted\n")
	for _, profile := range []string{"shell", "box", "kept"} {
		exactly(t, u.Inside(profile, "cat "+u.Project+"/sub/file; pwd"), "pasted\n/workspace")
	}
	// In a private checkout, or another project, that path names other files.
	u.Launch("box", "--branch", "--", "test", "!", "-e", u.Project).Expect(0)
	u.In("../other").Inside("kept", "test ! -e "+u.Project).Expect(0)
	u.NothingLeft()
}

func TestMountPointsDoNotLinger(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	plain := profile("box", lab.BaseImage, "/root")
	u.WriteFile("~/notes/npmrc", "the host's\n")
	u.Config(plain + `volumes = [
		{ host = "~/notes/npmrc", container = "/root/.npmrc" }, { host = "~/notes/npmrc", container = "/root/.bashrc" },
		{ host = "~/notes", container = "/root/deep/er/notes" }, { host = "~/notes", container = "/root/used/notes" }]`)
	detach(u, "box", "first")
	named(u, "box", "second", "touch ~/used/mine ~/empty").Expect(0)
	exec(u, "first", "cat ~/.npmrc ~/deep/er/notes/npmrc").Expect(0, "the host's\nthe host's")

	u.Config(plain)
	detach(u, "box", "bystander")
	u.Launch("stop", "first").Expect(0)
	exactly(t, exec(u, "bystander", "cd; test -s .bashrc; echo $(find . -mindepth 1 | sort)"),
		"./.bashrc ./.profile ./empty ./used ./used/mine")
	u.Launch("stop", "bystander").Expect(0)
	u.NothingLeft()
}

func TestPnpmAndUvLeaveTheProjectAlone(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("~/packs/package/package.json", `{"name": "dep", "version": "1.0.0"}`)
	u.Sh("tar -C ~/packs -czf dep.tgz package")
	const manifest = `{"dependencies": {"dep": "file:../dep.tgz"}}`
	u.WriteFile("package.json", "{}")
	u.WriteFile("web10/package.json", manifest)
	u.WriteFile("web12/package.json", manifest)
	u.WriteFile("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n")
	// Both sides find the tools at one path.
	const work = `export PATH=` + lab.Cache + `/agents/node/bin:` + tools + `/uv/bin:$PATH
		for version in 10 12; do (cd web$version; ` + tools + `/pnpm$version/node_modules/.bin/pnpm install --offline
			test -e node_modules/dep/package.json); done
		uv run --offline python -c 'import sys; print("in", sys.prefix)'`
	u.Sh(work)
	const describe = "cat .venv/pyvenv.cfg web*/node_modules/.modules.yaml; find . -name '.pnpm-store'"
	before := u.Sh(describe)

	u.Config(plainProfile("box", lab.BaseImage, "/root") + "sandbox_dirs = ['web10/node_modules', 'web12/node_modules']\n" +
		fmt.Sprintf("volumes = [{ host = %q, container = %[1]q, mode = 'ro' }, { host = %[2]q, container = %[2]q, mode = 'ro' }]\n",
			tools, lab.Cache+"/agents/node"))
	u.Inside("box", work+"; test -z \"$(find . -name .pnpm-store)\"").Expect(0, "in /workspace/.venv", ".venv was made for the host")
	if after := u.Sh(describe); after != before {
		t.Errorf("the host's files were\n%s\nand are\n%s", before, after)
	}
	u.Sh(work)
}
