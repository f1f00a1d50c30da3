package escalation_test

import (
	"testing"

	"lazaret/tests/lab"
)

func TestAHostCommandFollowsAMovedProject(t *testing.T) {
	home := lab.New(t, lab.Podman4)
	u := home.In(home.Dir + "/p")
	box := launch(u, "box")
	box.sh("printf '#!/bin/sh\\n' >tool; chmod +x tool").Expect(0)
	home.Sh("cd " + home.Dir + "; mv p q; mkdir p")
	a := startApprover(home)

	client := box.ask("-c", "./tool")
	a.answer("d", home.Dir+"/q/tool", "A sandbox can write this program")
	client.Wait().Expect(126)
	client = box.ask("-c", "touch first")
	a.answer("a", "touch first", home.Dir+"/q")
	client.Wait().Expect(0)

	client = box.ask("-c", "touch second")
	a.WaitFor("touch second", armed)
	home.Sh("cd " + home.Dir + "; mv q r; mkdir q")
	a.answer("a")
	if result := client.Wait(); result.Code == 0 {
		t.Errorf("it ran where the prompt did not say: %s", result)
	}
	expectEqual(t, "the files", home.Sh("cd "+home.Dir+"; echo [pqr]/*"), "r/first r/tool")
}
