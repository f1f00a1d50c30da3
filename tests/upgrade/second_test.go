package upgrade

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestWhatTheSecondReleaseKeptForOneSandbox(t *testing.T) {
	then, now := loginTo(t, secondRelease)
	const image = "localhost/upgrade-project:latest"
	now.DeriveImage(image, lab.BaseImage, "touch /usr/flavour")
	now.Config("[profiles.agent]\nextends = 'claude'\nimage = '" + lab.BaseImage + "'\n")
	in := func(u *lab.User, name, script string) lab.Result {
		return u.Launch("agent", "--branch", "--name", name, "--", "sh", "-ec", script).Expect(0)
	}
	in(then, "plain", "echo setting >~/.setting")
	now.WriteFile("lazaret.toml", `profiles.agent.image = "`+image+`"
		[project]
		setup = "touch deps/installed"
		sandbox_dirs = ["deps"]
		[project.services.db]
		image = "`+lab.BaseImage+`"
		command = "cd /srv; exec python3 -m http.server 5432 2>>seen"`)
	then.Sh("git add .; git commit -qm project; lazaret-launch trust --yes 2>&1")
	in(then, "work", `echo said >~/.claude/projects/chat; echo typed >>~/.claude/history.jsonl; echo edited >deps/mine
		echo state >/var/lib/lazaret-own/db; echo tool >/usr/local/bin/tool; curl -fsS 'db:5432/?row' >/dev/null`)
	then.NothingLeft()

	const look = `set +e; echo $(cat ~/.setting /usr/local/bin/tool ~/.claude/projects/chat ~/.claude/history.jsonl deps/mine \
		/var/lib/lazaret-own/db 2>/dev/null; ls deps/installed; curl -fsS db:5432/seen | grep -o row)`
	for name, want := range map[string]string{
		"work": "setting tool said typed edited state deps/installed row", "new": "setting tool deps/installed",
	} {
		if got := strings.TrimSpace(in(now, name, look).Stdout); got != want {
			t.Errorf("%s sees %q, not %q", name, got, want)
		}
	}
	now.NothingLeft()
}
