package doctor

import (
	"testing"

	"lazaret/tests/lab"
)

func TestTheNewestRunscStartsTheSandbox(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	installed := runscInUse(t, u)
	u.Launch("doctor").Expect(0, "20260224 "+lab.Runsc)

	// The real runsc, under a later date.
	newer := u.WriteFile("~/newer/runsc", `#!/bin/sh
[ "$1" != --version ] || exec echo runsc version release-20991231.0
touch `+u.Path("~/used")+`
exec `+installed+` "$@"
`)
	u.Setenv("PATH", u.Getenv("PATH")+":"+u.Path("~/newer"))
	u.Inside("shell", "dmesg").Expect(0, "gVisor")
	if !u.Exists("~/used") || runscInUse(t, u) != newer {
		t.Error("the older copy was used")
	}
	u.NothingLeft()
}
