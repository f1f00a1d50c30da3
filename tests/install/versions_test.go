package install

import (
	"testing"

	"lazaret/internal/version"
	"lazaret/tests/lab"
)

func TestBinariesOfDifferentVersionsSaySo(t *testing.T) {
	const other = "9.9.9"
	u := lab.New(t, lab.Podman4)
	otherBin := u.Path("~/other")
	check(t, inClone(`make build VERSION="$1"; cp -R bin "$2"`, other, otherBin))
	for _, name := range programs {
		u.Run(otherBin+"/"+name, "--version").Expect(0, name+" "+other)
	}

	mixed := u.Path("~/mixed")
	for _, name := range []string{"lazaret-keeper", "lazaret-broker", "lazaret-router", "lazaret-escalate"} {
		u.Sh("rm -rf ~/mixed; cp -R " + lab.Bin + " ~/mixed; cp ~/other/" + name + " ~/mixed/")
		u.Run(mixed+"/lazaret-launch", "shell", "--", "touch", "ran").Expect(125, other, version.Version, "one release")
		if u.Exists("ran") {
			t.Fatalf("the command ran with another version's %s", name)
		}
		u.NothingLeft()
	}

	// An upgrade leaves running sandboxes behind.
	u.Launch("shell", "-d", "--", "sleep", "infinity").Expect(0)
	u.Launch("exec", "shell", "--", "true").Expect(0)
	u.Run(otherBin+"/lazaret-launch", "exec", "shell", "--", "true").Expect(125, other, version.Version)
	approver := u.Terminal(otherBin + "/lazaret-approve")
	approver.WaitFor(other, version.Version)
	approver.Close()
	u.Run(otherBin+"/lazaret-launch", "ps").Expect(0, "shell")
	u.Run(otherBin+"/lazaret-launch", "stop", "shell").Expect(0)
	u.NothingLeft()

	// Their commits still come home.
	u.Sh("git init -q; git commit -q --allow-empty -m first; cp -R " + lab.Bin + " ~/upgraded")
	upgraded := u.Path("~/upgraded/lazaret-launch")
	u.Run(upgraded, "shell", "--branch", "-d", "--", "sleep", "infinity").Expect(0)
	u.Sh("cp --remove-destination ~/other/lazaret-* ~/upgraded/")
	u.Launch("exec", "shell", "--", "git", "commit", "-q", "--allow-empty", "-m", "after the upgrade").Expect(0)
	u.Run(upgraded, "stop", "shell").Expect(0)
	u.Run("git", "log", "-1", "lazaret/agent-shell").Expect(0, "after the upgrade")
	u.NothingLeft()
}
